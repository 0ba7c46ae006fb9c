//! Reads the directories, off the runtime thread.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::Engine;
use crate::model::Inputs;
use crate::source::Source;

/// `None` if the inputs are current.
type Scanning = Option<JoinHandle<(Source, Inputs)>>;

impl Engine {
    pub(super) async fn scan(&mut self) {
        let scanning = self.start_scan();
        self.finish_scan(scanning).await;
    }

    pub(super) fn start_scan(&mut self) -> Scanning {
        let (depth, being_written) = (self.rescan?, self.being_written.clone());
        let (mut source, settings) = (std::mem::take(&mut self.source), Arc::clone(&self.settings));
        Some(tokio::task::spawn_blocking(move || {
            let inputs = source.rescan(&settings, &being_written, depth);
            (source, inputs)
        }))
    }

    pub(super) async fn finish_scan(&mut self, scanning: Scanning) {
        let Some(scanning) = scanning else { return };
        match scanning.await {
            Ok((source, inputs)) => {
                (self.source, self.inputs, self.rescan) = (source, inputs.into(), None)
            }
            // Going on with no inputs would look as if every file had been removed.
            Err(error) => std::panic::resume_unwind(
                error
                    .try_into_panic()
                    .unwrap_or_else(|error| Box::new(error)),
            ),
        }
    }
}
