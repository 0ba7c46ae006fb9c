//! All that the planner knows besides the inputs and the cluster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::change_set::{
    ChangeSet, ObjectResult, RestartProgress, RestartResult, Validation, circumstances,
};
use super::outcome::Outcome;
use super::resolve::LastClaims;
use super::retries::{Retries, RetryKey, Waiting};
use super::timers::Timers;
use crate::model::{LoggedEdit, Memory, Rendered};
use crate::object::{Digest, Hash};
use crate::report::{Cause, EditChange, EditEvent, EditSummary};

/// How many appearances and ends of live edits an addon's history keeps.
const EDIT_EVENTS_KEPT: usize = 100;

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
        let mut edit_events = Vec::new();
        for result in &changes.objects {
            let events = self.edit_events(result, timestamp);
            self.log_edits(&result.addon, &events);
            edit_events.extend(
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
        edit_events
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
            self.retries.fight(&result.id, &result.addon, now);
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

    fn edit_events(&self, result: &ObjectResult, timestamp: &str) -> Vec<EditEvent> {
        let (Some(before), Some(after)) = (self.memory.tracked(&result.id), &result.tracked) else {
            return Vec::new();
        };
        let has = |edits: &[EditSummary], edit: &EditSummary| {
            edits.iter().any(|other| other.path == edit.path)
        };
        let event = |event: EditChange, edit: EditSummary| EditEvent {
            event,
            object: (&result.id).into(),
            edit: EditSummary {
                time: edit.time.or_else(|| Some(timestamp.into())),
                ..edit
            },
        };

        let appeared = after.edits.iter().filter(|edit| !has(&before.edits, edit));
        let mut events: Vec<EditEvent> = appeared
            .map(|edit| event(EditChange::Appeared, edit.clone()))
            .collect();
        for edit in before.edits.iter().filter(|edit| !has(&after.edits, edit)) {
            let by_someone = result
                .inspection
                .ended
                .iter()
                .find(|ended| ended.path == edit.path);
            let manager = if result.change.is_some() {
                crate::object::MANAGER
            } else {
                ""
            };
            let otherwise = EditSummary {
                path: edit.path.clone(),
                manager: manager.into(),
                time: None,
            };
            events.push(event(
                EditChange::Ended,
                by_someone.cloned().unwrap_or(otherwise),
            ));
        }
        events
    }

    fn log_edits(&mut self, addon: &Arc<str>, events: &[EditEvent]) {
        if events.is_empty() {
            return;
        }
        let revision = self.memory.revision_number(addon);
        self.memory.update_addon(addon, |memory| {
            let log = &mut memory.edit_log;
            log.extend(events.iter().map(|event| LoggedEdit {
                revision,
                event: event.clone(),
            }));
            log.drain(..log.len().saturating_sub(EDIT_EVENTS_KEPT));
        });
    }
}

/// A change that is held back is tried again at once when what the addon declares is different.
pub(crate) fn change_circumstances(declared: Hash) -> Digest {
    circumstances(declared.short(), None)
}
