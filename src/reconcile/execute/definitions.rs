//! Waits until the CRDs that a plan has written are served.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::back_off::BackOff;
use crate::model::Discovery;
use crate::reconcile::prepare::Reader;

const POLLING: BackOff = BackOff {
    first: Duration::from_millis(10),
    longest: Duration::from_millis(250),
};

/// The newest discovery, which all units of a plan share so that only one of them asks for it.
pub(super) struct Definitions(Mutex<Arc<Discovery>>);

impl Definitions {
    pub(super) fn new(discovery: Arc<Discovery>) -> Self {
        Self(Mutex::new(discovery))
    }

    /// Returns discovery once `is_served` is content with it, or after `patience`.
    pub(super) async fn wait(
        &self,
        reader: &Reader,
        patience: Duration,
        is_served: impl Fn(&Discovery) -> bool,
    ) -> Arc<Discovery> {
        let deadline = Instant::now() + patience;
        let mut attempt = 0;
        loop {
            let mut discovery = self.0.lock().await;
            if is_served(&discovery) || Instant::now() >= deadline {
                return Arc::clone(&discovery);
            }
            tokio::time::sleep(POLLING.delay(attempt)).await;
            // A fault that lasts shows when the resources are written.
            if let Ok(newer) = reader.cluster.discover().await {
                *discovery = Arc::new(newer);
            }
            // The webhooks of a later stage must not get ahead of the resources that wait here.
            reader.lane.note_progress();
            attempt += 1;
        }
    }
}
