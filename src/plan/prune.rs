//! What becomes of an object in the inventory that no addon declares any more.

use super::{Addon, Seen, Standing, Tracked};
use crate::object::ObjectId;

/// Deleting these deletes data, or other objects.
const NEVER_BY_ITSELF: [&str; 4] = [
    "/Namespace",
    "/PersistentVolume",
    "/PersistentVolumeClaim",
    "apiextensions.k8s.io/CustomResourceDefinition",
];

pub(crate) struct Leftover<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) tracked: &'a Tracked,
    /// `None` if it is known to be gone.
    pub(crate) seen: Option<&'a Seen>,
    /// Its owner, which is active or dropped.
    pub(crate) addon: &'a Addon,
    /// See [`crate::model::Inputs::unreadable`].
    pub(crate) unreadable: &'a [(&'a str, Option<&'a str>)],
    /// An addon that declares it on another node.
    pub(crate) declared_elsewhere: bool,
    /// A directory may be a failed mount.
    pub(crate) is_frozen: bool,
    /// Why it is too early, as when what replaces it is not there yet.
    pub(crate) too_early: Option<&'a str>,
    /// For a Namespace or a CRD, a declared object that would go with it.
    pub(crate) holds: Option<&'a ObjectId>,
    /// `prune --yes`, which deletes orphans and nothing else.
    pub(crate) wants_orphans: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It is gone, or no longer ours: it leaves the inventory.
    Forget,
    /// It stays for now, for this reason.
    Wait(String),
    /// It stays until `prune --yes`, for this reason.
    Orphan(String),
    Delete,
}

pub(crate) fn fate(leftover: &Leftover<'_>) -> Fate {
    match (own_fate(leftover), leftover.holds) {
        _ if leftover.is_frozen => Fate::Wait("the directory may be a failed mount".into()),
        (Fate::Orphan(_) | Fate::Delete, Some(held)) => {
            Fate::Orphan(format!("{held} is still declared, and would go with it"))
        }
        (Fate::Orphan(_), None) if leftover.wants_orphans => Fate::Delete,
        (Fate::Delete, _) if leftover.wants_orphans => {
            Fate::Wait("it is no orphan; `manifestd apply` prunes it".into())
        }
        (Fate::Delete, _) if let Some(reason) = leftover.too_early => Fate::Wait(reason.into()),
        (fate, _) => fate,
    }
}

/// By the object and its addon alone.
fn own_fate(leftover: &Leftover<'_>) -> Fate {
    let Leftover {
        id, tracked, addon, ..
    } = leftover;
    let Some(seen) = leftover.seen.filter(|seen| seen.terminating.is_none()) else {
        return Fate::Forget;
    };
    // Without a uid we only intended to create it, and may have been stopped right after.
    let is_same = tracked
        .uid
        .as_ref()
        .map_or(seen.is_marked(), |uid| *uid == seen.uid);
    if leftover.declared_elsewhere || (!is_same && seen.owner.is_none()) {
        return Fate::Forget;
    }
    match leftover
        .unreadable
        .iter()
        .find(|(_, text)| text.is_none_or(|text| text.contains(id.name())))
    {
        Some((name, Some(_))) => {
            return Fate::Wait(format!("{name} cannot be read, and mentions it"));
        }
        Some((name, None)) => {
            return Fate::Wait(format!("{name} cannot be read, and may declare it"));
        }
        None => {}
    }

    let reason = match (seen.deployer, seen.prune) {
        (Some(deployer), _) => format!("{} has claimed it", deployer.name),
        _ if !is_same => "someone has made it anew".into(),
        _ if seen.owner.as_deref() != Some(&*addon.name) => "it does not carry our marks".into(),
        (_, prune) if prune == Some(false) || tracked.protected => {
            "it is annotated manifestd.io/prune: \"false\"".into()
        }
        (_, Some(true)) => return Fate::Delete,
        _ if NEVER_BY_ITSELF.contains(&id.group_kind()) => {
            format!("deleting a {} can delete data", id.kind())
        }
        _ if seen.is_preexisting => "it was there before its file".into(),
        _ if tracked.may_be_edited(seen) && addon.is_dropped_by_upgrade(tracked) => {
            "it has been edited, and the bundle no longer has it".into()
        }
        _ => match &addon.standing {
            Standing::Retired(reason) => reason.clone(),
            _ => return Fate::Delete,
        },
    };
    Fate::Orphan(reason)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::SourceKind;

    fn fate_of(kind: &str, uid: &str, annotations: serde_json::Value, broken_text: &str) -> Fate {
        fate_when(kind, uid, annotations, broken_text, |_| {})
    }

    fn fate_when(
        kind: &str,
        uid: &str,
        annotations: serde_json::Value,
        broken_text: &str,
        change: fn(&mut Leftover<'_>),
    ) -> Fate {
        let id = ObjectId::new("", kind, "", "demo");
        let seen = Seen::of(
            id.group_kind(),
            &json!({"metadata": {"uid": uid, "annotations": annotations}}),
        );
        let mut leftover = Leftover {
            id: &id,
            tracked: &Tracked {
                uid: Some("1".into()),
                ..Tracked::default()
            },
            seen: Some(&seen),
            addon: &Addon::new("a.yaml".into(), SourceKind::File, Standing::Removed),
            unreadable: &[("b.yaml", Some(broken_text))],
            declared_elsewhere: false,
            is_frozen: false,
            too_early: None,
            holds: None,
            wants_orphans: false,
        };
        change(&mut leftover);
        fate(&leftover)
    }

    #[test]
    fn only_our_own_object_is_deleted() {
        let marks = json!({"manifestd.io/owner": "a.yaml"});
        assert_eq!(fate_of("ConfigMap", "1", marks.clone(), ""), Fate::Delete);
        assert_eq!(fate_of("ConfigMap", "2", json!({}), ""), Fate::Forget);
        assert!(matches!(
            fate_of("ConfigMap", "2", marks.clone(), ""),
            Fate::Orphan(_)
        ));
        assert!(matches!(
            fate_of("ConfigMap", "1", json!({}), ""),
            Fate::Orphan(_)
        ));
        assert!(matches!(
            fate_of("ConfigMap", "1", marks, "name: demo"),
            Fate::Wait(_)
        ));
    }

    #[test]
    fn prune_deletes_only_orphans_that_nothing_needs() {
        let asked = |kind, change| {
            fate_when(
                kind,
                "1",
                json!({"manifestd.io/owner": "a.yaml"}),
                "",
                change,
            )
        };
        assert_eq!(
            asked("Namespace", |it| it.wants_orphans = true),
            Fate::Delete
        );
        assert!(matches!(
            asked("ConfigMap", |it| it.wants_orphans = true),
            Fate::Wait(_)
        ));
        assert!(matches!(
            asked("Namespace", |it| (it.wants_orphans, it.is_frozen) =
                (true, true)),
            Fate::Wait(_)
        ));
        assert!(matches!(
            asked("Namespace", |it| (it.wants_orphans, it.holds) =
                (true, Some(it.id))),
            Fate::Orphan(_)
        ));
    }

    #[test]
    fn a_namespace_goes_only_if_it_opts_in() {
        assert!(matches!(
            fate_of(
                "Namespace",
                "1",
                json!({"manifestd.io/owner": "a.yaml"}),
                ""
            ),
            Fate::Orphan(_)
        ));
        let opted_in = json!({"manifestd.io/owner": "a.yaml", "manifestd.io/prune": "true"});
        assert_eq!(fate_of("Namespace", "1", opted_in, ""), Fate::Delete);
    }
}
