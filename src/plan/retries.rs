//! What is not in sync and costs no request until something changes or its back-off ends.
//!
//! All that fails for one cause waits in one queue. When its back-off ends only the first in the
//! queue is tried, and if that gets through, so are the others.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::outcome::{Outcome, Retry};
use crate::back_off::BackOff;
use crate::model::Scope;
use crate::object::{Digest, ObjectId};

const BACK_OFF: BackOff = BackOff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(30),
};
/// Discovery lags behind a new CRD, so what waits for an arrival is also tried this often by the clock.
const TRIES_BEFORE_ARRIVAL: u32 = 4;
/// Edits of an enforced object that follow each other within this time are a fight.
const FIGHT_WINDOW: Duration = Duration::from_secs(10);
/// This many edits in a row may still be a person's, and are undone at once.
const FREE_ROUNDS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RetryKey {
    Object(ObjectId),
    /// The change to an addon that is held back as a whole.
    Change(Arc<str>),
    /// The restart of a workload.
    Restart(ObjectId),
}

#[derive(Clone, Debug)]
pub(crate) struct Waiting {
    pub(crate) addon: Arc<str>,
    /// Digest of the requested write and of the live object. A change to either ends the wait.
    pub(crate) circumstances: Digest,
    pub(crate) outcome: Outcome,
    pub(crate) retry: Retry,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Retries {
    waiting: HashMap<RetryKey, Waiting>,
    /// By cause.
    queues: HashMap<Digest, Queue>,
    /// Addons of which something has been let go, and that no pass has taken since.
    released: BTreeSet<Arc<str>>,
    fights: HashMap<ObjectId, Fight>,
}

#[derive(Clone, Debug)]
struct Queue {
    members: VecDeque<RetryKey>,
    attempts: u32,
    due: Option<Instant>,
}

/// Something keeps undoing what we enforce.
#[derive(Clone, Debug)]
struct Fight {
    addon: Arc<str>,
    rounds: u32,
    paused_until: Instant,
}

impl Retries {
    pub(crate) fn get(&self, key: &RetryKey) -> Option<&Waiting> {
        self.waiting.get(key)
    }

    /// The last outcome, if nothing has changed since and it is not the key's turn.
    pub(crate) fn still_waits(
        &self,
        key: &RetryKey,
        circumstances: Digest,
        now: Instant,
    ) -> Option<&Outcome> {
        let waiting = self.waiting.get(key)?;
        (waiting.circumstances == circumstances && !self.is_due(key, now))
            .then_some(&waiting.outcome)
    }

    pub(crate) fn is_due(&self, key: &RetryKey, now: Instant) -> bool {
        let cause = self
            .waiting
            .get(key)
            .and_then(|waiting| waiting.retry.cause());
        let queue = cause.and_then(|cause| self.queues.get(&cause));
        queue.is_some_and(|queue| {
            queue.members.front() == Some(key) && queue.due.is_some_and(|due| due <= now)
        })
    }

    /// Notes that a try has not brought `key` in sync.
    pub(crate) fn wait(&mut self, key: RetryKey, waiting: Waiting, now: Instant) {
        let retry = waiting.retry;
        let was_its_turn = self.is_due(&key, now);
        let is_queued = self
            .waiting
            .get(&key)
            .is_some_and(|before| before.retry.cause() == retry.cause());
        if !is_queued {
            self.get_through(&key);
        }
        self.waiting.insert(key.clone(), waiting);
        let Some(cause) = retry.cause() else { return };

        let queue = self.queues.entry(cause).or_insert_with(|| Queue {
            members: VecDeque::new(),
            attempts: 0,
            due: next_try(retry, 0, now),
        });
        if !is_queued {
            queue.members.push_back(key);
        } else if was_its_turn {
            // The next try is another's, in case only this one is at fault.
            queue.members.rotate_left(1);
            queue.attempts = queue.attempts.saturating_add(1);
            queue.due = next_try(retry, queue.attempts, now);
        }
    }

