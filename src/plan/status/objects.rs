//! The status of an addon's objects, and the warnings about them.

use super::masks;
use crate::health::Readiness;
use crate::model::{Addon, Slot, Standing};
use crate::object::{Manifest, ObjectId};
use crate::plan::draft::Outcomes;
use crate::plan::jobs::PastRun;
use crate::plan::object::held_outcome;
use crate::plan::outcome::Outcome;
use crate::plan::request::Operation;
use crate::plan::view::View;
use crate::report::{Health, ObjectState, ObjectStatus};

/// The objects that `addon` declares. Warnings about them are added to `warnings`.
pub(super) fn declared_objects(
    addon: &Addon,
    view: View<'_>,
    outcomes: &Outcomes,
    warnings: &mut Vec<String>,
) -> Vec<ObjectStatus> {
    if addon.is_dropped() {
        return Vec::new();
    }
    let mut objects = Vec::with_capacity(addon.slots.len());
    for (slot, manifest) in addon.objects() {
        let outcome = outcome(addon, slot, manifest, view, outcomes);
        warn(addon, slot, manifest, &outcome, view, warnings);
        let is_judged = slot.lost_to.is_none() && !matches!(addon.standing, Standing::Foreign(_));
        let readiness = if is_judged {
            view.readiness(&slot.id, manifest.hash)
        } else {
            None
        };
        let mut object = object_status(&slot.id, &manifest.api_version, outcome, readiness);
        if let Some(tracked) = view.memory().tracked(&slot.id)
            && is_ours(object.state)
        {
            let lasting = tracked.edits.iter().filter(|edit| !edit.is_transient());
            object.edits = lasting.cloned().collect();
        }
        objects.push(object);
    }
    warnings.extend(masks::warnings(addon, view));
    objects
}

pub(super) fn object_status(
    id: &ObjectId,
    api_version: &str,
    outcome: Outcome,
    readiness: Option<Readiness>,
) -> ObjectStatus {
    let mut object = ObjectStatus {
        api_version: api_version.into(),
        object: id.into(),
        state: outcome.state,
        message: outcome.message,
        ..ObjectStatus::default()
    };
    match readiness {
        None => {}
        Some(Readiness::Ready) => object.health = Health::Healthy,
        Some(Readiness::Unready(unready)) => {
            object.health = Health::Unhealthy;
            if object.message.is_empty() {
                object.message = unready.message();
            }
            object.cause = unready.trouble;
        }
    }
    object
}

pub(super) fn is_ours(state: ObjectState) -> bool {
    matches!(
        state,
        ObjectState::Applied | ObjectState::Pending | ObjectState::Failed | ObjectState::Held
    )
}

fn outcome(
    addon: &Addon,
    slot: &Slot,
    manifest: &Manifest,
    view: View<'_>,
    outcomes: &Outcomes,
) -> Outcome {
    if let Some(owner) = &slot.lost_to {
        return Outcome::new(
            ObjectState::Duplicate,
            format!("{owner} declares it too and owns it; remove it from one of them"),
        );
    }
    if let Some(outcome) = outcomes.get(&slot.id) {
        return outcome.clone();
    }
    match addon.standing {
        Standing::Active => {}
        Standing::Foreign(_) => return Outcome::new(ObjectState::Foreign, ""),
        _ => return Outcome::new(ObjectState::Held, ""),
    }
    // `prune` does not try to apply the addon, so a refused change is no failure of its own.
    if view.request.operation == Operation::Prune {
        return Outcome::default();
    }
    // An object that has come back as it was last applied still waits for its change.
    let held = view
        .memory()
        .addon(&addon.name)
        .and_then(|memory| memory.held_change.as_ref());
    let is_behind = || {
        view.memory()
            .tracked(&slot.id)
            .is_some_and(|tracked| tracked.hash != Some(manifest.hash))
    };
    match held {
        Some(held) if held.hash == addon.rendered.hash && is_behind() => {
            held_outcome(held, &slot.id)
        }
        _ => Outcome::default(),
    }
}

fn warn(
    addon: &Addon,
    slot: &Slot,
    manifest: &Manifest,
    outcome: &Outcome,
    view: View<'_>,
    warnings: &mut Vec<String>,
) {
    let (id, name) = (&slot.id, &addon.name);
    if addon.is_active() {
        let owner = slot
            .lost_to
            .as_ref()
            .and_then(|owner| view.desired.addons.get(owner));
        // A file that takes an object from a bundle does so on purpose.
        let is_overridden =
            !addon.origin.is_file() && owner.is_none_or(|owner| owner.origin.is_file());
        match outcome.state {
            ObjectState::Duplicate if manifest.is_implied() => {}
            ObjectState::Duplicate if !is_overridden => warnings.push(format!(
                "{id} is declared by {name}, and {}",
                outcome.message
            )),
            ObjectState::Foreign | ObjectState::Replaced | ObjectState::Deleted => {
                warnings.push(format!("{id}: {}", outcome.message))
            }
            ObjectState::Applied if view.past_run(id, manifest.hash) == Some(PastRun::Unseen) => {
                warnings.push(format!(
                    "{id} was deleted before manifestd saw whether it succeeded; it does not run \
                     again, unless you run `manifestd reset {name} job/{} --yes`",
                    id.name()
                ))
            }
            _ => {}
        }
    }
    if let Some(tracked) = view.memory().tracked(id)
        && is_ours(outcome.state)
    {
        warnings.extend(tracked.contested.iter().map(|path| {
            format!(
                "{id}: the live edit of {path} was kept, though the addon declares another value \
                 now; `manifestd diff {name}` shows both"
            )
        }));
    }
}
