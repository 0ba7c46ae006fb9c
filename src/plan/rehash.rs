//! Version 0.1 dropped every null before it hashed an object. A hash that differs for that reason
//! alone is no change of the input.

use super::resolve::Desired;
use crate::model::{Memory, Tracked};
use crate::object::Manifest;

/// Gives the objects that version 0.1 applied under another hash their present one.
pub(crate) fn update_hashes(memory: &mut Memory, desired: &Desired) {
    for addon in desired.addons.values() {
        for (id, manifest) in addon.owned() {
            if manifest.former_hash.is_some()
                && let Some(tracked) = memory.tracked(id).and_then(|tracked| {
                    with_current_hash(tracked, manifest, addon.actual_hash.is_some())
                })
            {
                memory.track(id, tracked);
            }
        }
    }
}

/// What to remember in place of `tracked`, if version 0.1 applied this very input under another
/// hash. The object then counts as in sync, and keeps the old hash as its mark.
fn with_current_hash(
    tracked: &Tracked,
    manifest: &Manifest,
    is_addon_unchanged: bool,
) -> Option<Tracked> {
    let former = manifest.former_hash?;
    let is_applied = match tracked.hash {
        // A file that has just gained its null has the former hash too, but another provenance.
        Some(hash) => hash == former && tracked.provenance == manifest.provenance,
        // The store was lost, or another node wrote, so only the addon's hash can tell.
        None => tracked.uid.is_some() && is_addon_unchanged,
    };
    if !is_applied {
        return None;
    }
    Some(Tracked {
        hash: Some(manifest.hash),
        mark: tracked.mark.or(Some(former)),
        provenance: manifest.provenance,
        ..tracked.clone()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::{Hash, Origin, Provenance};

    fn manifest(data: Value) -> Manifest {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
        let provenance = Provenance {
            source: Hash::of_json(&object).short(),
            ..Provenance::default()
        };
        Manifest::new(object, Origin::default(), provenance).unwrap()
    }

    #[test]
    fn an_upgrade_is_no_change_but_a_new_null_is() {
        let with_null = manifest(json!({"a": null}));
        let without = manifest(json!({}));
        let applied_from = |input: &Manifest| Tracked {
            hash: Some(without.hash),
            provenance: input.provenance,
            ..Tracked::default()
        };

        let upgraded = with_current_hash(&applied_from(&with_null), &with_null, false).unwrap();
        assert_eq!(upgraded.hash, Some(with_null.hash));
        assert_eq!(upgraded.mark, Some(without.hash));
        assert_eq!(
            with_current_hash(&applied_from(&without), &with_null, false),
            None
        );

        let recalled = Tracked {
            uid: Some("uid".into()),
            ..Tracked::default()
        };
        assert_eq!(
            with_current_hash(&recalled, &with_null, true).unwrap().mark,
            Some(without.hash)
        );
        assert_eq!(with_current_hash(&recalled, &with_null, false), None);
    }
}
