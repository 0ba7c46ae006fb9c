//! From what became of each object to the status of its addon.

use std::sync::Arc;

use super::{Addon, Advice, Memory, Standing};
use crate::health::Readiness;
use crate::object::ObjectId;
use crate::report::{AddonStatus, Health, ObjectState, ObjectStatus, SourceKind, State};

/// How many messages of one kind an addon's status lists.
const SHOWN: usize = 10;

/// What became of one object in a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) state: ObjectState,
    /// A failure's names the object; the others follow its name.
    pub(crate) message: String,
}

impl Outcome {
    pub(crate) fn new(state: ObjectState, message: impl Into<String>) -> Self {
        Self {
            state,
            message: message.into(),
        }
    }
}

impl Default for Outcome {
    fn default() -> Self {
        Self::new(ObjectState::Applied, "")
    }
}

/// `look` gives each owned object's outcome, and its readiness if that is known. `leftovers` are
/// the objects that it has dropped and that are still there.
pub(crate) fn addon_status(
    addon: &Addon,
    memory: &Memory,
    advice: &Advice,
    leftovers: &[Outcome],
    is_bundled: impl Fn(&str) -> bool,
    look: impl Fn(&ObjectId) -> (Outcome, Option<Readiness>),
) -> AddonStatus {
    let mut warnings = addon.rendered.warnings.clone();
    let mut objects = Vec::with_capacity(addon.slots.len());
    for (slot, manifest) in addon.objects().filter(|_| !addon.is_dropped()) {
        let id = &slot.id;
        let (outcome, readiness) = slot
            .lost_to
            .as_ref()
            .map_or_else(|| look(id), |owner| (duplicate(owner), None));
        let tracked = memory.objects.get(id).filter(|_| is_ours(outcome.state));
        let is_taken_by_file = addon.source == SourceKind::Bundle
            && slot.lost_to.as_ref().is_some_and(|it| !is_bundled(it));
        match outcome.state {
            ObjectState::Duplicate if !is_taken_by_file && addon.is_active() => {
                warnings.push(format!(
                    "{id} is declared by {}, and {}",
                    addon.name, outcome.message
                ));
            }
            ObjectState::Foreign | ObjectState::Replaced | ObjectState::Deleted
                if addon.is_active() =>
            {
                warnings.push(format!("{id}: {}", outcome.message));
            }
            _ => {}
        }
        warnings.extend(tracked.iter().flat_map(|it| &it.contested).map(|path| {
            format!(
                "{id}: the live edit of {path} was kept, though the addon declares another value now; `manifestd diff {}` shows both",
                addon.name
            )
        }));
        let (health, message) = match readiness {
            None => (Health::Unknown, outcome.message),
            Some(Readiness::Ready) => (Health::Healthy, outcome.message),
            Some(Readiness::Unready { reason, .. }) if outcome.message.is_empty() => {
                (Health::Unhealthy, reason.into())
            }
            Some(Readiness::Unready { .. }) => (Health::Unhealthy, outcome.message),
        };
        let (api_version, edits) = (
            manifest.api_version.to_string(),
            tracked.map(|it| it.edits.clone()).unwrap_or_default(),
        );
        objects.push(ObjectStatus {
            api_version,
            object: id.into(),
            state: outcome.state,
            health,
            message,
            edits,
        });
    }

    let advised = |notes: &[(String, String)]| -> Vec<String> {
        notes
            .iter()
            .filter(|(name, _)| **name == *addon.name)
            .map(|(_, note)| note.clone())
            .collect()
    };
    warnings.extend(advised(&advice.warnings));
    let (failed, waiting): (Vec<_>, Vec<_>) = leftovers
        .iter()
        .partition(|it| it.state == ObjectState::Failed);
    warnings.extend(
        waiting
            .iter()
            .take(SHOWN)
            .map(|it| it.message.clone())
            .filter(|message| !message.is_empty()),
    );
    let (state, message) = match failed.as_slice() {
        [] => state(addon, &objects),
        _ => (
            State::Failed,
            summary(failed.iter().map(|it| it.message.clone()).collect()),
        ),
    };
    let (health, trouble) = health(addon, &objects, advised(&advice.unhealthy));
    AddonStatus {
        name: addon.name.to_string(),
        source: addon.source,
        version: addon.version(),
        revision: memory
            .newest_revision(&addon.name)
            .map_or(0, |head| head.revision),
        state,
        health,
        message: if message.is_empty() { trouble } else { message },
        warnings,
        objects,
    }
}

