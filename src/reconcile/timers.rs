//! Everything that waits, on the monotonic clock. None of it outlives the process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::object::{Digest, ObjectId};
use crate::plan::Outcome;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Edits of an enforced object that follow each other within this time are a fight.
const TRUCE: Duration = Duration::from_secs(10);
/// So many edits in a row may still be a person's, and are undone at once.
const FREE_ROUNDS: u32 = 3;

#[derive(Clone, Default)]
pub(super) struct Timers {
    /// Since when each object has been missing, or due for pruning.
    pub(super) missing: Stopwatches<ObjectId>,
    pub(super) doomed: Stopwatches<ObjectId>,
    /// Since when each addon has been dropped, or unhealthy on trial.
    pub(super) dropped: Stopwatches<Arc<str>>,
    pub(super) unhealthy: Stopwatches<Arc<str>>,
    pub(super) standstills: HashMap<ObjectId, Standstill>,
    fights: HashMap<ObjectId, (u32, Instant)>,
    /// How often the things that objects lack had changed, at the last look.
    pub(super) arrivals: u64,
    /// How many passes in a row have found a CRD not established.
    pub(super) establishing: u32,
}

/// An object that is not in line, and is not looked at again until something changes.
#[derive(Clone)]
pub(super) struct Standstill {
    /// Of everything that the outcome follows from.
    pub(super) circumstances: Digest,
    pub(super) outcome: Outcome,
    pub(super) retry: Retry,
    attempts: u32,
    since: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Retry {
    #[default]
    OnResync,
    /// With capped back-off, for ever; the server may have said how soon.
    Soon(Option<Duration>),
    /// Like `Soon`, but in a narrow lane, so that it keeps nothing else waiting.
    Slow,
    /// When a CRD or a namespace arrives.
    OnArrival,
}

impl Standstill {
    pub(super) fn retry_at(&self) -> Option<Instant> {
        let pause = match self.retry {
            Retry::OnResync => None,
            Retry::Soon(asked) => Some(
                back_off(self.attempts, LONGEST_RETRY)
                    .max(asked.unwrap_or_default().min(LONGEST_RETRY)),
            ),
            Retry::Slow => Some(back_off(self.attempts, LONGEST_RETRY)),
            // Discovery lags a little behind a new CRD.
            Retry::OnArrival => (self.attempts < 4).then(|| back_off(self.attempts, LONGEST_RETRY)),
        };
        pause.map(|pause| self.since + pause)
    }

    pub(super) fn is_due(&self) -> bool {
        self.retry_at().is_some_and(|at| at <= Instant::now())
    }
}

impl Timers {
    pub(super) fn stand_still(
        &mut self,
        id: &ObjectId,
        circumstances: Digest,
        outcome: Outcome,
        retry: Retry,
    ) {
        let before = self
            .standstills
            .get(id)
            .filter(|before| before.circumstances == circumstances);
        let attempts = before.map_or(0, |before| before.attempts.saturating_add(1));
        self.standstills.insert(
            id.clone(),
            Standstill {
                circumstances,
                outcome,
                retry,
                attempts,
                since: Instant::now(),
            },
        );
    }

    /// A new session is a resync: everything that waited for one is tried again.
    pub(super) fn start_session(&mut self) {
        self.standstills
            .retain(|_, it| matches!(it.retry, Retry::Soon(_) | Retry::Slow));
        self.fights
            .retain(|_, (_, last)| last.elapsed() < TRUCE + LONGEST_RETRY);
        self.arrivals = 0;
    }

    /// Time without the cluster counts against no addon, and failures from before say nothing.
    pub(super) fn lose_cluster(&mut self) {
        self.unhealthy = Stopwatches::default();
        self.standstills.clear();
    }

    /// Notes that an edit of an enforced object has been undone.
    pub(super) fn fight(&mut self, id: &ObjectId) {
        let is_same_fight =
            |(rounds, last): &&(u32, Instant)| last.elapsed() < TRUCE + fight_pause(*rounds);
        let rounds = self
            .fights
            .get(id)
            .filter(is_same_fight)
            .map_or(1, |(rounds, _)| rounds.saturating_add(1));
        self.fights.insert(id.clone(), (rounds, Instant::now()));
    }

    /// Until when an enforced object is left to whatever fights back.
    pub(super) fn truce(&self, id: &ObjectId) -> Option<Instant> {
        self.fights
            .get(id)
            .map(|(rounds, last)| *last + fight_pause(*rounds))
            .filter(|until| *until > Instant::now())
    }
}

fn fight_pause(rounds: u32) -> Duration {
    rounds
        .checked_sub(FREE_ROUNDS)
        .map_or(Duration::ZERO, |extra| back_off(extra, LONGEST_RETRY))
}

pub(super) fn back_off(attempts: u32, longest: Duration) -> Duration {
    FIRST_RETRY
        .saturating_mul(2_u32.saturating_pow(attempts))
        .min(longest)
}

/// Measures how long a condition has held without a break. A pass asks about each key for which it
/// holds, and the rest start over.
#[derive(Clone)]
pub(super) struct Stopwatches<K> {
    running: HashMap<K, Instant>,
    asked: HashMap<K, Instant>,
}

impl<K> Default for Stopwatches<K> {
    fn default() -> Self {
        Self {
            running: HashMap::new(),
            asked: HashMap::new(),
        }
    }
}

impl<K: Clone + Eq + std::hash::Hash> Stopwatches<K> {
    /// When the condition will have held for `duration`, or `None` if it has.
    pub(super) fn pending(&mut self, key: &K, duration: Duration) -> Option<Instant> {
        let now = Instant::now();
        let since = *self
            .asked
            .entry(key.clone())
            .or_insert(self.running.get(key).copied().unwrap_or(now));
        Some(since + duration).filter(|end| *end > now)
    }

    /// The condition has ended, though this pass has asked about it.
    pub(super) fn reset(&mut self, key: &K) {
        self.running.remove(key);
        self.asked.remove(key);
    }

    pub(super) fn end_pass(&mut self) {
        self.running = std::mem::take(&mut self.asked);
    }
}
