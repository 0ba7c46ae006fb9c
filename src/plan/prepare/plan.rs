//! A plan: for each unit, the steps that bring it in sync. `plan` prints it, and `apply` carries it out.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::prepared::{PlannedWrite, Prepared};
use super::validation::{Hold, needs_dry_run};
use crate::model::Restart;
use crate::object::{Hash, ObjectId};
use crate::plan::change_set::{
    Answer, ChangeSet, ObjectResult, RestartProgress, RestartResult, Validation,
};
use crate::plan::draft::{SharedRecord, Surroundings, UnitDraft};
use crate::plan::hooks::{HookWork, Next};
use crate::plan::object::describe_change;
use crate::plan::outcome::Outcome;
use crate::plan::prune::{Deletion, Dropped};
use crate::plan::restarts::{Reaction, User, stale_users_notes};
use crate::plan::stage::Stage;
use crate::report::{Action, Note};

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) units: Vec<Unit>,
}

#[derive(Debug)]
pub(crate) struct Unit {
    pub(crate) addon: Arc<str>,
    /// In the order in which they are carried out.
    pub(crate) steps: Vec<Step>,
    /// What preparing has settled: the objects that need no write, and the verdict of the dry run.
    pub(crate) settled: ChangeSet,
    /// All objects of the unit's draft.
    pub(crate) objects: Vec<ObjectId>,
    /// Hash of all that the addon declares, if it changes as a whole and has had no dry run.
    pub(crate) sole_change: Option<Hash>,
    /// See the fields of these names in [`UnitDraft`].
    pub(crate) shared: Option<SharedRecord>,
    pub(crate) droppable: Vec<Dropped>,
    pub(crate) retried: Option<ObjectId>,
    pub(crate) surroundings: Arc<Surroundings>,
    waits: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Step {
    /// Stores the run of a change that has no pre hooks. Nothing is written unless that goes through.
    BeginRun(Box<HookWork>),
    /// Stores the restarts that the writes will call for, so that a kill cannot lose them.
    RememberRestarts(Vec<(ObjectId, Restart)>),
    Write(Stage, Vec<PlannedWrite>),
    Restart(Vec<(ObjectId, Restart)>),
    /// Waits until the CRDs that the unit has written are served.
    AwaitDefinitions(Vec<ObjectId>),
    /// Left out if a write has not gone through, since that may have been the object's successor.
    Delete(Stage, Vec<Deletion>),
    RunHooks(Box<HookWork>),
}

impl Step {
    pub(crate) fn stage(&self) -> Stage {
        match self {
            Self::BeginRun(_) | Self::RememberRestarts(_) => Stage::Definitions,
            Self::RunHooks(_) => Stage::Hooks,
            Self::Write(stage, _) | Self::Delete(stage, _) => *stage,
            Self::Restart(_) => Stage::Restarts,
            Self::AwaitDefinitions(_) => Stage::NewKinds,
        }
    }

