//! Feeds systemd's watchdog from the loop itself, so that a stuck daemon is restarted and a waiting one is not.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use super::systemd::Systemd;

/// Every request and subprocess has a shorter deadline, so work that nothing wakes for this long is stuck.
const STALL: Duration = Duration::from_secs(300);

pub(super) struct Watchdog {
    /// How often to feed the watchdog. Without one this is `None`, and no timer wakes an idle daemon.
    interval: Option<Duration>,
    stall: Duration,
    fed: Instant,
}

impl Watchdog {
    pub(super) fn from_environment() -> Self {
        Self {
            interval: sd_notify::watchdog_enabled().map(|limit| limit / 3),
            stall: STALL,
            fed: Instant::now(),
        }
    }

    /// Resolves when the watchdog must be fed. Cancel-safe.
    pub(super) async fn hungry(&self) {
        match self.interval {
            Some(interval) => sleep_until(self.fed + interval).await,
            None => pending().await,
        }
    }

    pub(super) fn feed(&mut self) {
        Systemd::alive();
        self.fed = Instant::now();
    }

    /// Runs `work`, and feeds the watchdog for as long as answers or deadlines keep waking it.
    pub(super) async fn supervise<T>(&mut self, work: impl Future<Output = T>) -> T {
        let woken = Cell::new(Instant::now());
        let mut work = pin!(work);
        // The set polls its future only when that future's own waker fired, not when our timer did.
        let mut work = FuturesUnordered::from_iter([poll_fn(|context| {
            woken.set(Instant::now());
            work.as_mut().poll(context)
        })]);
        let mut next_look = Instant::now();
        loop {
            tokio::select! {
                Some(result) = work.next() => return result,
                () = async { sleep_until(next_look).await; self.hungry().await } => {
                    if woken.get().elapsed() < self.stall {
                        self.feed();
                    }
                    next_look = Instant::now() + self.interval.unwrap_or_default();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    const TICK: Duration = Duration::from_millis(5);

    fn watchdog(stall: Duration) -> Watchdog {
        Watchdog {
            interval: Some(TICK),
            stall,
            fed: Instant::now(),
        }
    }

    #[tokio::test]
    async fn work_that_waits_within_its_deadline_is_fed() {
        let mut watchdog = watchdog(STALL);
        let start = watchdog.fed;
        watchdog
            .supervise(async {
                for _ in 0..20 {
                    sleep(TICK).await;
                }
            })
            .await;
        assert!(watchdog.fed > start);
    }

    #[tokio::test]
    async fn work_that_nothing_wakes_starves_the_watchdog() {
        let mut watchdog = watchdog(TICK / 2);
        watchdog.fed = Instant::now() + TICK * 20;
        let start = watchdog.fed;
        timeout(TICK * 40, watchdog.supervise(pending::<()>()))
            .await
            .unwrap_err();
        assert_eq!(watchdog.fed, start);
    }
}
