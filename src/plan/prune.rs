//! What becomes of an object in the inventory that no addon declares any more.

use super::{Addon, Seen, Standing, Tracked};
use crate::object::ObjectId;
use crate::source::Unknown;

/// Deleting these deletes data, or other objects.
const NEVER_BY_ITSELF: [&str; 4] =
    ["/Namespace", "/PersistentVolume", "/PersistentVolumeClaim", "apiextensions.k8s.io/CustomResourceDefinition"];

pub(crate) struct Leftover<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) tracked: &'a Tracked,
    /// `None` if it is known to be gone.
    pub(crate) seen: Option<&'a Seen>,
    /// Its owner, which is active or dropped.
    pub(crate) addon: &'a Addon,
    /// Each addon that could not be read, by name.
    pub(crate) unreadable: &'a [(&'a str, &'a Unknown)],
    /// An addon that declares it on another node.
    pub(crate) declared_elsewhere: bool,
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
    let Leftover { id, tracked, addon, .. } = leftover;
    let Some(seen) = leftover.seen.filter(|seen| seen.terminating.is_none()) else { return Fate::Forget };
    // Without a uid we only intended to create it, and may have been stopped right after.
    let is_same = tracked.uid.as_ref().map_or(seen.is_marked(), |uid| *uid == seen.uid);
    if leftover.declared_elsewhere || (!is_same && seen.owner.is_none()) {
        return Fate::Forget;
    }
    if let Some((name, _)) = leftover.unreadable.iter().find(|(_, unknown)| unknown.text.contains(id.name())) {
        return Fate::Wait(format!("{name} cannot be read, and mentions it"));
    }

    let is_edited = if tracked.inspected == seen.fingerprint { !tracked.edits.is_empty() } else { !seen.is_pristine };
    let is_dropped_by_upgrade =
        addon.is_active() && addon.bundle.as_ref().is_some_and(|it| tracked.bundle != Some(it.digest));
    let reason = match (seen.deployer, seen.prune) {
        (Some(deployer), _) => format!("{} has claimed it", deployer.name),
        _ if !is_same => "someone has made it anew".into(),
        _ if seen.owner.as_deref() != Some(&*addon.name) => "it does not carry our marks".into(),
        (_, prune) if prune == Some(false) || tracked.protected => {
            "it is annotated manifestd.io/prune: \"false\"".into()
        }
        (_, Some(true)) => return Fate::Delete,
        _ if NEVER_BY_ITSELF.contains(&id.group_kind()) => format!("deleting a {} can delete data", id.kind()),
        _ if seen.is_preexisting => "it was there before its file".into(),
        _ if is_edited && is_dropped_by_upgrade => "it has been edited, and the bundle no longer has it".into(),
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
        let id = ObjectId::new("", kind, "", "demo");
        let seen = Seen::of(id.group_kind(), &json!({"metadata": {"uid": uid, "annotations": annotations}}));
        let unknown = Unknown { text: broken_text.into(), ..Unknown::default() };
        fate(&Leftover {
            id: &id,
            tracked: &Tracked { uid: Some("1".into()), ..Tracked::default() },
            seen: Some(&seen),
            addon: &Addon::new("a.yaml".into(), SourceKind::File, Standing::Removed),
            unreadable: &[("b.yaml", &unknown)],
            declared_elsewhere: false,
        })
    }

    #[test]
    fn only_our_own_object_is_deleted() {
        let marks = json!({"manifestd.io/owner": "a.yaml"});
        assert_eq!(fate_of("ConfigMap", "1", marks.clone(), ""), Fate::Delete);
        assert_eq!(fate_of("ConfigMap", "2", json!({}), ""), Fate::Forget);
        assert!(matches!(fate_of("ConfigMap", "2", marks.clone(), ""), Fate::Orphan(_)));
        assert!(matches!(fate_of("ConfigMap", "1", json!({}), ""), Fate::Orphan(_)));
        assert!(matches!(fate_of("ConfigMap", "1", marks, "name: demo"), Fate::Wait(_)));
    }

    #[test]
    fn a_namespace_goes_only_if_it_opts_in() {
        assert!(matches!(fate_of("Namespace", "1", json!({"manifestd.io/owner": "a.yaml"}), ""), Fate::Orphan(_)));
        let opted_in = json!({"manifestd.io/owner": "a.yaml", "manifestd.io/prune": "true"});
        assert_eq!(fate_of("Namespace", "1", opted_in, ""), Fate::Delete);
    }
}