    pub(crate) fn adds_admission_rule(&self) -> bool {
        match self {
            Self::Write(_, writes) => writes.iter().any(PlannedWrite::adds_admission_rule),
            _ => false,
        }
    }
}

/// `hold` is the verdict of the dry run. `deletions` are the draft's, each as its last look has left it.
pub(crate) fn unit(
    draft: UnitDraft,
    prepared: Vec<Prepared>,
    hold: Option<Hold>,
    deletions: Vec<Result<Deletion, Box<ObjectResult>>>,
) -> Unit {
    let mut settled = ChangeSet::default();
    let is_sole_change = draft.is_atomic && !needs_dry_run(&draft, &prepared);
    let mut steps = hook_steps(&draft, hold.is_some());
    let prepared = prepared
        .into_iter()
        .map(|object| after_hooks(&draft, object));
    let writes = writes_by_stage(prepared.collect(), &mut settled);
    let has_tried_its_change = draft
        .subjects
        .iter()
        .any(|subject| subject.is_change && subject.block.is_none());
    if has_tried_its_change {
        let held = hold.map(|hold| (hold.change, hold.retry));
        settled.validations.push(Validation {
            addon: Arc::clone(&draft.addon),
            held,
        });
    }

    let mut restarts = restarts(&draft, writes.values().flatten(), &mut settled.notes);
    if !restarts.is_empty() {
        steps.push(Step::RememberRestarts(restarts.clone()));
    }
    let is_new = |workload: &ObjectId| restarts.iter().any(|(other, _)| other == workload);
    let owed: Vec<(ObjectId, Restart)> = draft
        .restarts
        .iter()
        .filter(|(workload, _)| !is_new(workload))
        .cloned()
        .collect();
    let is_deferred = |(workload, _): &mut (ObjectId, Restart)| {
        let mut users = draft.users.values().flatten();
        users.any(|user| user.workload == *workload && user.reaction != Reaction::Restarts)
    };
    for (workload, restart) in restarts.extract_if(.., is_deferred) {
        settled.restarts.push(RestartResult {
            workload,
            restart,
            progress: RestartProgress::Deferred,
        });
    }
    restarts.extend(owed);
    if !restarts.is_empty() {
        steps.push(Step::Restart(restarts));
    }
    let written = writes
        .get(&Stage::Definitions)
        .into_iter()
        .flatten()
        .map(|planned| &planned.subject.id);
    let definitions: Vec<ObjectId> = written.filter(|id| id.is_definition()).cloned().collect();
    if !definitions.is_empty() {
        steps.push(Step::AwaitDefinitions(definitions));
    }
    steps.extend(
        writes
            .into_iter()
            .map(|(stage, writes)| Step::Write(stage, writes)),
    );

    // What is not written may be the successor of a dropped object.
    let is_troubled = settled
        .objects
        .iter()
        .any(|result| result.outcome.is_unapplied());
    let mut deletions_by_stage: BTreeMap<Stage, Vec<Deletion>> = BTreeMap::new();
    for deletion in deletions {
        match deletion {
            Ok(_) if is_troubled => {}
            Ok(deletion) => deletions_by_stage
                .entry(Stage::of_pruning(&deletion.dropped.leftover.id))
                .or_default()
                .push(deletion),
            Err(result) => settled.objects.push(*result),
        }
    }
    steps.extend(
        deletions_by_stage
            .into_iter()
            .map(|(stage, deletions)| Step::Delete(stage, deletions)),
    );
    steps.sort_by_key(Step::stage);

    Unit {
        objects: draft.objects().cloned().collect(),
        addon: draft.addon,
        steps,
        settled,
        shared: draft.shared,
        droppable: draft.droppable,
        retried: draft.retried,
        sole_change: is_sole_change.then_some(draft.declared),
        surroundings: draft.surroundings,
        waits: draft.waits,
    }
}

/// A change that is held back runs no hook.
fn hook_steps(draft: &UnitDraft, is_held: bool) -> Vec<Step> {
    let hooks = draft.hooks.iter();
    let going_ahead = hooks.filter(|work| !is_held || work.next != Next::Begin);
    let steps = going_ahead.cloned().map(Box::new).map(|work| {
        if work.precedes_writes() {
            Step::BeginRun(work)
        } else {
            Step::RunHooks(work)
        }
    });
    steps.collect()
}

/// Leaves a write to a later pass, if it must follow the hooks that this unit starts.
fn after_hooks(draft: &UnitDraft, object: Prepared) -> Prepared {
    if let Some(planned) = object.write()
        && planned.subject.block.is_none()
        && let Some(outcome) = draft.after_hooks.get(&planned.subject.id)
    {
        return Prepared::held(&planned.subject, outcome.clone());
    }
    object
}

/// The writes that go ahead. The results of all other objects are added to `settled`.
fn writes_by_stage(
    prepared: Vec<Prepared>,
    settled: &mut ChangeSet,
) -> BTreeMap<Stage, Vec<PlannedWrite>> {
    let mut writes: BTreeMap<Stage, Vec<PlannedWrite>> = BTreeMap::new();
    for prepared in prepared {
        let mut planned = match prepared {
            Prepared::Settled(result) => {
                settled.objects.push(*result);
                continue;
            }
            Prepared::Write(planned) => planned,
        };
        let subject = &planned.subject;
        if !planned.is_curable
            && let Some(failure) = planned.failure.take()
        {
            let mut result = planned.result();
            result.take_failure_of(subject.manifest.hash, *failure);
            settled.objects.push(result);
        } else {
            let stage = if subject.definition.is_some() {
                Stage::NewKinds
            } else {
                Stage::of(&subject.id)
            };
            writes.entry(stage).or_default().push(planned);
        }
    }
    writes
}

/// The restarts that the writes call for. Of the users that do not restart, `notes` tells.
fn restarts<'a>(
    draft: &UnitDraft,
    writes: impl Iterator<Item = &'a PlannedWrite>,
    notes: &mut Vec<Note>,
) -> Vec<(ObjectId, Restart)> {
    let mut restarts: BTreeMap<ObjectId, Restart> = BTreeMap::new();
    let writes: Vec<&PlannedWrite> = writes.collect();
    let rolls_anyway = |user: &User| {
        let own = writes
            .iter()
            .find(|planned| planned.subject.id == user.workload);
        own.and_then(|planned| planned.write.as_ref())
            .is_some_and(|write| write.changes_field(&["spec.template"]))
    };
    for planned in &writes {
        let configuration = &planned.subject.id;
        let (Some(write), Some(users)) = (&planned.write, draft.users.get(configuration)) else {
            continue;
        };
        let mut outdated: Vec<&User> = users
            .iter()
            .filter(|user| user.is_outdated_by(&planned.subject, write))
            .collect();
        for user in outdated.iter().filter(|user| user.reaction.adds_restart()) {
            let restart = Restart {
                addon: Arc::clone(&draft.addon),
                configuration: configuration.clone(),
                unchanged: planned.subject.fingerprint.unwrap_or_default(),
                template: user.template,
            };
            restarts.entry(user.workload.clone()).or_insert(restart);
        }
        outdated.retain(|user| !rolls_anyway(user));
        for message in stale_users_notes(configuration, &outdated) {
            notes.push(Note {
                addon: draft.addon.to_string(),
                message,
            });
        }
    }
    restarts.into_iter().collect()
}

