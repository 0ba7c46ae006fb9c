//! Sorts the objects of a pass into those that need nothing, those that wait, and the units' work.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::subjects::{intent, is_in_sync, subject};
use super::unit_draft::{SharedRecord, Surroundings, UnitDraft};
use crate::model::{Addon, HeldChange, Memory, Serving, Tracked};
use crate::object::{Digest, Manifest, ObjectId};
use crate::plan::change_set::{ChangeSet, ObjectResult, Validation, circumstances};
use crate::plan::dependencies::blocked_by_dependencies;
use crate::plan::jobs::PastRun;
use crate::plan::object::{BlockReason, Intent, Subject, catch_up, held_outcome};
use crate::plan::outcome::Outcome;
use crate::plan::prune::{self, CensusRequest, Dropped, Fate, Leftover};
use crate::plan::request::{ApplyMode, Operation};
use crate::plan::restarts;
use crate::plan::retries::RetryKey;
use crate::plan::stage::Stage;
use crate::plan::state::change_circumstances;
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
    held_changes: HashSet<Arc<str>>,
    /// The addons that may restart workloads.
    restarting: HashSet<Arc<str>>,
}

/// Puts the outcomes of `changes` in place of those that were known before.
pub(crate) fn update_outcomes(outcomes: &mut Outcomes, changes: &ChangeSet) {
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

/// `unclaimed` are the addons whose claim could not be published.
pub(crate) fn draft(view: View<'_>, busy: &Busy, unclaimed: &[Arc<str>]) -> Draft {
    let mut drafter = Drafter {
        view,
        busy,
        draft: Draft::default(),
        units: BTreeMap::new(),
    };
    if view.request.operation != Operation::Prune {
        let dependencies = blocked_by_dependencies(view);
        for addon in view
            .desired
            .targets(view.request)
            .filter(|addon| addon.is_active())
        {
            let block = addon_block(addon, view, dependencies.get(&addon.name), unclaimed);
            drafter.add_writes(addon, block);
        }
    }
    drafter.add_deletions(unclaimed);
    drafter.finish()
}

/// What stands in the way of all objects of an addon.
fn addon_block(
    addon: &Addon,
    view: View<'_>,
    dependency: Option<&BlockReason>,
    unclaimed: &[Arc<str>],
) -> Option<BlockReason> {
    if let Some(reason) = dependency {
        Some(reason.clone())
    } else if unclaimed.contains(&addon.name) {
        Some(BlockReason::ClaimNotPublished)
    } else if let Some(outcome) = view.overrides.blocked.get(&addon.name) {
        Some(BlockReason::Override(outcome.clone()))
    } else if view.desired.node.is_frozen {
        // A bundled addon may have had a marker in the directory.
        Some(BlockReason::FailedMount {
            allows_first_creation: addon.origin.is_file(),
        })
    } else {
        None
    }
}

struct Drafter<'a> {
    view: View<'a>,
    busy: &'a Busy,
    draft: Draft,
    units: BTreeMap<Arc<str>, UnitDraft>,
}

