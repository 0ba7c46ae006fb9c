//! Remembers which settings files had settings, so that one that a power cut or a full disk has emptied is not taken
//! for a wish to have the defaults.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::durable;

const RECORD: &str = "settings-files.json";

/// The files that the record in `directory` lists. A record that cannot be read lists none.
pub(super) fn recorded(directory: &Path) -> BTreeSet<PathBuf> {
    let bytes = fs::read(directory.join(RECORD)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// What one reading of the settings files found.
#[derive(Clone, Debug, Default)]
pub(super) struct Contents {
    pub(super) with_settings: BTreeSet<PathBuf>,
    pub(super) with_only_comments: BTreeSet<PathBuf>,
    pub(super) empty: BTreeSet<PathBuf>,
}

impl Contents {
    /// Files that this reading did not cover stay in the record for as long as they exist.
    pub(super) fn record(&self, directory: &Path) -> io::Result<()> {
        let before = recorded(directory);
        let mut files = self.with_settings.clone();
        for file in &before {
            if file.exists() && !self.with_only_comments.contains(file) {
                files.insert(file.clone());
            }
        }
        if files == before {
            return Ok(());
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)?;
        durable::replace(&directory.join(RECORD), &serde_json::to_vec(&files)?)
    }
}
