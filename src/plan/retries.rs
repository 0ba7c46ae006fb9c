//! What is not in sync and costs no request until something changes or its back-off ends.
//!
//! All that fails for one cause waits in one queue. When its back-off ends only the first in the
//! queue is tried, and if that gets through, so are the others.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::fights::Fights;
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
    pub(crate) fights: Fights,
}

#[derive(Clone, Debug)]
struct Queue {
    members: VecDeque<RetryKey>,
    attempts: u32,
    due: Option<Instant>,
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
        let Some(cause) = retry.cause() else {
            // The server has given a final answer, so the cause that the others wait for has ended.
            self.get_through(&key);
            self.waiting.insert(key, waiting);
            return;
        };
        let earlier_cause = self
            .waiting
            .insert(key.clone(), waiting)
            .and_then(|before| before.retry.cause());
        if earlier_cause == Some(cause) {
            if let Some(queue) = self.queues.get_mut(&cause) {
                queue.due = queue.due.max(next_try(retry, queue.attempts, now));
            }
            return;
        }
        // A fault that reads differently each time must not start its back-off anew each time.
        let attempts = earlier_cause.map_or(0, |earlier| self.leave_queue(earlier, &key));
        let new_queue = || Queue {
            members: VecDeque::new(),
            attempts,
            due: next_try(retry, attempts, now),
        };
        self.queues
            .entry(cause)
            .or_insert_with(new_queue)
            .members
            .push_back(key);
    }

    /// Returns how often the queue has been tried.
    fn leave_queue(&mut self, cause: Digest, key: &RetryKey) -> u32 {
        let Some(queue) = self.queues.get_mut(&cause) else {
            return 0;
        };
        queue.members.retain(|member| member != key);
        let attempts = queue.attempts;
        if queue.members.is_empty() {
            self.queues.remove(&cause);
        }
        attempts
    }

    /// Notes that a pass over `scope` has taken the turns that were due at `now`, whatever comes of
    /// them. The next turn is another member's, in case only this one is at fault.
    pub(crate) fn take_turns(&mut self, scope: &Scope, now: Instant) {
        for queue in self
            .queues
            .values_mut()
            .filter(|queue| queue.due.is_some_and(|due| due <= now))
        {
            let first = queue.members.front().and_then(|key| self.waiting.get(key));
            if let Some(first) = first.filter(|first| scope.covers(&first.addon)) {
                queue.members.rotate_left(1);
                queue.attempts = queue.attempts.saturating_add(1);
                queue.due = next_try(first.retry, queue.attempts, now);
            }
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

    /// After a new connection, everything without a back-off is tried again.
    pub(crate) fn reconnect(&mut self) {
        self.forget(|_, waiting| !matches!(waiting.retry, Retry::Soon { .. }));
    }

    /// Everything is tried again: on a resync, and because failures from before an outage say
    /// nothing about the time after it.
    pub(crate) fn clear(&mut self) {
        self.forget(|_, _| true);
    }

    /// See [`Fights::backs_off`].
    pub(crate) fn backs_off(&self, id: &ObjectId, now: Instant) -> bool {
        self.fights.backs_off(id, now)
    }

    /// When which addon should be tried again. A time that is not after `now` is overdue.
    pub(crate) fn deadlines(&self, now: Instant) -> impl Iterator<Item = (&Arc<str>, Instant)> {
        let turns = self.queues.values().filter_map(|queue| {
            let first = self.waiting.get(queue.members.front()?)?;
            Some((&first.addon, queue.due?))
        });
        turns.chain(self.released.iter().map(move |addon| (addon, now)))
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
        retries.take_turns(&Scope::Addons(["a".into()].into()), later);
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
    fn a_turn_is_taken_even_if_nothing_comes_of_it() {
        let now = Instant::now();
        let mut retries = three_failures(now);
        let later = now + BACK_OFF.first;
        retries.take_turns(&Scope::Addons(["c".into()].into()), later);
        assert_eq!(tried(&retries, later), "a");
    }

    #[test]
    fn another_fault_is_no_success() {
        let now = Instant::now();
        let mut retries = three_failures(now);
        let later = now + BACK_OFF.first;
        retries.take_turns(&Scope::All, later);
        fail(&mut retries, "a", "the webhook, in other words", later);
        assert_eq!(
            tried(&retries, later + BACK_OFF.first),
            "",
            "the back-off goes on for both"
        );
    }
}
