//! The status of one addon.

use super::hooks::with_hooks;
use super::marker::is_held_back;
use super::objects::{declared_objects, is_ours, object_status};
use crate::model::{Addon, Awaited, Standing};
use crate::plan::draft::Outcomes;
use crate::plan::hooks::Sequence;
use crate::plan::outcome::Outcome;
use crate::plan::prune::{Fate, Leftover};
use crate::plan::restarts;
use crate::plan::view::View;
use crate::report::{AddonStatus, Health, ObjectState, ObjectStatus, State};

/// How many messages of one kind an addon's status lists.
const SHOWN: usize = 10;

/// `leftovers` are the objects that it has dropped and that are still to go.
pub(super) fn addon_status(
    addon: &Addon,
    leftovers: &[Leftover],
    sequences: &[Sequence],
    view: View<'_>,
    outcomes: &Outcomes,
) -> AddonStatus {
    let mut warnings = addon.rendered.warnings.clone();
    let mut objects = declared_objects(addon, view, outcomes, &mut warnings);
    warnings.extend(view.overrides.warnings.get(&addon.name).cloned());
    warnings.extend(
        leftovers
            .iter()
            .filter_map(|leftover| waiting_reason(leftover, outcomes))
            .take(SHOWN),
    );

    let failed_deletions: Vec<String> = leftovers
        .iter()
        .filter_map(|leftover| outcomes.get(&leftover.id))
        .filter(|outcome| outcome.state == ObjectState::Failed)
        .map(|outcome| outcome.message.clone())
        .collect();
    let (state, message) = if failed_deletions.is_empty() {
        with_hooks(state(addon, &objects, view), sequences, view, outcomes)
    } else {
        (State::Failed, summary(failed_deletions))
    };
    let (health, trouble) = health(addon, &objects, view);
    objects.extend(leftovers.iter().filter_map(terminating_object));
    AddonStatus {
        name: addon.name.to_string(),
        source: addon.origin.source(),
        version: addon.version(),
        revision: view.memory().revision_number(&addon.name),
        state,
        health,
        message: if message.is_empty() { trouble } else { message },
        warnings,
        objects,
        held_back: is_held_back(addon, view),
    }
}

fn waiting_reason(leftover: &Leftover, outcomes: &Outcomes) -> Option<String> {
    let id = &leftover.id;
    let reason = match &leftover.fate {
        Fate::Terminating(awaited) => {
            return Some(format!("{id} is terminating, and waits for {awaited}"));
        }
        Fate::Wait(reason)
        | Fate::InUse(reason)
        | Fate::After(reason)
        | Fate::AwaitsRelease(reason) => reason,
        Fate::AddonUnapplied => "the rest of the addon is not applied yet",
        Fate::NoOrphan => "it is not an orphan; `manifestd apply` prunes it",
        Fate::Delete => {
            &outcomes
                .get(id)
                .filter(|outcome| outcome.state == ObjectState::Held)?
                .message
        }
        Fate::Forget
        | Fate::Hook
        | Fate::LeftToPeers
        | Fate::NotDue
        | Fate::NotCovered
        | Fate::Orphan(_) => {
            return None;
        }
    };
    Some(format!("{id} is not pruned yet: {reason}"))
}

fn terminating_object(leftover: &Leftover) -> Option<ObjectStatus> {
    let Fate::Terminating(awaited) = &leftover.fate else {
        return None;
    };
    let id = &leftover.id;
    let outcome = Outcome::new(
        ObjectState::Terminating,
        format!("{id} is terminating, and waits for {awaited}"),
    );
    Some(object_status(
        id,
        &leftover.tracked.api_version,
        outcome,
        None,
    ))
}

