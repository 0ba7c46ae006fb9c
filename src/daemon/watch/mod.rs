//! Says when the files are worth reading again: see [`Watcher`]. Events are only hints; content decides.

mod burst;
mod mailbox;
mod places;
mod stamp;
#[cfg(test)]
mod tests;
mod watches;
mod worker;
mod writers;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::settings::Settings;
use crate::source::Depth;

use mailbox::{Mailbox, Message};
use worker::Worker;
use writers::Writers;

/// Who is about to read the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reader {
    /// The daemon on its own. It also waits for a fresh file whose close it cannot have seen.
    Daemon,
    /// A person's command. It waits only for files that are known to be open.
    Command,
}

pub(crate) struct Watcher {
    worker: Mailbox,
    writers: Arc<Writers>,
    /// How many of the worker's messages belong to bursts that have ended.
    settled: watch::Receiver<u64>,
    /// The value of `settled` when `changed` last resolved.
    reported: u64,
    extra: Vec<PathBuf>,
    resync: Duration,
    next_resync: Instant,
    /// What the next wake-up calls for.
    depth: Depth,
}

impl Watcher {
    /// Watches the directories, the kubeconfigs, the key and `extra`, none of which need exist.
    /// Without inotify it polls.
    pub(crate) fn new(settings: &Settings, extra: &[PathBuf]) -> Self {
        let writers = Arc::new(Writers::default());
        let (wake, settled) = watch::channel(0);
        Self {
            worker: Worker::start(roots(settings, extra), Arc::clone(&writers), wake),
            writers,
            settled,
            reported: 0,
            extra: extra.into(),
            resync: settings.resync,
            next_resync: Instant::now() + settings.resync,
            depth: Depth::Stamps,
        }
    }

    /// Watches what other settings name. What is known of the files that stay is kept.
    pub(crate) fn follow(&mut self, settings: &Settings, extra: &[PathBuf]) {
        self.worker.send(Message::Follow(roots(settings, extra)));
        self.extra = extra.into();
        self.resync = settings.resync;
        self.next_resync = Instant::now() + settings.resync;
    }

    /// Looks for changes that sent no event. A wake-up follows.
    pub(crate) fn resync(&mut self) {
        self.worker.send(Message::Resync);
        self.depth = Depth::Content;
        self.next_resync = Instant::now() + self.resync;
    }

    /// Resolves once for a burst of changes, and on each resync. Cancel-safe.
    pub(crate) async fn changed(&mut self) -> Depth {
        loop {
            tokio::select! {
                Ok(()) = self.settled.changed() => {
                    self.reported = *self.settled.borrow_and_update();
                    break;
                }
                () = sleep_until(self.next_resync) => {
                    self.resync();
                    if !self.has_worker() {
                        break;
                    }
                }
            }
        }
        std::mem::replace(&mut self.depth, Depth::Stamps)
    }

    /// Whether a burst has begun that `changed` has not yet reported. The directories may then be
    /// halfway between two states.
    pub(crate) fn is_settling(&self) -> bool {
        self.has_worker() && self.worker.sent() > self.reported
    }

    /// The files that `reader` must not take yet, by their real paths and, for `extra`, as they
    /// were given.
    pub(crate) fn being_written(&self, reader: Reader) -> BTreeSet<PathBuf> {
        let mut files = self.writers.open();
        if reader == Reader::Daemon {
            files.extend(self.writers.unconfirmed());
        }
        if files.is_empty() {
            return files;
        }
        for path in &self.extra {
            if path.canonicalize().is_ok_and(|real| files.contains(&real)) {
                files.insert(path.clone());
            }
        }
        files
    }

    /// A person is applying all files as they are, so the daemon has no reason left to doubt them.
    pub(crate) fn confirm_all(&self) {
        self.writers.confirm_all();
    }

    fn has_worker(&self) -> bool {
        self.settled.has_changed().is_ok()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.worker.send(Message::Stop);
    }
}

fn roots(settings: &Settings, extra: &[PathBuf]) -> Vec<PathBuf> {
    settings
        .roots()
        .chain(&settings.bundle_dir)
        .chain(&settings.kubeconfigs)
        .chain(&settings.sops_age_key_file)
        .chain(extra)
        .cloned()
        .collect()
}
