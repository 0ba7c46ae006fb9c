//! Decides when a burst of changes has ended. No I/O.
//!
//! One saved file is complete in itself. Anything more may be one step of a checkout or a copy, and
//! to act on it could roll out an addon without its drop-in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The silence that ends the save of one file.
pub(super) const AFTER_ONE_FILE: Duration = Duration::from_millis(5);
const AFTER_SEVERAL_FILES: Duration = Duration::from_millis(250);
/// git, tar and `rsync --delete` remove files first, and write what replaces them afterwards.
pub(super) const AFTER_REMOVAL: Duration = Duration::from_secs(1);

/// Changes that never pause must not hold up the daemon for ever.
const LONGEST_FOR_ONE_FILE: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Created,
    /// Written, closed, given other attributes, or moved here.
    Updated,
    /// An input or a directory was moved away. An editor does that just before it writes anew.
    MovedAway,
    /// Any other file was moved away, as a temporary one is to take its real name.
    TemporaryMovedAway,
    Deleted,
    DirectoryCreated,
}

pub(super) struct Burst {
    started: Instant,
    last_change: Instant,
    /// Set when something other than an event shows that the changes may go on.
    not_before: Instant,
    /// The files that were changed and are still there.
    changed: BTreeSet<PathBuf>,
    /// Those of them that did not exist before the burst.
    created: BTreeSet<PathBuf>,
    /// What was moved away and has not been replaced.
    missing: BTreeSet<PathBuf>,
    has_deletion: bool,
    has_new_directory: bool,
}

impl Burst {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            started: now,
            last_change: now,
            not_before: now,
            changed: BTreeSet::new(),
            created: BTreeSet::new(),
            missing: BTreeSet::new(),
            has_deletion: false,
            has_new_directory: false,
        }
    }

    pub(super) fn note(&mut self, change: Change, path: PathBuf, now: Instant) {
        self.last_change = now;
        match change {
            Change::Created | Change::Updated => {
                let is_back = self.missing.remove(&path);
                if change == Change::Created && !is_back {
                    self.created.insert(path.clone());
                }
                self.changed.insert(path);
            }
            Change::MovedAway | Change::TemporaryMovedAway | Change::Deleted => {
                self.changed.remove(&path);
                if self.created.remove(&path) {
                    return;
                }
                if change == Change::Deleted {
                    self.has_deletion = true;
                } else if change == Change::MovedAway {
                    self.missing.insert(path);
                }
            }
            Change::DirectoryCreated => self.has_new_directory = true,
        }
    }

    pub(super) fn hold_until(&mut self, time: Instant) {
        self.not_before = self.not_before.max(time);
    }

    pub(super) fn has_removal(&self) -> bool {
        self.has_deletion || !self.missing.is_empty()
    }

    /// When the burst ends, unless more changes come.
    pub(super) fn end(&self) -> Instant {
        let (silence, longest) = if self.has_removal() {
            (AFTER_REMOVAL, LONGEST)
        } else if self.changed.len() > 1 || self.has_new_directory {
            (AFTER_SEVERAL_FILES, LONGEST)
        } else {
            (AFTER_ONE_FILE, LONGEST_FOR_ONE_FILE)
        };
        let quiet = (self.last_change + silence).min(self.started + longest);
        quiet.max(self.not_before).min(self.started + LONGEST)
    }

    /// Whether the burst is cut off at `now` while its changes go on.
    pub(super) fn is_cut_off(&self, now: Instant) -> bool {
        now >= self.started + LONGEST || now < self.last_change + AFTER_ONE_FILE
    }
}

#[cfg(test)]
mod tests {
    use super::Change::*;
    use super::*;

    fn silence_after(changes: &[(Change, &str)]) -> Duration {
        let now = Instant::now();
        let mut burst = Burst::new(now);
        for (change, path) in changes {
            burst.note(*change, path.into(), now);
        }
        burst.end() - now
    }

    #[test]
    fn one_file_is_quick_however_it_is_saved() {
        let in_place = [(Updated, "a"), (Updated, "a")];
        let with_backup = [(MovedAway, "a"), (Created, "a"), (Updated, "a")];
        let by_rename = [(Created, "new"), (MovedAway, "new"), (Updated, "a")];
        let by_slow_rename = [(TemporaryMovedAway, "new"), (Updated, "a")];
        for changes in [&in_place[..], &with_backup, &by_rename, &by_slow_rename] {
            assert_eq!(silence_after(changes), AFTER_ONE_FILE, "{changes:?}");
        }
    }

    #[test]
    fn several_files_or_a_new_directory_settle() {
        let two_files = [(Updated, "a"), (Created, "b")];
        assert_eq!(silence_after(&two_files), AFTER_SEVERAL_FILES);
        let directory = [(DirectoryCreated, "apps")];
        assert_eq!(silence_after(&directory), AFTER_SEVERAL_FILES);
    }

    #[test]
    fn a_removal_settles_even_if_the_file_is_back() {
        let renamed = [(MovedAway, "a"), (Updated, "b")];
        let checked_out = [(Deleted, "a"), (Created, "a")];
        assert_eq!(silence_after(&renamed), AFTER_REMOVAL);
        assert_eq!(silence_after(&checked_out), AFTER_REMOVAL);
    }

    #[test]
    fn changes_that_never_pause_are_cut_off() {
        let start = Instant::now();
        let mut burst = Burst::new(start);
        burst.note(Deleted, "a".into(), start + LONGEST);
        burst.hold_until(start + 2 * LONGEST);
        assert_eq!(burst.end(), start + LONGEST);
        assert!(burst.is_cut_off(burst.end()));
    }
}
