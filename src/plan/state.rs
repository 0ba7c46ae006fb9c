//! All that the planner knows besides the inputs and the cluster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::change_set::{
    ChangeSet, ObjectResult, RestartProgress, RestartResult, Validation, circumstances,
};
use super::edit_log::{edit_events, log_edits};
use super::hook_result::{HookProgress, HookResult};
use super::outcome::{Outcome, Retry};
use super::resolve::LastClaims;
use super::retries::{Retries, RetryKey, Waiting};
use super::timers::Timers;
use crate::model::{Memory, Rendered};
use crate::object::{Digest, Hash};
use crate::report::{Cause, EditEvent};

/// A preview works on a copy of this.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    /// The only part that is stored.
    pub(crate) memory: Memory,
    pub(crate) unstored: Vec<UnstoredRevision>,
    pub(crate) timers: Timers,
    pub(crate) retries: Retries,
    pub(crate) published: LastPublished,
}

/// A revision that the store has not taken yet.
#[derive(Clone, Debug)]
pub(crate) struct UnstoredRevision {
    pub(crate) addon: Arc<str>,
    pub(crate) revision: u32,
    pub(crate) rendered: Arc<Rendered>,
}

/// What this process last wrote to each record, so that two nodes do not contradict each other for ever.
#[derive(Clone, Debug, Default)]
pub(crate) struct LastPublished {
    pub(crate) claims: LastClaims,
    /// Digest of the status in each record that other nodes share.
    pub(crate) statuses: HashMap<Arc<str>, Digest>,
    /// Digest of what was written over a duplicate node's words.
    pub(crate) contradictions: HashMap<Arc<str>, Digest>,
}

impl LastPublished {
    pub(crate) fn forget(&mut self, addon: &str) {
        self.claims.remove(addon);
        self.statuses.remove(addon);
        self.contradictions.remove(addon);
    }
}

impl State {
    /// Takes in what has been done, and returns the live edits that have appeared or ended.
    /// `timestamp` stands in where the cluster does not say when an edit was made.
    pub(crate) fn take(
        &mut self,
        changes: &ChangeSet,
        now: Instant,
        timestamp: &str,
    ) -> Vec<(Arc<str>, EditEvent)> {
        let mut logged = Vec::new();
        for result in &changes.objects {
            let events = edit_events(&self.memory, result, timestamp);
            log_edits(&mut self.memory, &result.addon, &events);
            logged.extend(
                events
                    .into_iter()
                    .map(|event| (Arc::clone(&result.addon), event)),
            );
            self.take_object(result, now);
        }
        for validation in &changes.validations {
            self.take_validation(validation, now);
        }
        for result in &changes.restarts {
            self.take_restart(result, now);
        }
        for result in &changes.hooks {
            self.take_hooks(result, now);
        }
        logged
    }

    fn take_hooks(&mut self, result: &HookResult, now: Instant) {
        let key = RetryKey::Object(result.id.clone());
        let (outcome, retry) = match &result.progress {
            HookProgress::Advanced => return self.retries.get_through(&key),
            HookProgress::Running => {
                // The shortest back-off leaves room for a pass that publishes the addon's status.
                self.retries.get_through(&key);
                (
                    Outcome::pending("a hook is running"),
                    Retry::soon(&result.id),
                )
            }
            HookProgress::Failed(failure) => (failure.outcome.clone(), failure.retry),
        };
        let waiting = Waiting {
            addon: Arc::clone(&result.addon),
            circumstances: result.circumstances,
            outcome,
            retry,
        };
        self.retries.wait(key, waiting, now);
    }

    fn take_object(&mut self, result: &ObjectResult, now: Instant) {
        match &result.tracked {
            Some(tracked) => self.memory.track(&result.id, tracked.clone()),
            None => self.memory.forget(&result.id),
        }
        let key = RetryKey::Object(result.id.clone());
        match result.retry {
            None => {}
            Some(_) if result.outcome == Outcome::default() => self.retries.get_through(&key),
            Some(retry) => {
                let waiting = Waiting {
                    addon: Arc::clone(&result.addon),
                    circumstances: result.circumstances(),
                    outcome: result.outcome.clone(),
                    retry,
                };
                self.retries.wait(key, waiting, now);
            }
        }
        let causes = result
            .change
            .as_ref()
            .map(|change| change.causes.as_slice());
        if let Some([Cause::Drift | Cause::Missing]) = causes {
            self.retries
                .fights
                .add_round(&result.id, &result.addon, now);
        }
    }

    fn take_validation(&mut self, validation: &Validation, now: Instant) {
        let addon = &validation.addon;
        let key = RetryKey::Change(Arc::clone(addon));
        match &validation.held {
            None => self.retries.get_through(&key),
            Some((held, retry)) => {
                let waiting = Waiting {
                    addon: Arc::clone(addon),
                    circumstances: change_circumstances(held.hash),
                    outcome: Outcome::pending(&held.message),
                    retry: *retry,
                };
                self.retries.wait(key, waiting, now);
            }
        }
        let held = validation.held.as_ref().map(|(held, _)| held);
        if self
            .memory
            .addon(addon)
            .and_then(|memory| memory.held_change.as_ref())
            != held
        {
            self.memory
                .update_addon(addon, |memory| memory.held_change = held.cloned());
        }
    }

    fn take_restart(&mut self, result: &RestartResult, now: Instant) {
        let key = RetryKey::Restart(result.workload.clone());
        match &result.progress {
            RestartProgress::Cancelled => self.memory.restarts.remove(&result.workload),
            _ => self
                .memory
                .restarts
                .insert(result.workload.clone(), Arc::new(result.restart.clone())),
        };
        let RestartProgress::Failed(failure) = &result.progress else {
            return self.retries.get_through(&key);
        };
        let waiting = Waiting {
            addon: Arc::clone(&result.restart.addon),
            circumstances: Digest::default(),
            outcome: failure.outcome.clone(),
            retry: failure.retry,
        };
        self.retries.wait(key, waiting, now);
    }
}

/// A change that is held back is tried again at once when what the addon declares is different.
pub(crate) fn change_circumstances(declared: Hash) -> Digest {
    circumstances(declared.short(), None)
}