    /// Notes that `key` is past what it waited for, and lets go of all that wait for the same.
    pub(crate) fn get_through(&mut self, key: &RetryKey) {
        let cause = self
            .waiting
            .remove(key)
            .and_then(|waiting| waiting.retry.cause());
        if let Some(queue) = cause.and_then(|cause| self.queues.remove(&cause)) {
            let others = queue
                .members
                .iter()
                .filter_map(|member| self.waiting.remove(member));
            self.released.extend(others.map(|waiting| waiting.addon));
        }
    }

    /// Forgets what a pass over `scope` has had no use for.
    pub(crate) fn retain(&mut self, scope: &Scope, is_wanted: impl Fn(&RetryKey) -> bool) {
        self.released.retain(|addon| !scope.covers(addon));
        self.forget(|key, waiting| scope.covers(&waiting.addon) && !is_wanted(key));
    }

    pub(crate) fn awaits_arrival(&self) -> bool {
        self.waiting
            .values()
            .any(|waiting| matches!(waiting.retry, Retry::OnArrival { .. }))
    }

    /// A CRD or a Namespace has arrived.
    pub(crate) fn arrive(&mut self) {
        let arrivals = self
            .waiting
            .values()
            .filter(|waiting| matches!(waiting.retry, Retry::OnArrival { .. }));
        self.released
            .extend(arrivals.map(|waiting| Arc::clone(&waiting.addon)));
        self.forget(|_, waiting| matches!(waiting.retry, Retry::OnArrival { .. }));
    }

    /// Everything without a back-off is tried again.
    pub(crate) fn resync(&mut self, now: Instant) {
        self.forget(|_, waiting| !matches!(waiting.retry, Retry::Soon { .. }));
        self.fights
            .retain(|_, fight| now < fight.paused_until + FIGHT_WINDOW);
    }

    /// Failures from before an outage say nothing about the time after it.
    pub(crate) fn lose_cluster(&mut self) {
        self.forget(|_, _| true);
    }

    /// Notes that an edit of an enforced object has been undone.
    pub(crate) fn fight(&mut self, id: &ObjectId, addon: &Arc<str>, now: Instant) {
        let ongoing = self
            .fights
            .get(id)
            .filter(|fight| now < fight.paused_until + FIGHT_WINDOW);
        let rounds = ongoing.map_or(1, |fight| fight.rounds.saturating_add(1));
        let pause = rounds
            .checked_sub(FREE_ROUNDS)
            .map_or(Duration::ZERO, |extra| BACK_OFF.delay(extra));
        let fight = Fight {
            addon: Arc::clone(addon),
            rounds,
            paused_until: now + pause,
        };
        self.fights.insert(id.clone(), fight);
    }

    /// Whether an enforced object is left to whatever fights back, for now.
    pub(crate) fn backs_off(&self, id: &ObjectId, now: Instant) -> bool {
        self.fights
            .get(id)
            .is_some_and(|fight| now < fight.paused_until)
    }

    /// When which addon should be tried again. A time that is not after `now` is overdue.
    pub(crate) fn deadlines(&self, now: Instant) -> impl Iterator<Item = (&Arc<str>, Instant)> {
        let turns = self.queues.values().filter_map(|queue| {
            let first = self.waiting.get(queue.members.front()?)?;
            Some((&first.addon, queue.due?))
        });
        let pauses = self
            .fights
            .values()
            .filter(move |fight| now < fight.paused_until);
        turns
            .chain(pauses.map(|fight| (&fight.addon, fight.paused_until)))
            .chain(self.released.iter().map(move |addon| (addon, now)))
    }

