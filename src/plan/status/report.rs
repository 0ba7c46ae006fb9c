//! What `plan` and `apply` print: the changes, why they are made, and what stands in their way.

use std::collections::{BTreeMap, BTreeSet};

use super::node::Assessment;
use crate::model::{Addon, Standing};
use crate::plan::causes::reason;
use crate::plan::change_set::{ChangeSet, RestartProgress};
use crate::plan::object::waiting_for;
use crate::plan::releases;
use crate::plan::request::{ApplyMode, Operation};
use crate::plan::view::View;
use crate::report::{
    Action, AddonStatus, Cause, Change, Move, Note, Plan, RanHook, Restarted, State,
};

/// How many of the objects of a held change are named.
const HELD_SHOWN: usize = 10;

/// The changes have no `diff` yet. That is made only for someone who will read it.
pub(crate) fn report(changes: ChangeSet, assessment: &Assessment, view: View<'_>) -> Plan {
    let mut plan = Plan {
        notes: changes.notes.clone(),
        remarks: changes.notes,
        failures: changes.failures,
        orphaned: assessment.status.orphaned.clone(),
        ..Plan::default()
    };
    for result in changes.objects {
        plan.changes.extend(result.change.map(|change| *change));
        if let Some(from) = result.moved_from {
            plan.moves.push(Move {
                object: (&result.id).into(),
                from,
                to: result.addon.to_string(),
            });
        }
    }
    for result in changes
        .restarts
        .iter()
        .filter(|result| matches!(result.progress, RestartProgress::Done(_)))
    {
        plan.restarts.push(Restarted {
            addon: result.restart.addon.to_string(),
            workload: (&result.workload).into(),
            configuration: (&result.restart.configuration).into(),
        });
    }
    for result in &changes.hooks {
        plan.notes.extend(result.notes());
        plan.remarks.extend(result.notes());
        plan.hooks
            .extend(result.ran.iter().map(|(event, id)| RanHook {
                addon: result.addon.to_string(),
                object: id.into(),
                event: event.to_string(),
            }));
    }
    plan.changes
        .sort_by(|a, b| (&a.addon, &a.object).cmp(&(&b.addon, &b.object)));
    plan.moves
        .sort_by(|a, b| (&a.to, &a.object).cmp(&(&b.to, &b.object)));
    plan.restarts.sort_by(|a, b| a.workload.cmp(&b.workload));
    plan.notes
        .sort_by(|a, b| (&a.addon, &a.message).cmp(&(&b.addon, &b.message)));
    plan.reasons = reasons(&plan, view);
    releases::add_to_plan(
        &mut plan,
        &assessment.status.releases,
        &view.inputs.releases,
    );

    for status in &assessment.status.addons {
        add_status(&mut plan, status, view);
    }
    for addon in view
        .desired
        .targets(view.request)
        .filter(|addon| is_left_to_peers(addon, view))
    {
        plan.notes.push(Note {
            addon: addon.name.to_string(),
            message: left_to_peers_note(addon, view),
        });
    }
    plan
}

/// Whether this node has dropped an addon that it has claimed, and that other nodes still have.
pub(crate) fn is_left_to_peers(addon: &Addon, view: View<'_>) -> bool {
    let node = &view.desired.node;
    let is_claimed = node
        .records
        .get(&addon.name)
        .is_some_and(|record| record.spec.claims.nodes.contains_key(&node.name));
    addon.is_dropped() && is_claimed && node.has_peers(&addon.name)
}

pub(crate) fn left_to_peers_note(addon: &Addon, view: View<'_>) -> String {
    let node = &view.desired.node;
    let record = node.records.get(&addon.name);
    let others = record
        .into_iter()
        .flat_map(|record| record.spec.claims.others(&node.name));
    let others: Vec<&str> = others.map(|(other, _)| other).collect();
    format!(
        "it is not pruned while {} still has it; run `manifestd forget NODE` for a node that is gone",
        others.join(", ")
    )
}

/// One sentence for each addon that has changes.
fn reasons(plan: &Plan, view: View<'_>) -> Vec<Note> {
    let mut causes: BTreeMap<&str, BTreeSet<Cause>> = BTreeMap::new();
    let mut with_rerun: BTreeSet<&str> = BTreeSet::new();
    for change in &plan.changes {
        let of_addon = causes.entry(&change.addon).or_default();
        if is_rerun(change) {
            with_rerun.insert(&change.addon);
        } else {
            of_addon.extend(&change.causes);
        }
    }
    let notes = causes.into_iter().filter_map(|(name, causes)| {
        let addon = view.desired.addons.get(name)?;
        let causes = Vec::from_iter(causes);
        let is_unexplained = causes == [Cause::Bundle] && addon.origin.upgrade().is_none();
        let mut message = match view.overrides.reasons.get(name) {
            Some(reason) if is_unexplained => reason.clone(),
            _ => reason(addon, &causes, view.settings),
        };
        if with_rerun.contains(name) {
            let separator = if message.is_empty() { "" } else { "; " };
            message = format!("{message}{separator}a Job runs again");
        }
        Some(Note {
            addon: name.into(),
            message,
        })
    });
    notes.collect()
}

/// Whether a Job is made anew because a person has reset or deleted it.
fn is_rerun(change: &Change) -> bool {
    change.object.kind == "Job"
        && change.action != Action::Update
        && change.causes.contains(&Cause::Reset)
}

/// Names the objects that are not written because another one holds their change back.
fn held_objects_note(status: &AddonStatus, view: View<'_>) -> Option<String> {
    let held = view.memory().addon(&status.name)?.held_change.as_ref()?;
    let waiting = waiting_for(&held.object);
    let names: Vec<String> = status
        .objects
        .iter()
        .filter(|object| object.message == waiting.message)
        .map(|object| object.object.to_string())
        .collect();
    let listed = match names.len() {
        0 => return None,
        1..=HELD_SHOWN => names.join(", "),
        all => format!(
            "{} and {} more",
            names[..HELD_SHOWN].join(", "),
            all - HELD_SHOWN
        ),
    };
    Some(format!("held back with {}: {listed}", held.object))
}

fn add_status(plan: &mut Plan, status: &AddonStatus, view: View<'_>) {
    let note = |message: &str| Note {
        addon: status.name.clone(),
        message: message.into(),
    };
    plan.warnings
        .extend(status.warnings.iter().map(|warning| note(warning)));
    let is_prune_of_all =
        view.request.operation == Operation::Prune && view.request.targets.is_all();
    // The warnings say what a removed addon's objects wait for.
    let is_removed = view
        .desired
        .addons
        .get(status.name.as_str())
        .is_some_and(|addon| matches!(addon.standing, Standing::Removed));
    let is_preview_of_rollback = matches!(view.request.operation, Operation::Rollback(_))
        && view.request.mode == ApplyMode::Preview;
    match status.state {
        State::Held if is_preview_of_rollback => plan
            .notes
            .push(note(&format!("with --yes, {}", status.message))),
        State::Failed => plan.failures.extend(status.message.lines().map(note)),
        State::Applied | State::Disabled => {}
        _ if is_prune_of_all || (is_removed && !status.warnings.is_empty()) => {}
        _ => plan.notes.push(note(&status.message)),
    }
    plan.notes
        .extend(held_objects_note(status, view).as_deref().map(note));
}
