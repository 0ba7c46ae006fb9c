//! Which files are open for writing: those written to and not yet closed.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, EventKind, ModifyKind};

/// A file that is silent for this long counts as finished: `truncate(2)` on a path is followed by no close.
const PATIENCE: Duration = Duration::from_secs(600);

/// The time of each file's last write.
#[derive(Default)]
pub(super) struct Writers(Mutex<BTreeMap<PathBuf, Instant>>);

impl Writers {
    pub(super) fn open(&self) -> BTreeSet<PathBuf> {
        let mut files = self.files();
        files.retain(|_, written| written.elapsed() < PATIENCE);
        files.keys().cloned().collect()
    }

    /// Returns whether this is news, which one more write to an open file is not.
    pub(super) fn note(&self, kind: EventKind, path: &Path) -> bool {
        let mut files = self.files();
        match kind {
            EventKind::Modify(ModifyKind::Data(_))
                if files.contains_key(path) || was_written(path) =>
            {
                return files.insert(path.into(), Instant::now()).is_none();
            }
            EventKind::Create(_) if is_new(path) => drop(files.insert(path.into(), Instant::now())),
            EventKind::Access(AccessKind::Close(_))
            | EventKind::Remove(_)
            | EventKind::Modify(ModifyKind::Name(_)) => {
                files.remove(path);
            }
            _ => {}
        }
        true
    }

    pub(super) fn retain(&self, counts: impl Fn(&Path) -> bool) {
        self.files().retain(|path, _| counts(path));
    }

    /// For when events are missing, and `paths` are the best guess.
    pub(super) fn replace(&self, paths: impl IntoIterator<Item = PathBuf>) {
        *self.files() = paths
            .into_iter()
            .map(|path| (path, Instant::now()))
            .collect();
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Setting only the mtime of a closed file, as rsync does, is reported like a write. A real one sets both times.
fn was_written(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|file| (file.mtime(), file.mtime_nsec()) == (file.ctime(), file.ctime_nsec()))
}

/// A link is created whole, and no close follows.
fn is_new(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|file| file.is_file() && file.len() == 0 && file.nlink() == 1)
}
