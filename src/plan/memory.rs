//! What a node remembers between passes. The store keeps it as JSON, so fields may only be added.
//!
//! Anything here may be missing or stale, and that must never cause a deletion or a reset.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Addon, RootMemory};
use crate::model::{Bundle, Facts};
use crate::object::{Digest, Hash, ObjectId, Provenance};
use crate::report::{Cause, EditSummary, Orphan, SourceKind, State};

/// Cheap to clone, so that a preview can work on a copy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory {
    pub(crate) node: Arc<NodeMemory>,
    pub(crate) addons: BTreeMap<Arc<str>, Arc<AddonMemory>>,
    /// The bundle that each bundled addon was last rendered from.
    pub(crate) bundles: BTreeMap<Arc<str>, Arc<StoredBundle>>,
    pub(crate) objects: BTreeMap<ObjectId, Arc<Tracked>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeMemory {
    /// The uid of the namespace kube-system.
    pub(crate) cluster: Option<String>,
    pub(crate) facts: Facts,
    pub(crate) roots: BTreeMap<PathBuf, RootMemory>,
    pub(crate) orphaned: Vec<Orphan>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AddonMemory {
    pub(crate) source: SourceKind,
    /// Oldest first.
    pub(crate) revisions: Vec<RevisionHead>,
    pub(crate) pin: Option<Pin>,
    /// The healthy revision that `rollback: auto` would go back to.
    pub(crate) fallback: Option<u32>,
    /// It has been skipped. The first pass after that hands this on to the objects that have changed.
    pub(crate) was_skipped: bool,
    /// Our copy, while it is superseded. Deleting the `Addon` record must not make it count.
    pub(crate) superseded: Option<Hash>,
    /// Counts up as addons are removed, so that the history of the oldest can go.
    pub(crate) removed: Option<u64>,
    /// The last status, for when the cluster is away.
    pub(crate) state: State,
    pub(crate) message: String,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RevisionHead {
    pub(crate) revision: u32,
    pub(crate) time: String,
    pub(crate) version: String,
    pub(crate) causes: Vec<Cause>,
    pub(crate) description: String,
    pub(crate) hash: Hash,
    /// It has not been applied whole yet, so a rollback passes over it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unapplied: bool,
    /// Of what is stored, if it is encrypted. A new key changes this, and not `hash`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ciphertext: Option<Digest>,
}

/// A rollback to `revision`, which holds while the addon's input renders to `input`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) revision: u32,
    /// That revision's.
    pub(crate) version: String,
    pub(crate) input: Hash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredBundle {
    pub(crate) bundle: Arc<Bundle>,
    pub(crate) kubernetes: Option<Version>,
}

/// One object of the inventory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tracked {
    pub(crate) owner: Arc<str>,
    pub(crate) api_version: Arc<str>,
    /// `None` while we only intend to create it.
    pub(crate) uid: Option<Box<str>>,
    /// The desired object that it was last brought in line with.
    pub(crate) hash: Option<Hash>,
    /// The hash on the object, where a change that meant nothing spared us a write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mark: Option<Hash>,
    pub(crate) provenance: Provenance,
    /// The bundle and Kubernetes version that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bundle: Option<Digest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) preexisting: bool,
    /// Its file is encrypted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) sealed: bool,
    /// Its file forbids pruning it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) protected: bool,
    /// It changed while its addon was skipped, so it cannot be told whether that or an edit is newer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_skipped: bool,
    /// The fingerprint at which `edits` were found.
    pub(crate) inspected: Digest,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<EditSummary>,
    /// The paths among `edits` that have kept out a change of ours.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) contested: Vec<String>,
    /// The edits that we own, in case the object loses its ledger.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) carried: Vec<Digest>,
    /// Why the desired object with this hash could not be written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Box<(Hash, String)>>,
    /// The merge base, where advice made it differ from every revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) amended: Option<Box<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replacement: Option<Box<Replacement>>,
}

/// The successor of an object that is being re-created, stored before the old one is deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replacement {
    pub(crate) hash: Hash,
    /// With its marks, and with the old object's edits.
    pub(crate) body: Value,
}

impl Memory {
    /// Changes what is remembered of an addon, leaving it shared if nothing really changes.
    pub(crate) fn update_addon(&mut self, name: &Arc<str>, change: impl FnOnce(&mut AddonMemory)) {
        update(self.addons.entry(Arc::clone(name)).or_default(), change);
    }

    pub(crate) fn newest_revision(&self, addon: &str) -> Option<&RevisionHead> {
        self.addons.get(addon)?.revisions.last()
    }

    pub(crate) fn update_node(&mut self, change: impl FnOnce(&mut NodeMemory)) {
        update(&mut self.node, change);
    }

    pub(crate) fn track(&mut self, id: &ObjectId, tracked: Tracked) {
        if self.objects.get(id).is_none_or(|old| **old != tracked) {
            self.objects.insert(id.clone(), Arc::new(tracked));
        }
    }

    /// What is remembered of these addons and their objects, and of no others.
    pub(crate) fn part<'a>(
        &self,
        addons: impl Iterator<Item = (&'a Arc<str>, &'a Vec<ObjectId>)>,
    ) -> Self {
        let mut part = Self {
            node: Arc::clone(&self.node),
            ..Self::default()
        };
        for (name, ids) in addons {
            part.addons.extend(
                self.addons
                    .get(name)
                    .map(|addon| (Arc::clone(name), Arc::clone(addon))),
            );
            part.objects.extend(
                ids.iter()
                    .filter_map(|id| Some((id.clone(), Arc::clone(self.objects.get(id)?)))),
            );
        }
        part
    }

    /// Puts a [`Self::part`] back.
    pub(crate) fn take_in(&mut self, part: Self) {
        self.addons.extend(part.addons);
        self.objects.extend(part.objects);
    }

    /// Notes which objects of an addon that is no longer skipped have changed meanwhile.
    pub(crate) fn end_skip(&mut self, addon: &Addon) {
        if !self
            .addons
            .get(&addon.name)
            .is_some_and(|it| it.was_skipped)
        {
            return;
        }
        for (id, manifest) in addon.owned() {
            let changed = self
                .objects
                .get_mut(id)
                .filter(|tracked| tracked.hash != Some(manifest.hash));
            changed
                .into_iter()
                .for_each(|tracked| update(tracked, |it| it.was_skipped = true));
        }
        self.update_addon(&addon.name, |it| it.was_skipped = false);
    }

    /// A new cluster gets everything anew. History stays.
    pub(crate) fn move_to_cluster(&mut self, uid: &str) {
        if self.node.cluster.as_deref() == Some(uid) {
            return;
        }
        if self.node.cluster.is_some() {
            self.objects.clear();
            for addon in self.addons.values_mut() {
                update(addon, |addon| {
                    (addon.superseded, addon.fallback) = (None, None)
                });
            }
        }
        self.update_node(|node| node.cluster = Some(uid.into()));
    }
}

fn update<T: Clone + PartialEq>(shared: &mut Arc<T>, change: impl FnOnce(&mut T)) {
    let mut copy = T::clone(shared);
    change(&mut copy);
    if copy != **shared {
        *shared = Arc::new(copy);
    }
}