    fn forget(&mut self, is_forgotten: impl Fn(&RetryKey, &Waiting) -> bool) {
        let before = self.waiting.len();
        self.waiting
            .retain(|key, waiting| !is_forgotten(key, waiting));
        if self.waiting.len() < before {
            self.queues.retain(|_, queue| {
                queue
                    .members
                    .retain(|member| self.waiting.contains_key(member));
                !queue.members.is_empty()
            });
        }
    }
}

fn next_try(retry: Retry, attempts: u32, now: Instant) -> Option<Instant> {
    let delay = BACK_OFF.delay(attempts);
    match retry {
        Retry::Soon { not_before, .. } => {
            Some(now + delay.max(not_before.unwrap_or_default().min(BACK_OFF.longest)))
        }
        Retry::OnArrival { .. } if attempts < TRIES_BEFORE_ARRIVAL => Some(now + delay),
        Retry::OnArrival { .. } | Retry::OnResync => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Hash;

    fn key(name: &str) -> RetryKey {
        RetryKey::Object(ObjectId::new("", "ConfigMap", "default", name))
    }

    fn fail(retries: &mut Retries, name: &str, cause: &str, now: Instant) {
        let retry = Retry::Soon {
            cause: Hash::of(cause.as_bytes()).short(),
            not_before: None,
        };
        let waiting = Waiting {
            addon: name.into(),
            circumstances: Digest::default(),
            outcome: Outcome::failed(cause),
            retry,
        };
        retries.wait(key(name), waiting, now);
    }

    /// The objects that a pass at `now` would try.
    fn tried(retries: &Retries, now: Instant) -> String {
        let is_tried = |name: &&str| {
            retries
                .still_waits(&key(name), Digest::default(), now)
                .is_none()
        };
        ["a", "b", "c"].into_iter().filter(is_tried).collect()
    }

    fn three_failures(now: Instant) -> Retries {
        let mut retries = Retries::default();
        fail(&mut retries, "a", "webhook", now);
        fail(&mut retries, "b", "webhook", now);
        fail(&mut retries, "c", "quota", now);
        retries
    }

    #[test]
    fn one_cause_is_tried_by_one_object_at_a_time_and_each_in_turn() {
        let start = Instant::now();
        let mut retries = three_failures(start);
        assert_eq!(tried(&retries, start), "");

        let later = start + BACK_OFF.first;
        assert_eq!(tried(&retries, later), "ac");
        fail(&mut retries, "a", "webhook", later);
        assert_eq!(
            tried(&retries, later + BACK_OFF.first),
            "c",
            "the back-off has doubled"
        );
        assert_eq!(tried(&retries, later + 2 * BACK_OFF.first), "bc");
    }

    #[test]
    fn one_that_gets_through_lets_go_of_all_with_its_cause() {
        let now = Instant::now();
        let mut retries = three_failures(now);
        retries.get_through(&key("a"));
        assert_eq!(tried(&retries, now), "ab");
        let due: Vec<&str> = retries
            .deadlines(now)
            .filter(|(_, at)| *at <= now)
            .map(|(addon, _)| &**addon)
            .collect();
        assert_eq!(due, ["b"]);
    }

    #[test]
    fn a_queue_goes_on_without_an_object_that_is_no_longer_wanted() {
        let now = Instant::now();
        let mut retries = three_failures(now);
        retries.retain(&Scope::Addons(["a".into()].into()), |_| false);
        assert!(retries.is_due(&key("b"), now + BACK_OFF.first));
    }

    #[test]
    fn a_change_of_circumstances_ends_the_wait() {
        let now = Instant::now();
        assert!(
            three_failures(now)
                .still_waits(&key("b"), Hash::of(b"other").short(), now)
                .is_none()
        );
    }

    #[test]
    fn a_fight_backs_off_only_after_the_free_rounds() {
        let (mut retries, now) = (Retries::default(), Instant::now());
        let id = ObjectId::new("", "ConfigMap", "default", "a");
        let backs_off = [(); 3].map(|()| {
            retries.fight(&id, &"a".into(), now);
            retries.backs_off(&id, now)
        });
        assert_eq!(backs_off, [false, false, true]);
    }
}
