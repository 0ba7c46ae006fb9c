//! Keeps charts and releases out of the sight of version 0.1, which an OS rollback can bring back.
//!
//! That version knows neither, so it would prune their objects. It reads no key under [`HIDDEN`].
//!
//! - An object of [`Memory::hidden`] is stored there and not under `object/`.
//! - The addon of such an object is stored in both places. Version 0.1 ends its rollback and strips
//!   the fields that it does not know, but must go on counting its revisions.
//! - A revision that has a chart's objects is stored there, so that version 0.1 cannot roll back to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::{AddonMemory, Memory, RevisionHead, Tracked};
use crate::object::ObjectId;

pub(super) const HIDDEN: &str = "v2/";

pub(super) fn hidden(key: &str) -> String {
    format!("{HIDDEN}{key}")
}

/// The addons that have a hidden object.
pub(super) fn hidden_addons(memory: &Memory) -> BTreeSet<&Arc<str>> {
    let objects = memory.hidden.iter().filter_map(|id| memory.tracked(id));
    objects.map(|tracked| &tracked.owner).collect()
}

/// Adds the hidden objects to `memory`, which has the others. An object that is in both places has
/// been applied by version 0.1 since, and so that entry counts.
pub(super) fn add_objects(memory: &mut Memory, objects: BTreeMap<ObjectId, Arc<Tracked>>) {
    for (id, tracked) in objects {
        match memory.tracked(&id) {
            Some(visible) if visible.hash.is_some() => continue,
            // The next commit hides it again, and so removes the other key.
            Some(_) => {}
            None => {
                memory.hidden.insert(id.clone());
            }
        }
        memory.objects.insert(id, tracked);
    }
}

/// Adds the hidden addons to `memory`, which has them as version 0.1 may have left them.
pub(super) fn add_addons(memory: &mut Memory, addons: BTreeMap<Arc<str>, Arc<AddonMemory>>) {
    for (name, mut addon) in addons {
        if let Some(visible) = memory.addon(&name)
            && *visible != *addon
        {
            take_in(Arc::make_mut(&mut addon), visible);
        }
        memory.addons.insert(name, addon);
    }
}

/// Takes in what version 0.1 has added. Its revisions stay as history and as merge bases, but they
/// lack the chart or the release, so a rollback passes over them.
fn take_in(addon: &mut AddonMemory, visible: &AddonMemory) {
    let newest = addon.revisions.last().map_or(0, |head| head.revision);
    for head in &visible.revisions {
        if head.revision > newest {
            addon.revisions.push(RevisionHead {
                unapplied: true,
                ..head.clone()
            });
        }
    }
    if addon.pin.is_none() {
        addon.pin.clone_from(&visible.pin);
    }
    addon.was_skipped |= visible.was_skipped;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Pin;
    use crate::object::Hash;

    fn with_revisions(numbers: &[u32]) -> AddonMemory {
        let head = |revision: &u32| RevisionHead {
            revision: *revision,
            ..RevisionHead::default()
        };
        AddonMemory {
            revisions: numbers.iter().map(head).collect(),
            ..AddonMemory::default()
        }
    }

    #[test]
    fn version_0_1_adds_revisions_and_takes_nothing_away() {
        let pin = Pin {
            revision: 1,
            version: "one".into(),
            input: Hash::default(),
        };
        let mut addon = AddonMemory {
            pin: Some(pin.clone()),
            ..with_revisions(&[1, 2])
        };
        let visible = AddonMemory {
            removed: Some(1),
            ..with_revisions(&[2, 3])
        };
        take_in(&mut addon, &visible);

        let heads = addon.revisions.iter();
        let heads: Vec<_> = heads.map(|head| (head.revision, head.unapplied)).collect();
        assert_eq!(heads, [(1, false), (2, false), (3, true)]);
        assert_eq!(addon.pin, Some(pin));
        assert_eq!(addon.removed, None);
    }

    #[test]
    fn of_two_entries_that_of_version_0_1_counts_once_it_is_applied() {
        let id = ObjectId::new("", "ConfigMap", "default", "web");
        let entry = |owner: &str, hash: Option<Hash>| Tracked {
            owner: owner.into(),
            hash,
            ..Tracked::default()
        };
        let applied = Some(Hash::default());
        for (visible, owner, is_hidden) in [
            (None, "ours", true),
            (Some(entry("theirs", None)), "ours", false),
            (Some(entry("theirs", applied)), "theirs", false),
        ] {
            let mut memory = Memory::default();
            if let Some(visible) = visible {
                memory.track(&id, visible);
            }
            let objects = BTreeMap::from([(id.clone(), Arc::new(entry("ours", applied)))]);
            add_objects(&mut memory, objects);
            assert_eq!(&*memory.objects[&id].owner, owner);
            assert_eq!(memory.hidden.contains(&id), is_hidden);
        }
    }
}
