//! Which files may not be whole yet: those seen open for writing, and fresh ones that nobody saw close.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use notify::event::{AccessKind, EventKind, ModifyKind};

use super::stamp::Stamp;

/// An open file that is silent for this long counts as finished, because `truncate(2)` on a path
/// is followed by no close.
const PATIENCE: Duration = Duration::from_secs(600);
/// A file whose close cannot have been seen counts as finished once it has been still for this long.
const STILL: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum State {
    Open {
        last_write: Instant,
    },
    /// The file changed while no watch was on it, so its writer may still be at work.
    Unconfirmed {
        stamp: Stamp,
        until: Instant,
    },
    /// The file was finished when it had this stamp.
    Finished(Stamp),
}

impl State {
    fn due(&self) -> Option<Instant> {
        match self {
            Self::Unconfirmed { until, .. } => Some(*until),
            Self::Open { .. } | Self::Finished(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Writers(Mutex<BTreeMap<PathBuf, State>>);

impl Writers {
    pub(super) fn open(&self) -> BTreeSet<PathBuf> {
        self.select(|state| match state {
            State::Open { last_write } => last_write.elapsed() < PATIENCE,
            _ => false,
        })
    }

    pub(super) fn unconfirmed(&self) -> BTreeSet<PathBuf> {
        self.select(|state| matches!(state, State::Unconfirmed { .. }))
    }

    /// When the first of the unconfirmed files will have been still for long enough.
    pub(super) fn next_confirmation(&self) -> Option<Instant> {
        self.files().values().filter_map(State::due).min()
    }

    /// When all of them will have been.
    pub(super) fn last_confirmation(&self) -> Option<Instant> {
        self.files().values().filter_map(State::due).max()
    }

    /// Takes in an event. Returns whether it is news, which one more write to an open file is not.
    pub(super) fn note(&self, kind: EventKind, path: &Path) -> bool {
        let mut files = self.files();
        let before = files.get(path).copied();
        let was_open = matches!(before, Some(State::Open { .. }));
        let is_writing = match kind {
            EventKind::Modify(ModifyKind::Data(_)) => was_open || was_written(path),
            EventKind::Create(_) => is_new(path),
            _ => false,
        };
        if is_writing {
            let last_write = Instant::now();
            files.insert(path.into(), State::Open { last_write });
            return !was_open;
        }
        let ends_writing = matches!(
            kind,
            EventKind::Access(AccessKind::Close(_))
                | EventKind::Remove(_)
                | EventKind::Modify(ModifyKind::Name(_))
        );
        if ends_writing || matches!(before, None | Some(State::Finished(_))) {
            match Stamp::of(path) {
                Some(stamp) => files.insert(path.into(), State::Finished(stamp)),
                None => files.remove(path),
            };
        }
        true
    }

    /// Marks as unconfirmed each fresh file whose last change no event accounts for.
    pub(super) fn doubt(&self, stamps: &BTreeMap<PathBuf, Stamp>) {
        let mut files = self.files();
        for (path, stamp) in stamps {
            let is_accounted_for = match files.get(path) {
                Some(State::Open { .. }) => true,
                Some(State::Finished(known) | State::Unconfirmed { stamp: known, .. }) => {
                    known == stamp
                }
                None => false,
            };
            if !is_accounted_for && let Some(state) = unconfirmed_if_fresh(*stamp) {
                files.insert(path.clone(), state);
            }
        }
    }

    /// Confirms the files that have stayed still for long enough. Returns whether there were any.
    pub(super) fn confirm_still(&self) -> bool {
        let mut any = false;
        for (path, state) in self.files().iter_mut() {
            let State::Unconfirmed { stamp, until } = *state else {
                continue;
            };
            if Instant::now() < until {
                continue;
            }
            let changed = Stamp::of(path).filter(|current| *current != stamp);
            if let Some(again) = changed.and_then(unconfirmed_if_fresh) {
                *state = again;
            } else {
                *state = State::Finished(stamp);
                any = true;
            }
        }
        any
    }

    pub(super) fn confirm_all(&self) {
        for state in self.files().values_mut() {
            if let State::Unconfirmed { stamp, .. } = *state {
                *state = State::Finished(stamp);
            }
        }
    }

    /// Forgets the files that are no longer watched, and finished ones that are too old to doubt.
    pub(super) fn tidy(&self, is_watched: impl Fn(&Path) -> bool) {
        let now = SystemTime::now();
        self.files().retain(|path, state| match state {
            State::Finished(stamp) => stamp.left_of(STILL, now).is_some(),
            State::Open { last_write } => last_write.elapsed() < PATIENCE && is_watched(path),
            State::Unconfirmed { .. } => is_watched(path),
        });
    }

    /// Events were lost, and a close may be among them.
    pub(super) fn forget_open(&self) {
        self.files()
            .retain(|_, state| !matches!(state, State::Open { .. }));
    }

    fn select(&self, wanted: impl Fn(&State) -> bool) -> BTreeSet<PathBuf> {
        let files = self.files();
        let selected = files.iter().filter(|(_, state)| wanted(state));
        selected.map(|(path, _)| path.clone()).collect()
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<PathBuf, State>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unconfirmed_if_fresh(stamp: Stamp) -> Option<State> {
    if !stamp.is_file {
        return None;
    }
    let until = Instant::now() + stamp.left_of(STILL, SystemTime::now())?;
    Some(State::Unconfirmed { stamp, until })
}

/// Setting only the mtime of a closed file, as rsync does, is reported like a write. A real write
/// sets both times.
fn was_written(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|file| (file.mtime(), file.mtime_nsec()) == (file.ctime(), file.ctime_nsec()))
}

/// A link is created whole, and no close follows.
fn is_new(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|file| file.is_file() && file.len() == 0 && file.nlink() == 1)
}
