//! What drafting makes: the units' work, and the outcome of all that needs none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::unit_draft::UnitDraft;
use crate::model::Memory;
use crate::object::ObjectId;
use crate::plan::change_set::ChangeSet;
use crate::plan::hook_result::HookProgress;
use crate::plan::outcome::Outcome;
use crate::plan::retries::RetryKey;
use crate::plan::view::View;
use crate::report::ObjectState;

/// The outcome of each object that is not simply applied.
pub(crate) type Outcomes = HashMap<ObjectId, Outcome>;
/// The objects that units of earlier passes are still working on.
pub(crate) type Busy = HashSet<ObjectId>;

#[derive(Debug, Default)]
pub(crate) struct Draft {
    pub(crate) units: Vec<UnitDraft>,
    /// What is settled without a request.
    pub(crate) settled: ChangeSet,
    /// Objects that stay as an earlier pass has left them, and those that the units are about to
    /// look at.
    pub(crate) outcomes: Outcomes,
    /// The addons whose held change still waits, or is tried again.
    pub(super) held_changes: HashSet<Arc<str>>,
    /// The addons that may restart workloads.
    pub(super) restarting: HashSet<Arc<str>>,
}

/// Puts the outcomes of `changes` in place of those that were known before.
pub(crate) fn update_outcomes(outcomes: &mut Outcomes, changes: &ChangeSet) {
    for result in &changes.hooks {
        match &result.progress {
            HookProgress::Failed(failure) => {
                outcomes.insert(result.id.clone(), failure.outcome.clone())
            }
            HookProgress::Advanced | HookProgress::Running => outcomes.remove(&result.id),
        };
    }
    for result in &changes.objects {
        if result.outcome == Outcome::default() {
            outcomes.remove(&result.id);
        } else {
            outcomes.insert(result.id.clone(), result.outcome.clone());
        }
    }
}

impl Draft {
    /// Whether the pass waits for `key`, or is about to try it.
    pub(crate) fn needs(&self, key: &RetryKey, memory: &Memory) -> bool {
        match key {
            RetryKey::Object(id) => self.outcomes.contains_key(id),
            RetryKey::Change(addon) => self.held_changes.contains(addon),
            RetryKey::Restart(workload) => memory
                .restarts
                .get(workload)
                .is_some_and(|restart| self.restarting.contains(&restart.addon)),
        }
    }
}

/// While a failed write is tried again, its failure stands.
pub(super) fn outcome_while_busy(id: &ObjectId, view: View<'_>) -> Outcome {
    let waiting = view.state.retries.get(&RetryKey::Object(id.clone()));
    match waiting.filter(|waiting| waiting.outcome.state == ObjectState::Failed) {
        Some(waiting) => waiting.outcome.clone(),
        None => Outcome::pending("it is being applied"),
    }
}
