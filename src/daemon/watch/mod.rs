//! Says when the files are worth reading again: see [`Watcher`]. Events are only hints; content decides.

mod places;
#[cfg(test)]
mod tests;
mod worker;
mod writers;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use tokio::sync::Notify;

use crate::settings::Settings;
use crate::source::Depth;

use places::Places;
use worker::{Message, Worker};
use writers::Writers;

pub(crate) struct Watcher {
    shared: Arc<Shared>,
    worker: mpsc::Sender<Message>,
    extra: Vec<PathBuf>,
    resync: Duration,
    next_resync: tokio::time::Instant,
    /// What the next wake-up calls for.
    depth: Depth,
}

#[derive(Default)]
struct Shared {
    changed: Notify,
    writers: Writers,
    places: Mutex<Arc<Places>>,
}

impl Shared {
    fn places(&self) -> Arc<Places> {
        Arc::clone(&self.places.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A file that no longer counts will not be seen to close.
    fn set_places(&self, places: Places) {
        let places = Arc::new(places);
        *self.places.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&places);
        self.writers.retain(|path| places.include(path));
    }
}

impl Watcher {
    /// Watches the directories, the kubeconfigs, the key and `extra`, none of which need exist. Without inotify it polls.
    pub(crate) fn new(settings: &Settings, extra: &[PathBuf]) -> Self {
        let directories = settings.roots().chain(&settings.bundle_dir);
        let files = settings
            .kubeconfigs
            .iter()
            .chain(&settings.sops_age_key_file)
            .chain(extra);
        let shared = Arc::<Shared>::default();
        Self {
            worker: Worker::start(
                directories.chain(files).cloned().collect(),
                Arc::clone(&shared),
            ),
            shared,
            extra: extra.into(),
            resync: settings.resync,
            next_resync: tokio::time::Instant::now() + settings.resync,
            depth: Depth::Stamps,
        }
    }

    /// Resolves once for a burst of changes, and on each `resync`. Cancel-safe.
    pub(crate) async fn changed(&mut self) -> Depth {
        while tokio::time::timeout_at(self.next_resync, self.shared.changed.notified())
            .await
            .is_err()
        {
            (self.next_resync, self.depth) =
                (tokio::time::Instant::now() + self.resync, Depth::Content);
            // The worker answers with a wake-up. If there is none, the timer is all that is left.
            if self.worker.send(Message::Survey).is_err() {
                break;
            }
        }
        std::mem::replace(&mut self.depth, Depth::Stamps)
    }

    /// The files that are open for writing, by their real paths and, for `extra`, as they were given.
    pub(crate) fn being_written(&self) -> BTreeSet<PathBuf> {
        let mut open = self.shared.writers.open();
        let is_open = |path: &&PathBuf| {
            !open.is_empty() && path.canonicalize().is_ok_and(|real| open.contains(&real))
        };
        let as_given: Vec<_> = self.extra.iter().filter(is_open).cloned().collect();
        open.extend(as_given);
        open
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.worker.send(Message::Stop);
    }
}
