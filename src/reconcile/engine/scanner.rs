//! Reads the directories and the releases in force, off the runtime thread.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::JoinHandle;

use crate::model::{Inputs, ReleaseMemories};
use crate::reconcile::blocking::joined;
use crate::settings::Settings;
use crate::source::release::{Mounted, ReleaseStore};
use crate::source::{Depth, Source};

/// `None` if the inputs are current.
pub(super) type Scanning = Option<JoinHandle<(Source, ReleaseStore, Inputs)>>;

#[derive(Clone)]
pub(super) struct Scanner {
    source: Source,
    store: ReleaseStore,
    /// Says which version of each release is read.
    releases: ReleaseMemories,
    /// `Some` while the directories must be read again.
    wanted: Option<Depth>,
    pub(super) being_written: BTreeSet<PathBuf>,
}

impl Scanner {
    pub(super) fn new(store: ReleaseStore) -> Self {
        let releases = store.load().unwrap_or_else(|error| {
            tracing::warn!("each release is taken anew from its file, because what was known of it cannot be read: {error}");
            ReleaseMemories::new()
        });
        Self {
            source: Source::default(),
            store,
            releases,
            wanted: Some(Depth::Content),
            being_written: BTreeSet::new(),
        }
    }

    /// A copy that writes nothing to the state directory.
    pub(super) fn read_only(&self) -> Self {
        let mut copy = self.clone();
        copy.store = copy.store.read_only();
        copy
    }

    pub(super) fn request(&mut self, depth: Depth) {
        self.wanted = self.wanted.max(Some(depth));
    }

    pub(super) fn start(&mut self, settings: &Arc<Settings>) -> Scanning {
        let depth = self.wanted?;
        let being_written = self.being_written.clone();
        let settings = Arc::clone(settings);
        let mut source = std::mem::take(&mut self.source);
        let mut store = self.store.clone();
        let releases = self.releases.clone();
        Some(tokio::task::spawn_blocking(move || {
            let mounted = Mounted::in_force(&mut store, &settings, &releases, &being_written);
            let inputs = source.rescan(&mounted.settings, &being_written, depth);
            (source, store, mounted.complete(inputs))
        }))
    }

    pub(super) async fn finish(&mut self, scanning: Scanning) -> Option<Inputs> {
        let (source, store, inputs) = joined(scanning?).await;
        self.source = source;
        self.store = store;
        self.wanted = None;
        Some(inputs)
    }

    /// Reads the directories now, whether or not they have changed.
    pub(super) async fn read(&mut self, settings: &Arc<Settings>) -> Arc<Inputs> {
        self.request(Depth::Stamps);
        let scanning = self.start(settings);
        Arc::new(self.finish(scanning).await.unwrap_or_default())
    }

    /// The next scan goes by what is changed here. It is not durable until [`Self::save`].
    pub(super) fn releases_mut(&mut self) -> &mut ReleaseMemories {
        self.request(Depth::Stamps);
        &mut self.releases
    }

    pub(super) async fn save(&self) -> io::Result<()> {
        let (store, releases) = (self.store.clone(), self.releases.clone());
        joined(tokio::task::spawn_blocking(move || store.save(&releases))).await
    }
}
