//! What keeps a declared object from being written in this pass.

use super::{Addon, Advice, Outcome, Tracked};
use crate::model;
use crate::object::{Digest, ObjectId};
use crate::report::{Ignored, ObjectState};

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    pub(crate) outcome: Outcome,
    pub(crate) allows_first_creation: bool,
}

impl Gate {
    pub(crate) fn closed(state: ObjectState, message: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::new(state, message),
            allows_first_creation: false,
        }
    }
}

/// All that may stand in the way of one object.
#[derive(Default)]
pub(crate) struct Hindrances<'a> {
    /// Why its whole addon must wait.
    pub(crate) blocked: Option<&'a Outcome>,
    /// A directory may be a failed mount.
    pub(crate) is_frozen: bool,
    /// See [`stranded_drop_ins`].
    pub(crate) stranded_drop_ins: Option<String>,
    /// The object that advice puts before it is not applied yet.
    pub(crate) is_early: bool,
    pub(crate) awaits_definition: bool,
    /// Something has undone its enforcement again and again.
    pub(crate) is_in_truce: bool,
}

/// The first of them that applies.
pub(crate) fn gate(
    addon: &Addon,
    id: &ObjectId,
    advice: &Advice,
    hindrances: Hindrances<'_>,
) -> Option<Gate> {
    let pending = |message: &str| Gate::closed(ObjectState::Pending, message);
    Some(if let Some(outcome) = hindrances.blocked {
        Gate::closed(outcome.state, &outcome.message)
    } else if hindrances.is_frozen {
        let gate = pending("it is left alone, because the directory may be a failed mount");
        // A bundled addon may have had a marker there.
        Gate {
            allows_first_creation: addon.bundle.is_none(),
            ..gate
        }
    } else if let Some(stranded) = hindrances.stranded_drop_ins {
        let (name, directory) = (&addon.name, model::drop_in_directory(&addon.name));
        let mend = format!("rename {stranded} to {directory}, or remove it");
        Gate::closed(
            ObjectState::Failed,
            format!("{name}: {id} has moved here without its drop-ins; {mend}"),
        )
    } else if let Some(reason) = advice.refused.get(id) {
        Gate::closed(ObjectState::Failed, reason)
    } else if let Some(reason) = advice.held.get(id) {
        Gate::closed(ObjectState::Held, reason)
    } else if let Some(first) = advice.after.get(id).filter(|_| hindrances.is_early) {
        pending(&format!("it waits for {first}"))
    } else if hindrances.awaits_definition {
        pending("it waits for its namespace or CRD, which is slow to be written")
    } else if hindrances.is_in_truce {
        pending(
            "something keeps undoing what manifestd enforces, so it backs off; stop that writer, or drop the mode",
        )
    } else {
        return None;
    })
}

/// The drop-in directory that a renamed file has left behind, if it had a say in this object.
pub(crate) fn stranded_drop_ins(
    addon: &Addon,
    id: &ObjectId,
    tracked: &Tracked,
    ignored: &[Ignored],
) -> Option<String> {
    if tracked.owner == addon.name || tracked.provenance.drop_ins == Digest::default() {
        return None;
    }
    let directory = model::drop_in_directory(&tracked.owner);
    let has_its_own = addon
        .manifest(id)
        .is_some_and(|manifest| manifest.provenance.drop_ins != Digest::default());
    (!has_its_own && ignored.iter().any(|ignored| ignored.path == directory)).then_some(directory)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Standing;
    use crate::report::SourceKind;

    #[test]
    fn a_failed_mount_lets_a_new_file_in_unless_it_waits_anyway() {
        let addon = Addon::new("a.yaml".into(), SourceKind::File, Standing::Active);
        let id = ObjectId::new("", "ConfigMap", "default", "a");
        let lets_in = |hindrances| {
            gate(&addon, &id, &Advice::default(), hindrances).map(|it| it.allows_first_creation)
        };
        let waiting = Outcome::new(ObjectState::Pending, "it waits");
        assert_eq!(lets_in(Hindrances::default()), None);
        assert_eq!(
            lets_in(Hindrances {
                is_frozen: true,
                ..Hindrances::default()
            }),
            Some(true)
        );
        assert_eq!(
            lets_in(Hindrances {
                is_frozen: true,
                blocked: Some(&waiting),
                ..Hindrances::default()
            }),
            Some(false)
        );
    }
}
