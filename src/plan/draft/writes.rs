//! Sorts an addon's objects into those that need nothing, those that wait, and its unit's work.

use std::sync::Arc;

use super::admission::adds_admission_rule;
use super::change::{is_atomic, mark_recorded_failures, still_holds};
use super::hooks::{Hooks, Obstacle};
use super::subjects::{intent, is_in_sync, subject};
use super::unit_draft::UnitDraft;
use super::work::{Busy, Draft, outcome_while_busy};
use crate::model::{Addon, Tracked};
use crate::object::{Manifest, ObjectId};
use crate::plan::change_set::{ObjectResult, Validation, circumstances};
use crate::plan::jobs::PastRun;
use crate::plan::object::{BlockReason, Intent, Subject, catch_up, held_outcome};
use crate::plan::outcome::Outcome;
use crate::plan::request::{ApplyMode, Operation};
use crate::plan::restarts;
use crate::plan::retries::RetryKey;
use crate::plan::view::View;
use crate::report::ObjectState;

pub(super) struct Writes<'a> {
    pub(super) view: View<'a>,
    pub(super) busy: &'a Busy,
    pub(super) draft: &'a mut Draft,
}

impl Writes<'_> {
    /// `block` is what stands in the way of all the addon's objects.
    pub(super) fn add(&mut self, addon: &Addon, mut block: Option<BlockReason>) {
        let view = self.view;
        let mut unit = UnitDraft::new(addon, view);
        // A preview shows and checks what waits for a dependency.
        if view.request.mode == ApplyMode::Preview
            && !view.desired.node.is_frozen
            && let Some(dependency) =
                block.take_if(|block| matches!(block, BlockReason::Dependency(_)))
        {
            unit.waits = Some(dependency.outcome().message);
        }

        let mut subjects: Vec<Subject> = Vec::new();
        let mut slow_change = None;
        for (id, declared) in addon.owned() {
            if self.busy.contains(id) {
                let subject = subject(addon, id, declared, view);
                if subject.holds_back_its_change() {
                    slow_change = Some(id);
                }
                self.draft
                    .outcomes
                    .insert(id.clone(), outcome_while_busy(id, self.view));
            } else if !self.settle(addon, id, view.overrides.manifest(id, declared)) {
                subjects.push(subject(addon, id, declared, view));
            }
        }

        let stored = view
            .memory()
            .addon(&addon.name)
            .and_then(|memory| memory.held_change.as_ref());
        let stored = stored.filter(|held| held.hash == addon.rendered.hash);
        let held = stored.filter(|held| still_holds(addon, held, view));
        if held.is_none() {
            unit.refused_before = stored.map(|held| held.object.clone());
        }
        mark_recorded_failures(&mut subjects, addon, view);
        unit.is_atomic = is_atomic(addon, &subjects, view);
        let obstacle = if block.is_some() {
            Obstacle::Block
        } else if held.is_some() || slow_change.is_some() {
            Obstacle::HeldChange
        } else {
            Obstacle::None
        };
        let mut hooks = Hooks {
            view,
            busy: self.busy,
            draft: self.draft,
        };
        let mut awaiting_hooks = hooks.add_changes(addon, &mut unit, &subjects, obstacle);
        for mut subject in subjects {
            let hook_block = awaiting_hooks
                .remove(&subject.id)
                .map(BlockReason::ChangeHeld);
            let block = block
                .clone()
                .filter(|block| hook_block.is_none() || !block.allows_first_creation());
            subject.block = block.or(subject.block.take()).or_else(|| {
                let is_part_of_change = subject.is_change && unit.is_atomic;
                match (held, slow_change) {
                    (Some(held), _) if is_part_of_change => {
                        Some(BlockReason::ChangeHeld(held_outcome(held, &subject.id)))
                    }
                    (_, Some(slow)) if is_part_of_change => Some(BlockReason::ChangeHeld(
                        Outcome::pending(format!("it waits for {slow}")),
                    )),
                    _ if hook_block.is_some() => hook_block,
                    _ => self
                        .awaits_definition(&subject.id)
                        .then_some(BlockReason::Definition),
                }
            });
            self.add_subject(&mut unit, subject);
        }

        unit.retried = self.retried_later(addon, &unit);

        let is_validated_anew = unit
            .subjects
            .iter()
            .any(|subject| subject.is_change && subject.block.is_none());
        let has_stored = view
            .memory()
            .addon(&addon.name)
            .is_some_and(|memory| memory.held_change.is_some());
        if has_stored && held.is_none() && slow_change.is_none() && !is_validated_anew {
            self.draft.settled.validations.push(Validation {
                addon: Arc::clone(&addon.name),
                held: None,
            });
        } else if has_stored {
            self.draft.held_changes.insert(Arc::clone(&addon.name));
        }
        if block.is_none()
            && view.request.mode != ApplyMode::Inspect
            && !view.memory().restarts.is_empty()
        {
            self.draft.restarting.insert(Arc::clone(&addon.name));
            unit.restarts = restarts::owed(&addon.name, view);
            unit.restarts
                .retain(|(_, restart)| !self.busy.contains(&restart.configuration));
        }
        if unit.has_work() {
            self.draft.units.push(unit);
        }
    }

    /// Whether the object needs no request. If so, what is remembered of it is brought up to date.
    fn settle(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let view = self.view;
        let untracked = Tracked::default();
        let before = view.memory().tracked(id).unwrap_or(&untracked);
        let tracked = if let Some(past_run) = view.past_run(id, manifest.hash)
            && intent(addon, id, manifest, view) != Intent::RunAgain
        {
            self.draft
                .outcomes
                .insert(id.clone(), past_run_outcome(past_run));
            let sealed = addon.rendered.sealed.is_some();
            let tracked = Tracked {
                uid: before.uid.clone(),
                sealed,
                ..Tracked::in_sync(&addon.name, manifest)
            };
            (tracked != *before).then_some(tracked)
        } else if let Some(seen) = view.observed.live(id)
            && is_in_sync(addon, id, manifest, view)
        {
            catch_up(
                addon,
                manifest,
                view.overrides.amended.contains_key(id),
                before,
                seen,
            )
        } else {
            return false;
        };
        if tracked.is_some() {
            let result = ObjectResult {
                retry: None,
                ..ObjectResult::new(id, &addon.name, tracked)
            };
            self.draft.settled.objects.push(result);
        }
        true
    }

    fn add_subject(&mut self, unit: &mut UnitDraft, mut subject: Subject) {
        let view = self.view;
        let key = RetryKey::Object(subject.id.clone());
        let circumstances = circumstances(subject.request_digest(), subject.fingerprint);
        let is_asked_for =
            view.request.is_immediate() || view.request.operation != Operation::Apply;
        if !is_asked_for
            && let Some(outcome) = view
                .state
                .retries
                .still_waits(&key, circumstances, view.now)
        {
            self.draft.outcomes.insert(subject.id, outcome.clone());
            return;
        }

        if view.request.mode == ApplyMode::Inspect
            && subject
                .block
                .as_ref()
                .is_none_or(BlockReason::allows_first_creation)
        {
            let failure = subject
                .tracked
                .as_ref()
                .and_then(|tracked| tracked.failure_of(subject.manifest.hash));
            subject.block = Some(failure.map_or(BlockReason::NotAppliedYet, |why| {
                BlockReason::Fault(why.into())
            }));
        }
        if subject.block.is_none() && restarts::is_configuration(&subject.id) {
            unit.users
                .insert(subject.id.clone(), restarts::users(&subject.id, view));
        }
        self.draft.outcomes.insert(
            subject.id.clone(),
            outcome_while_busy(&subject.id, self.view),
        );
        unit.subjects.push(Arc::new(subject));
    }

    /// An object whose write has failed in passing, and that `unit` does not try again.
    fn retried_later(&self, addon: &Addon, unit: &UnitDraft) -> Option<ObjectId> {
        if !unit
            .subjects
            .iter()
            .any(|subject| adds_admission_rule(subject))
        {
            return None;
        }
        let is_retried_later = |id: &&ObjectId| {
            let may_pass = self.busy.contains(*id)
                || self
                    .draft
                    .outcomes
                    .get(*id)
                    .is_some_and(|outcome| outcome.may_pass);
            may_pass && unit.subjects.iter().all(|subject| subject.id != **id)
        };
        addon
            .owned()
            .map(|(id, _)| id)
            .find(is_retried_later)
            .cloned()
    }

    fn awaits_definition(&self, id: &ObjectId) -> bool {
        if self.busy.is_empty() {
            return false;
        }
        let namespace = ObjectId::new("", "Namespace", "", id.namespace());
        let is_missing =
            |id: &ObjectId| self.busy.contains(id) && self.view.observed.live(id).is_none();
        let is_unserved = self
            .view
            .observed
            .discovery
            .preferred(id.group_kind())
            .is_none();
        is_missing(&namespace) || (is_unserved && self.busy.iter().any(ObjectId::is_definition))
    }
}

fn past_run_outcome(past_run: PastRun<'_>) -> Outcome {
    let message = match past_run {
        PastRun::Succeeded => "it has succeeded, and does not run again",
        PastRun::Unseen => "it ran once, and has been deleted since",
        PastRun::Failed(_) | PastRun::RunAgain => "",
    };
    Outcome::new(ObjectState::Applied, message)
}
