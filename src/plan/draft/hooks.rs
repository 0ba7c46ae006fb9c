//! Gives each unit the work on its addon's hooks, and holds back the objects that wait for them.

use std::collections::HashMap;
use std::sync::Arc;

use super::unit_draft::UnitDraft;
use super::work::{Busy, Draft, outcome_while_busy};
use crate::model::{Addon, HookPhase};
use crate::object::ObjectId;
use crate::plan::hooks::{HookWork, Next, Sequence, sequences};
use crate::plan::object::Subject;
use crate::plan::outcome::Outcome;
use crate::plan::request::ApplyMode;
use crate::plan::retries::RetryKey;
use crate::plan::stage::Stage;
use crate::plan::view::View;

pub(super) struct Hooks<'a> {
    pub(super) view: View<'a>,
    pub(super) busy: &'a Busy,
    pub(super) draft: &'a mut Draft,
}

/// What stands in the way of an addon's hooks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Obstacle {
    None,
    /// Its change is held back, so no run begins.
    HeldChange,
    /// Nothing of the addon may be written.
    Block,
}

impl Hooks<'_> {
    /// Returns the subjects that are blocked, each with the reason.
    pub(super) fn add_changes(
        &mut self,
        addon: &Addon,
        unit: &mut UnitDraft,
        subjects: &[Subject],
        obstacle: Obstacle,
    ) -> HashMap<ObjectId, Outcome> {
        let mut blocked = HashMap::new();
        for sequence in sequences(addon, self.view)
            .iter()
            .filter(|sequence| !sequence.is_removed)
        {
            let begins = sequence.next == Next::Begin;
            let work = match obstacle {
                Obstacle::Block => None,
                Obstacle::HeldChange if begins => None,
                _ => self.work(sequence),
            };
            if sequence.holds_objects() {
                let outcome =
                    Outcome::pending(format!("it waits for the {} hooks", sequence.run.pre));
                let waiting = subjects
                    .iter()
                    .filter(|subject| waits_for(subject, sequence));
                let waiting = waiting.map(|subject| (subject.id.clone(), outcome.clone()));
                let is_preview = self.view.request.mode == ApplyMode::Preview;
                match &work {
                    Some(work) if is_preview || work.precedes_writes() => {}
                    // No migration should run for a change that the server would then refuse.
                    Some(_) if begins && unit.is_atomic => unit.after_hooks.extend(waiting),
                    _ => blocked.extend(waiting),
                }
            }
            unit.hooks.extend(work);
        }
        blocked
    }

    /// `unclaimed` are the addons whose claim could not be published.
    pub(super) fn add_removals(&mut self, unclaimed: &[Arc<str>]) {
        let view = self.view;
        let targets = view.desired.targets(view.request);
        for addon in targets.filter(|addon| !unclaimed.contains(&addon.name)) {
            let sequences = sequences(addon, view);
            let removed = sequences.iter().filter(|sequence| sequence.is_removed);
            let work: Vec<HookWork> = removed.filter_map(|sequence| self.work(sequence)).collect();
            let units = &mut self.draft.units;
            if let Some(unit) = units.iter_mut().find(|unit| unit.addon == addon.name) {
                unit.hooks.extend(work);
            } else if !work.is_empty() {
                units.push(UnitDraft {
                    hooks: work,
                    ..UnitDraft::new(addon, view)
                });
            }
        }
    }

    /// `None` if there is nothing to do, or it is not the time.
    fn work(&mut self, sequence: &Sequence) -> Option<HookWork> {
        let view = self.view;
        let run = &sequence.run;
        let is_preview = view.request.mode == ApplyMode::Preview;
        let is_due = match sequence.next {
            Next::Begin | Next::Proceed => true,
            Next::Forget => !is_preview,
            Next::Nothing => is_preview && run.phase == HookPhase::Objects,
            Next::Unknown(_) | Next::AwaitPrune | Next::AwaitPruneAfter => false,
        };
        if !is_due {
            return None;
        }

        let id = sequence.id();
        let work = sequence.work(
            &view.desired.node.name,
            view.memory().revision_number(&run.addon),
        );
        let key = RetryKey::Object(id.clone());
        let waiting = view
            .state
            .retries
            .still_waits(&key, work.circumstances(), view.now);
        if let Some(outcome) = waiting.filter(|_| !view.request.is_immediate()) {
            self.draft.outcomes.insert(id, outcome.clone());
            return None;
        }
        let is_busy = self.busy.contains(&id);
        self.draft
            .outcomes
            .insert(id.clone(), outcome_while_busy(&id, view));
        (!is_busy && view.request.mode != ApplyMode::Inspect).then_some(work)
    }
}

/// A new Namespace or CRD goes ahead, since the hooks may need it and nothing runs in it yet.
fn waits_for(subject: &Subject, sequence: &Sequence) -> bool {
    let is_new_definition =
        Stage::of(&subject.id) == Stage::Definitions && subject.fingerprint.is_none();
    subject.is_change
        && !is_new_definition
        && subject.manifest.directive("chart") == sequence.run.chart.as_deref()
}
