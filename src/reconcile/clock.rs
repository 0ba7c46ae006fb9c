//! The two clocks. Waits use the monotonic one, and the wall clock is for what people read.

use std::time::{Instant, SystemTime};

pub(super) fn now() -> Instant {
    Instant::now()
}

/// RFC 3339, in whole seconds.
pub(super) fn timestamp() -> String {
    humantime::format_rfc3339_seconds(wall_clock()).to_string()
}

/// A node without a battery may start before 1970, which cannot be formatted.
pub(super) fn wall_clock() -> SystemTime {
    SystemTime::now().max(SystemTime::UNIX_EPOCH)
}