impl<'a> Drafter<'a> {
    fn add_writes(&mut self, addon: &'a Addon, mut block: Option<BlockReason>) {
        let view = self.view;
        let mut unit = new_unit(addon, view);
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
                    .insert(id.clone(), self.outcome_while_busy(id));
            } else if !self.settle(addon, id, view.overrides.manifest(id, declared)) {
                subjects.push(subject(addon, id, declared, view));
            }
        }

        let stored = view
            .memory()
            .addon(&addon.name)
            .and_then(|memory| memory.held_change.as_ref());
        let stored = stored.filter(|held| held.hash == addon.rendered.hash);
        let held = stored.filter(|held| self.still_holds(addon, held));
        if held.is_none() {
            unit.refused_before = stored.map(|held| held.object.clone());
        }
        mark_recorded_failures(&mut subjects, addon, view);
        unit.is_atomic = is_atomic(addon, &subjects, view);
        for mut subject in subjects {
            subject.block = block.clone().or(subject.block.take()).or_else(|| {
                let is_part_of_change = subject.is_change && unit.is_atomic;
                match (held, slow_change) {
                    (Some(held), _) if is_part_of_change => {
                        Some(BlockReason::ChangeHeld(held_outcome(held, &subject.id)))
                    }
                    (_, Some(slow)) if is_part_of_change => Some(BlockReason::ChangeHeld(
                        Outcome::pending(format!("it waits for {slow}")),
                    )),
                    _ => self
                        .awaits_definition(&subject.id)
                        .then_some(BlockReason::Definition),
                }
            });
            self.add_subject(&mut unit, subject);
        }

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
            self.units.insert(Arc::clone(&addon.name), unit);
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
        self.draft
            .outcomes
            .insert(subject.id.clone(), self.outcome_while_busy(&subject.id));
        unit.subjects.push(Arc::new(subject));
    }

    /// Whether a change that did not pass its dry run is not to be tried again yet.
    fn still_holds(&self, addon: &Addon, held: &HeldChange) -> bool {
        let view = self.view;
        let retries = &view.state.retries;
        let key = RetryKey::Change(Arc::clone(&addon.name));
        if view.request.mode == ApplyMode::Inspect {
            return true;
        }
        // A person may have mended or deleted the object that was refused.
        let known = view
            .memory()
            .tracked(&held.object)
            .filter(|tracked| tracked.uid.is_some());
        let was_touched = known.is_some_and(|tracked| {
            view.observed
                .live(&held.object)
                .map(|seen| seen.fingerprint)
                != held.fingerprint
                && !tracked.pruned
        });
        !view.request.is_immediate()
            && !was_touched
            && retries
                .still_waits(&key, change_circumstances(held.hash), view.now)
                .is_some()
    }

    /// While a failed write is tried again, its failure stands.
    fn outcome_while_busy(&self, id: &ObjectId) -> Outcome {
        let waiting = self.view.state.retries.get(&RetryKey::Object(id.clone()));
        match waiting.filter(|waiting| waiting.outcome.state == ObjectState::Failed) {
            Some(waiting) => waiting.outcome.clone(),
            None => Outcome::pending("it is being applied"),
        }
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

    fn add_deletions(&mut self, unclaimed: &[Arc<str>]) {
        let view = self.view;
        // What the units are about to write does not count: they delete only after it has gone through.
        let attempted: HashSet<&ObjectId> = self
            .units
            .values()
            .flat_map(|unit| &unit.subjects)
            .filter(|subject| subject.block.is_none())
            .map(|subject| &subject.id)
            .collect();
        let unapplied = self
            .draft
            .outcomes
            .iter()
            .filter(|(id, outcome)| outcome.is_unapplied() && !attempted.contains(id));
        let troubled: HashSet<&str> = unapplied
            .filter_map(|(id, _)| view.desired.owners.get(id))
            .map(|addon| &**addon)
            .collect();

        for leftover in prune::leftovers(view, |addon| troubled.contains(addon)) {
            let is_free = !self.busy.contains(&leftover.id) && !unclaimed.contains(&leftover.addon);
            if let Some(addon) = view.desired.addons.get(&leftover.addon)
                && is_free
            {
                self.add_leftover(addon, leftover);
            }
        }
    }

    fn add_leftover(&mut self, addon: &Addon, leftover: Leftover) {
        let view = self.view;
        let is_released =
            leftover.fate == Fate::LeftToPeers && prune::may_release_claim(&addon.name, view);
        if is_released || leftover.fate == Fate::Forget {
            self.draft
                .settled
                .objects
                .push(ObjectResult::new(&leftover.id, &addon.name, None));
            return;
        }
        if leftover.seen.is_none() || view.request.mode == ApplyMode::Inspect {
            return;
        }

        let key = RetryKey::Object(leftover.id.clone());
        let circumstances = circumstances(
            Digest::default(),
            leftover.seen.as_ref().map(|seen| seen.fingerprint),
        );
        let is_due = match leftover.fate {
            Fate::Delete | Fate::NoOrphan => true,
            Fate::After(_) => view.request.mode == ApplyMode::Preview,
            _ => false,
        };
        let may_make_way = matches!(
            leftover.fate,
            Fate::Delete | Fate::NotDue | Fate::AddonUnapplied | Fate::After(_)
        );
        let dropped = Dropped {
            leftover,
            revision: view.memory().revision_number(&addon.name),
        };
        if let Some(unit) = self.units.get_mut(&addon.name)
            && may_make_way
            && !unit.subjects.is_empty()
        {
            unit.droppable.push(dropped.clone());
        }
        if !is_due {
            return;
        }
        let id = dropped.leftover.id.clone();
        match view
            .state
            .retries
            .still_waits(&key, circumstances, view.now)
        {
            Some(outcome) if !view.request.is_immediate() => {
                self.draft.outcomes.insert(id, outcome.clone());
            }
            _ => {
                self.draft
                    .outcomes
                    .insert(id.clone(), self.outcome_while_busy(&id));
                let unit = self
                    .units
                    .entry(Arc::clone(&addon.name))
                    .or_insert_with(|| new_unit(addon, view));
                unit.deletions.push(dropped);
            }
        }
    }

    /// Lets the units know of each other.
    fn finish(self) -> Draft {
        let view = self.view;
        let mut units: Vec<UnitDraft> = self.units.into_values().collect();
        let subjects = units.iter().flat_map(|unit| &unit.subjects);
        let written = subjects
            .filter(|subject| subject.block.is_none() && (subject.is_change || subject.is_absent));
        let mut touched: Vec<ObjectId> = written.map(|subject| subject.id.clone()).collect();
        let definitions: HashSet<ObjectId> = touched
            .iter()
            .filter(|id| id.is_definition())
            .cloned()
            .collect();

        let dropped = units
            .iter()
            .flat_map(|unit| unit.deletions.iter().chain(&unit.droppable));
        let uids: HashMap<ObjectId, Box<str>> = dropped
            .filter_map(|dropped| {
                Some((
                    dropped.leftover.id.clone(),
                    dropped.leftover.seen.as_ref()?.uid.clone(),
                ))
            })
            .collect();
        touched.extend(uids.keys().cloned());
        let census = if uids.is_empty() {
            CensusRequest::default()
        } else {
            CensusRequest::new(uids, view.memory().objects.keys())
        };

        let surroundings = Arc::new(Surroundings { touched, census });
        for unit in &mut units {
            unit.surroundings = Arc::clone(&surroundings);
            if unit.is_atomic || view.request.mode == ApplyMode::Preview {
                describe_admission(unit, view);
            }
            for subject in &mut unit.subjects {
                if let Some(definition) = awaited_definition(subject, &definitions, view) {
                    Arc::make_mut(subject).definition = Some(definition);
                }
            }
        }
        Draft {
            units,
            ..self.draft
        }
    }
}

