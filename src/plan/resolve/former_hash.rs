//! Version 0.1 dropped every null before it hashed an object. A hash that differs for that reason
//! alone is no change of an addon: it adds no revision, ends no rollback and makes no copy newer.

use std::sync::Arc;

use crate::model::{Addon, AddonMemory, FormerHash, Memory, Rendered};
use crate::object::Hash;
use crate::peers::Claims;

/// The hash that version 0.1 gave the input, unless that has changed since the upgrade.
pub(crate) fn former_input_hash(input: &Rendered, memory: Option<&AddonMemory>) -> Option<Hash> {
    match memory.map(|memory| memory.former_hash).unwrap_or_default() {
        FormerHash::Unchecked => input.former_hash,
        FormerHash::KeptFor(hash) if hash == input.hash => input.former_hash,
        FormerHash::KeptFor(_) | FormerHash::Unused => None,
    }
}

/// Lets an addon go by the hash under which its revisions and the other nodes know it.
pub(super) fn keep_former_hash(addon: &mut Addon, memory: &Memory, claims: Option<&Claims>) {
    let known = memory.addon(&addon.name);
    let former = match &addon.pin {
        // An encrypted revision is rendered anew, and so has its nulls.
        Some(pin) => addon.rendered.former_hash.filter(|former| {
            let mut revisions = known.into_iter().flat_map(|known| &known.revisions);
            revisions.any(|head| head.revision == pin.revision && head.hash == *former)
        }),
        None => former_input_hash(&addon.rendered, known).filter(|former| {
            is_in_use(*former, known, claims) && !has_gained_a_null(addon, memory)
        }),
    };
    if let Some(former) = former {
        let rendered = Arc::make_mut(&mut addon.rendered);
        addon.actual_hash = Some(rendered.hash);
        rendered.hash = former;
    }
}

fn is_in_use(hash: Hash, memory: Option<&AddonMemory>, claims: Option<&Claims>) -> bool {
    let is_remembered = memory.is_some_and(|memory| memory.knows_input(hash));
    let is_claimed = claims.is_some_and(|claims| {
        let mut nodes = claims.nodes.values();
        claims.hash == Some(hash)
            || nodes.any(|claim| claim.hash == Some(hash) || claim.rolled_back == Some(hash))
    });
    is_remembered || is_claimed
}

/// A file that has just gained a null has the former hash too, but another provenance.
fn has_gained_a_null(addon: &Addon, memory: &Memory) -> bool {
    addon.objects().any(|(slot, manifest)| {
        manifest.former_hash.is_some()
            && memory.tracked(&slot.id).is_some_and(|tracked| {
                tracked.hash == manifest.former_hash && tracked.provenance != manifest.provenance
            })
    })
}

/// What to remember of the addon's hash, or `None` if the pass has not seen its input.
pub(crate) fn former_hash_after(addon: &Addon) -> Option<FormerHash> {
    if addon.pin.is_some() || addon.rendered.hash == Hash::default() {
        return None;
    }
    Some(
        addon
            .actual_hash
            .map_or(FormerHash::Unused, FormerHash::KeptFor),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::{Origin, RevisionHead, Slot, Standing, Tracked};
    use crate::object::{self, Manifest, Provenance};

    fn addon(data: Value) -> Addon {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
        let provenance = Provenance {
            source: Hash::of_json(&object).short(),
            ..Provenance::default()
        };
        let manifest = Manifest::new(object, object::Origin::default(), provenance).unwrap();
        Addon {
            slots: vec![Slot {
                id: manifest.id.scoped(true),
                lost_to: None,
            }],
            rendered: Arc::new(Rendered::new(vec![manifest])),
            ..Addon::new("a.yaml".into(), Origin::File, Standing::Active)
        }
    }

    fn with_null() -> Addon {
        addon(json!({"a": null}))
    }

    fn without_null() -> Addon {
        addon(json!({}))
    }

    /// What version 0.1 remembered after it had applied `input`, with or without its null.
    fn applied_from(input: &Addon) -> Memory {
        let applied = without_null().rendered;
        let mut memory = Memory::default();
        let head = RevisionHead {
            hash: applied.hash,
            ..RevisionHead::default()
        };
        memory.update_addon(&input.name, |memory| memory.revisions.push(head));
        let tracked = Tracked {
            hash: Some(applied.objects[0].hash),
            provenance: input.rendered.objects[0].provenance,
            ..Tracked::default()
        };
        memory.track(&input.slots[0].id, tracked);
        memory
    }

    fn with_state(mut memory: Memory, state: FormerHash) -> Memory {
        memory.update_addon(&"a.yaml".into(), |memory| memory.former_hash = state);
        memory
    }

    #[test]
    fn an_addon_keeps_its_former_hash_until_its_input_changes() {
        let former = without_null().rendered.hash;
        let upgraded = || applied_from(&with_null());
        let mut superseded = Memory::default();
        superseded.update_addon(&"a.yaml".into(), |memory| memory.superseded = Some(former));
        let claims: Claims =
            serde_json::from_value(json!({"nodes": {"a": {"hash": former}}})).unwrap();
        let kept_for =
            |addon: Addon| with_state(upgraded(), FormerHash::KeptFor(addon.rendered.hash));
        for (case, memory, claims, is_kept) in [
            ("an upgrade", upgraded(), None, true),
            ("a later pass", kept_for(with_null()), None, true),
            ("a superseded copy", superseded, None, true),
            ("a lost store", Memory::default(), Some(&claims), true),
            ("a first apply", Memory::default(), None, false),
            (
                "the null came with the upgrade",
                applied_from(&without_null()),
                Some(&claims),
                false,
            ),
            (
                "the null came later",
                with_state(upgraded(), FormerHash::Unused),
                Some(&claims),
                false,
            ),
            (
                "another null came later",
                kept_for(addon(json!({"b": null}))),
                Some(&claims),
                false,
            ),
        ] {
            let mut addon = with_null();
            keep_former_hash(&mut addon, &memory, claims);
            assert_eq!(addon.rendered.hash == former, is_kept, "{case}");
            assert_eq!(
                former_hash_after(&addon) != Some(FormerHash::Unused),
                is_kept,
                "{case}"
            );
        }
    }
}