fn state(addon: &Addon, objects: &[ObjectStatus], view: View<'_>) -> (State, String) {
    let is_customised = addon
        .origin
        .bundle()
        .is_some_and(|bundle| bundle.has_drop_ins || bundle.has_settings);
    match &addon.standing {
        Standing::Active => active_state(addon, objects, view),
        Standing::Unknown(unknown) if unknown.awaited == Awaited::Helm => {
            (State::Pending, "Helm has not rendered its chart yet".into())
        }
        Standing::Unknown(unknown) if unknown.problems.is_empty() => {
            (State::Pending, "it is being written".into())
        }
        Standing::Unknown(unknown) => (
            State::Failed,
            summary(unknown.problems.iter().map(ToString::to_string).collect()),
        ),
        Standing::Skipped(reason) => (State::Skipped, reason.clone()),
        Standing::Superseded(reason) => (State::Superseded, reason.clone()),
        Standing::Foreign(reason) if is_customised => {
            let message = format!(
                "its drop-ins or settings cannot take effect, because {reason}; after that, \
                 `manifestd reset {}` applies them over the existing values",
                addon.name
            );
            (State::Failed, message)
        }
        Standing::Foreign(reason) => (State::Foreign, reason.clone()),
        Standing::Frozen(reason) => (State::Held, reason.clone()),
        Standing::Disabled(reason) | Standing::Retired(reason) => (State::Disabled, reason.clone()),
        Standing::Removed => (
            State::Pending,
            "its file was removed, and its objects wait to be pruned".into(),
        ),
    }
}

fn active_state(addon: &Addon, objects: &[ObjectStatus], view: View<'_>) -> (State, String) {
    let among = |states: &[ObjectState]| -> Vec<&ObjectStatus> {
        objects
            .iter()
            .filter(|object| states.contains(&object.state))
            .collect()
    };
    let failed = among(&[ObjectState::Failed]);
    if !failed.is_empty() {
        return (
            State::Failed,
            summary(failed.iter().map(|object| object.message.clone()).collect()),
        );
    }
    let mut pending = among(&[
        ObjectState::Pending,
        ObjectState::Terminating,
        ObjectState::Deleted,
    ]);
    if let Some(held) = view
        .memory()
        .addon(&addon.name)
        .and_then(|memory| memory.held_change.as_ref())
    {
        // The object that the others wait for is the one to name.
        pending.sort_by_key(|object| object.object != (&held.object).into());
    }
    if !pending.is_empty() {
        return (State::Pending, first_of(&pending));
    }
    let foreign = among(&[ObjectState::Foreign, ObjectState::Replaced]);
    let has_another_deployer = foreign
        .iter()
        .any(|object| object.state == ObjectState::Foreign);
    if has_another_deployer || (!foreign.is_empty() && foreign.len() == objects.len()) {
        return (State::Foreign, first_of(&foreign));
    }
    match &addon.held {
        Some(reason) => (State::Held, reason.clone()),
        None => (State::Applied, String::new()),
    }
}

fn health(addon: &Addon, objects: &[ObjectStatus], view: View<'_>) -> (Health, String) {
    let overrides = view.overrides;
    if let Some(reason) = overrides
        .unfit
        .get(&addon.name)
        .or(overrides.unhealthy.get(&addon.name))
    {
        return (Health::Unhealthy, reason.clone());
    }
    let mut unready: Vec<&ObjectStatus> = objects
        .iter()
        .filter(|object| object.health == Health::Unhealthy)
        .collect();
    unready.sort_by_key(|object| object.cause.is_none());
    if !unready.is_empty() {
        return (Health::Unhealthy, first_of(&unready));
    }
    if let Some(reason) = restarts::unfinished(&addon.name, view) {
        return (Health::Unhealthy, reason);
    }
    let is_unknown = |object: &ObjectStatus| {
        object.health == Health::Unknown && (is_ours(object.state) || !addon.is_active())
    };
    if objects.iter().any(is_unknown) || (objects.is_empty() && !addon.is_active()) {
        return (Health::Unknown, String::new());
    }
    (Health::Healthy, String::new())
}

fn first_of(objects: &[&ObjectStatus]) -> String {
    match objects {
        [] => String::new(),
        [only] => format!("{}: {}", only.object, only.message),
        [first, rest @ ..] => format!(
            "{}: {} (and {} more)",
            first.object,
            first.message,
            rest.len()
        ),
    }
}

/// A line each, for the first few.
fn summary(mut messages: Vec<String>) -> String {
    messages.dedup();
    if messages.len() > SHOWN {
        let more = messages.split_off(SHOWN).len();
        messages.push(format!("and {more} more"));
    }
    messages.join("\n")
}
