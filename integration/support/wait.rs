//! Waiting for conditions, with deadlines long enough for a loaded machine.

use std::thread::sleep;
use std::time::{Duration, Instant};

pub(super) const DEADLINE: Duration = Duration::from_secs(120);

/// Waits until `holds`, and fails naming `what` if it never does.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `probe` gives a value. `TEST_PATIENCE` is another deadline, in seconds.
#[track_caller]
pub(crate) fn eventually_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let patience = std::env::var("TEST_PATIENCE").map_or(DEADLINE, |seconds| {
        Duration::from_secs(seconds.parse().unwrap())
    });
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(
            start.elapsed() < patience,
            "waited {patience:?} in vain until {what}"
        );
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}

/// Fails if `holds` is false at any time during `period`.
#[track_caller]
pub(crate) fn throughout(period: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let last = start.elapsed() >= period;
        assert!(
            holds(),
            "after {:?} it was no longer true that {what}",
            start.elapsed()
        );
        if last {
            return;
        }
        sleep(Duration::from_millis(100));
    }
}