fn new_unit(addon: &Addon, view: View<'_>) -> UnitDraft {
    let node = &view.desired.node;
    let record = node
        .records
        .get(&addon.name)
        .filter(|record| record.is_shared(&node.name));
    UnitDraft {
        addon: Arc::clone(&addon.name),
        declared: addon.rendered.hash,
        shared: record.map(|record| SharedRecord {
            id: record.id(),
            claims: record.spec.claims.clone(),
        }),
        ..UnitDraft::default()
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

/// Whether there is a revision in force that a half-written change would break.
fn is_atomic(addon: &Addon, subjects: &[Subject], view: View<'_>) -> bool {
    let mut revisions = view
        .memory()
        .addon(&addon.name)
        .into_iter()
        .flat_map(|memory| &memory.revisions);
    let has_other_content = |subject: &Subject| {
        subject.is_change
            && view
                .observed
                .live(&subject.id)
                .is_some_and(|seen| seen.hash.is_some())
    };
    (!addon.is_new && revisions.any(|head| head.hash != addon.rendered.hash))
        || subjects.iter().any(has_other_content)
}

/// The record knows which objects have failed on another node, or before the store was lost.
fn mark_recorded_failures(subjects: &mut [Subject], addon: &Addon, view: View<'_>) {
    let inventory = view
        .desired
        .node
        .records
        .get(&addon.name)
        .into_iter()
        .flat_map(|record| &record.status.inventory);
    let failed: HashSet<&ObjectId> = inventory
        .filter(|entry| entry.failed)
        .map(|entry| &entry.id)
        .collect();
    for subject in subjects {
        subject.failed_before |= failed.contains(&subject.id);
    }
}

fn describe_admission(unit: &mut UnitDraft, view: View<'_>) {
    let declared = view
        .desired
        .addons
        .get(&unit.addon)
        .into_iter()
        .flat_map(|addon| &addon.slots);
    for id in declared.map(|slot| &slot.id) {
        if id.group_kind() == "/Service" || Stage::of(id) == Stage::Interceptors {
            unit.admission_parts.push(id.clone());
        }
        unit.may_install_definitions |= matches!(id.kind(), "ClusterRoleBinding" | "HelmChart");
    }
}

/// The declared CRD that must be written, or be served, before the subject can be.
fn awaited_definition(
    subject: &Subject,
    written: &HashSet<ObjectId>,
    view: View<'_>,
) -> Option<ObjectId> {
    let discovery = &view.observed.discovery;
    let group_kind = subject.id.group_kind();
    if let Serving::Served(_) = discovery.serving(&subject.id, Some(&subject.manifest.api_version))
    {
        return discovery
            .definition_of(group_kind)
            .filter(|definition| written.contains(definition));
    }
    let definition = &view.desired.defined_kinds.get(group_kind)?.definition;
    let is_on_its_way = written.contains(definition) || view.request.mode != ApplyMode::Write;
    is_on_its_way.then(|| definition.clone())
}
