//! Reads the directories, off the runtime thread.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::JoinHandle;

use crate::model::Inputs;
use crate::reconcile::blocking::joined;
use crate::settings::Settings;
use crate::source::{Depth, Source};

/// `None` if the inputs are current.
pub(super) type Scanning = Option<JoinHandle<(Source, Inputs)>>;

pub(super) struct Scanner {
    source: Source,
    /// `Some` while the directories must be read again.
    wanted: Option<Depth>,
    pub(super) being_written: BTreeSet<PathBuf>,
}

impl Default for Scanner {
    fn default() -> Self {
        Self {
            source: Source::default(),
            wanted: Some(Depth::Content),
            being_written: BTreeSet::new(),
        }
    }
}

impl Scanner {
    pub(super) fn request(&mut self, depth: Depth) {
        self.wanted = self.wanted.max(Some(depth));
    }

    pub(super) fn start(&mut self, settings: &Arc<Settings>) -> Scanning {
        let depth = self.wanted?;
        let being_written = self.being_written.clone();
        let settings = Arc::clone(settings);
        let mut source = std::mem::take(&mut self.source);
        Some(tokio::task::spawn_blocking(move || {
            let inputs = source.rescan(&settings, &being_written, depth);
            (source, inputs)
        }))
    }

    pub(super) async fn finish(&mut self, scanning: Scanning) -> Option<Inputs> {
        let (source, inputs) = joined(scanning?).await;
        self.source = source;
        self.wanted = None;
        Some(inputs)
    }
}