fn duplicate(owner: &Arc<str>) -> Outcome {
    Outcome::new(
        ObjectState::Duplicate,
        format!("{owner} declares it too and owns it; remove it from one of them"),
    )
}

fn is_ours(state: ObjectState) -> bool {
    matches!(
        state,
        ObjectState::Applied | ObjectState::Pending | ObjectState::Failed | ObjectState::Held
    )
}

fn state(addon: &Addon, objects: &[ObjectStatus]) -> (State, String) {
    let among = |states: &[ObjectState]| -> Vec<&ObjectStatus> {
        objects
            .iter()
            .filter(|it| states.contains(&it.state))
            .collect()
    };
    match &addon.standing {
        Standing::Active => {}
        Standing::Unknown(unknown) if unknown.problems.is_empty() => {
            return (State::Pending, "it is being written".into());
        }
        Standing::Unknown(unknown) => {
            return (
                State::Failed,
                summary(unknown.problems.iter().map(ToString::to_string).collect()),
            );
        }
        Standing::Skipped(reason) => return (State::Skipped, reason.clone()),
        Standing::Superseded(reason) => return (State::Superseded, reason.clone()),
        Standing::Foreign(reason)
            if addon
                .bundle
                .as_ref()
                .is_some_and(|bundle| bundle.has_drop_ins || bundle.has_settings) =>
        {
            return (
                State::Failed,
                format!(
                    "its drop-ins or settings cannot take effect, because {reason}; after that, `manifestd reset {}` lets them win over what was there",
                    addon.name
                ),
            );
        }
        Standing::Foreign(reason) => return (State::Foreign, reason.clone()),
        Standing::Frozen(reason) => return (State::Held, reason.clone()),
        Standing::Disabled(reason) | Standing::Retired(reason) => {
            return (State::Disabled, reason.clone());
        }
        Standing::Removed => {
            return (
                State::Pending,
                "its file is gone, and its objects wait to be pruned".into(),
            );
        }
    }

    let failed = among(&[ObjectState::Failed]);
    let pending = among(&[
        ObjectState::Pending,
        ObjectState::Terminating,
        ObjectState::Deleted,
    ]);
    let foreign = among(&[ObjectState::Foreign, ObjectState::Replaced]);
    if !failed.is_empty() {
        (
            State::Failed,
            summary(failed.iter().map(|it| it.message.clone()).collect()),
        )
    } else if !pending.is_empty() {
        (State::Pending, first_of(&pending))
    } else if !foreign.is_empty()
        && (foreign.len() == objects.len()
            || foreign.iter().any(|it| it.state == ObjectState::Foreign))
    {
        (State::Foreign, first_of(&foreign))
    } else {
        addon
            .held
            .clone()
            .map_or((State::Applied, String::new()), |reason| {
                (State::Held, reason)
            })
    }
}

fn health(addon: &Addon, objects: &[ObjectStatus], advised: Vec<String>) -> (Health, String) {
    let unready: Vec<_> = objects
        .iter()
        .filter(|it| it.health == Health::Unhealthy)
        .collect();
    let is_unknown = |it: &ObjectStatus| {
        it.health == Health::Unknown && (is_ours(it.state) || !addon.is_active())
    };
    if !advised.is_empty() {
        (Health::Unhealthy, summary(advised))
    } else if !unready.is_empty() {
        (Health::Unhealthy, first_of(&unready))
    } else if objects.iter().any(is_unknown) || (objects.is_empty() && !addon.is_active()) {
        (Health::Unknown, String::new())
    } else {
        (Health::Healthy, String::new())
    }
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
