//! How long to wait before trying something again.

use std::time::Duration;

/// Delays that double from `first` until they reach `longest`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BackOff {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
}

impl BackOff {
    /// The delay after the failed attempt with this number, counted from 0.
    ///
    /// Each call takes up to a quarter off at random, so that nodes which failed together do not retry together.
    /// A caller that needs the same deadline twice must store it.
    pub(crate) fn delay(self, attempt: u32) -> Duration {
        let doubled = self.first.saturating_mul(2_u32.saturating_pow(attempt));
        let full = doubled.min(self.longest);
        full - full / 1000 * fastrand::u32(..250)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const BACK_OFF: BackOff = BackOff {
        first: Duration::from_secs(1),
        longest: Duration::from_secs(30),
    };

    #[test]
    fn delays_double_up_to_the_longest() {
        for (attempt, seconds) in [(0, 1), (1, 2), (4, 16), (5, 30), (u32::MAX, 30)] {
            let full = Duration::from_secs(seconds);
            let delay = BACK_OFF.delay(attempt);
            assert!(
                full * 3 / 4 <= delay && delay <= full,
                "{attempt}: {delay:?}"
            );
        }
    }

    #[test]
    fn delays_of_the_same_attempt_differ() {
        let delays: BTreeSet<_> = (0..100).map(|_| BACK_OFF.delay(9)).collect();
        assert!(delays.len() > 10, "{delays:?}");
    }
}
