//! Tells whether a file has been touched, and how long ago, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    /// The device and the inode.
    pub(super) identity: (u64, u64),
    pub(super) is_file: bool,
    /// The ctime, which unlike the mtime cannot be set back.
    changed: SystemTime,
}

impl Stamp {
    /// Does not follow a symlink.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        let since_epoch = Duration::new(
            metadata.ctime().try_into().ok()?,
            metadata.ctime_nsec().try_into().ok()?,
        );
        Some(Self {
            identity: (metadata.dev(), metadata.ino()),
            is_file: metadata.is_file(),
            changed: SystemTime::UNIX_EPOCH.checked_add(since_epoch)?,
        })
    }

    /// How much longer it must stay as it is to have been still for `period`, or `None` if it has.
    ///
    /// A node without a battery boots with its clock behind. A change far in the future was
    /// therefore made long ago.
    pub(super) fn left_of(&self, period: Duration, now: SystemTime) -> Option<Duration> {
        match now.duration_since(self.changed) {
            Ok(age) if age < period => Some(period - age),
            Err(ahead) if ahead.duration() < period => Some(period),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_fresh_only_near_the_present() {
        let seconds = Duration::from_secs;
        let stamp = Stamp {
            identity: (1, 1),
            is_file: true,
            changed: SystemTime::UNIX_EPOCH + seconds(1000),
        };
        let left_at = |now| stamp.left_of(seconds(3), SystemTime::UNIX_EPOCH + seconds(now));
        assert_eq!(left_at(1001), Some(seconds(2)));
        assert_eq!(left_at(1003), None);
        assert_eq!(left_at(999), Some(seconds(3)));
        assert_eq!(left_at(0), None);
    }
}