impl Plan {
    /// What carrying the plan out would do.
    pub(crate) fn preview(self) -> ChangeSet {
        let mut changes = ChangeSet::default();
        for unit in self.units {
            changes.extend(unit.preview());
        }
        // A workload whose pod template changes anyway is not restarted as well.
        let rolling = changes.objects.iter().filter(|result| {
            let mut fields = result.change.iter().flat_map(|change| &change.fields);
            fields.any(|field| field.path.starts_with("spec.template"))
        });
        let mut rolling: Vec<ObjectId> = rolling.map(|result| result.id.clone()).collect();
        changes.restarts.retain(|result| {
            let is_needed = !rolling.contains(&result.workload);
            rolling.push(result.workload.clone());
            is_needed
        });
        changes
    }
}

impl Unit {
    fn preview(self) -> ChangeSet {
        let mut changes = self.settled;
        for step in self.steps {
            match step {
                Step::Write(_, writes) => {
                    changes.objects.extend(
                        writes
                            .into_iter()
                            .map(|planned| previewed(planned, self.waits.as_deref())),
                    );
                }
                Step::Restart(restarts) => {
                    let progress = || RestartProgress::Done(None);
                    let results = restarts
                        .into_iter()
                        .map(|(workload, restart)| RestartResult {
                            workload,
                            restart,
                            progress: progress(),
                        });
                    changes.restarts.extend(results);
                }
                Step::Delete(_, deletions) => {
                    for deletion in deletions {
                        let mut result = deletion.result(Answer::Absent);
                        if let Some(change) = &mut result.change {
                            change.waits = change.waits.take().or(self.waits.clone());
                        }
                        changes.objects.push(result);
                        changes.notes.extend(deletion.note().map(|message| Note {
                            addon: self.addon.to_string(),
                            message,
                        }));
                    }
                }
                Step::BeginRun(work) | Step::RunHooks(work) => changes.hooks.push(work.preview()),
                Step::RememberRestarts(_) | Step::AwaitDefinitions(_) => {}
            }
        }
        changes
    }
}

fn previewed(planned: PlannedWrite, waits: Option<&str>) -> ObjectResult {
    let mut result = planned.result();
    let subject = planned.subject;
    match planned.write {
        Some(write) => result.take_write(*write),
        None => {
            let action = if subject.fingerprint.is_some() {
                Action::Update
            } else {
                Action::Create
            };
            let change =
                describe_change(&subject.addon, &subject.id, action, subject.causes.clone());
            result.change = Some(Box::new(change));
        }
    }
    if let Some(reason) = waits {
        result.outcome = Outcome::pending(reason);
        if let Some(change) = &mut result.change {
            change.waits = Some(reason.into());
        }
    }
    result
}
