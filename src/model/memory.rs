//! What a node remembers between passes. The store keeps it as JSON, so fields may only be added.
//!
//! Anything here may be missing or stale, and that must never cause a deletion or a reset.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::addon_memory::{AddonMemory, RevisionHead};
use super::bundle::Facts;
use super::inventory::Inventory;
use super::origin::StoredBundle;
use super::tracked::Tracked;
use crate::object::{Digest, ObjectId};
use crate::record::JobRun;
use crate::report::Orphan;

/// Cheap to clone, so that a preview can work on a copy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory {
    pub(crate) node: Arc<NodeMemory>,
    pub(crate) addons: BTreeMap<Arc<str>, Arc<AddonMemory>>,
    /// The bundle that each bundled addon was last rendered from.
    pub(crate) bundles: BTreeMap<Arc<str>, Arc<StoredBundle>>,
    pub(crate) objects: Inventory,
    /// The objects of charts and releases. They are stored where version 0.1 does not look.
    pub(crate) hidden: BTreeSet<ObjectId>,
    /// For each Job, how each of its contents has run, oldest first.
    pub(crate) jobs: BTreeMap<ObjectId, Arc<Vec<JobRun>>>,
    /// For each workload, the restart that is owed to it or under way.
    pub(crate) restarts: BTreeMap<ObjectId, Arc<Restart>>,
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

/// One of the top directories, as far as is needed to tell a failed mount from a removal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RootMemory {
    /// Its device and inode.
    pub(crate) identity: Option<(u64, u64)>,
    pub(crate) entries: BTreeSet<String>,
    /// Each of `entries` had something to apply. Version 0.1 listed empty directories too.
    #[serde(rename = "holdContent")]
    pub(crate) entries_hold_content: bool,
    /// It has lost all of `entries` in a way that a failed mount would explain.
    pub(crate) suspect: bool,
}

/// A restart of a workload, because a ConfigMap or Secret that it uses has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Restart {
    /// The addon that owns `configuration`.
    pub(crate) addon: Arc<str>,
    pub(crate) configuration: ObjectId,
    /// The fingerprint of `configuration` before the change. While it has that, nothing is owed.
    /// It is the default if the change creates `configuration`.
    pub(crate) unchanged: Digest,
    /// Digest of the pod template before the change. Once that differs, the pods are being replaced.
    pub(crate) template: Digest,
}

impl Memory {
    pub(crate) fn tracked(&self, id: &ObjectId) -> Option<&Tracked> {
        self.objects.get(id).map(Arc::as_ref)
    }

    pub(crate) fn addon(&self, name: &str) -> Option<&AddonMemory> {
        self.addons.get(name).map(Arc::as_ref)
    }

    pub(crate) fn newest_revision(&self, addon: &str) -> Option<&RevisionHead> {
        self.addon(addon)?.revisions.last()
    }

    /// The number of the addon's newest revision, or 0 before the first.
    pub(crate) fn revision_number(&self, addon: &str) -> u32 {
        self.newest_revision(addon).map_or(0, |head| head.revision)
    }

    /// Whether a workload is being restarted for a change to the addon's configuration.
    pub(crate) fn is_restarting(&self, addon: &str) -> bool {
        self.restarts
            .values()
            .any(|restart| *restart.addon == *addon)
    }

    pub(crate) fn update_addon(&mut self, name: &Arc<str>, change: impl FnOnce(&mut AddonMemory)) {
        update(self.addons.entry(Arc::clone(name)).or_default(), change);
    }

    pub(crate) fn update_node(&mut self, change: impl FnOnce(&mut NodeMemory)) {
        update(&mut self.node, change);
    }

    pub(crate) fn update_object(&mut self, id: &ObjectId, change: impl FnOnce(&mut Tracked)) {
        if let Some(mut tracked) = self.tracked(id).cloned() {
            change(&mut tracked);
            self.track(id, tracked);
        }
    }

    pub(crate) fn track(&mut self, id: &ObjectId, tracked: Tracked) {
        if self.tracked(id) != Some(&tracked) {
            self.objects.insert(id.clone(), Arc::new(tracked));
        }
    }

    /// Takes an object out of the inventory.
    pub(crate) fn forget(&mut self, id: &ObjectId) {
        self.objects.remove(id);
        self.hidden.remove(id);
        self.jobs.remove(id);
        self.restarts.remove(id);
    }

    /// A new cluster gets everything anew. History stays.
    pub(crate) fn move_to_cluster(&mut self, uid: &str) {
        if self.node.cluster.as_deref() == Some(uid) {
            return;
        }
        if self.node.cluster.is_some() {
            self.objects = Inventory::default();
            self.hidden.clear();
            self.jobs.clear();
            self.restarts.clear();
            for addon in self.addons.values_mut() {
                update(addon, |addon| {
                    addon.superseded = None;
                    addon.fallback = None;
                    addon.held_change = None;
                });
            }
        }
        self.update_node(|node| node.cluster = Some(uid.into()));
    }
}

/// Leaves the value shared if nothing really changes, so that the store can skip it at a glance.
fn update<T: Clone + PartialEq>(shared: &mut Arc<T>, change: impl FnOnce(&mut T)) {
    let mut copy = T::clone(shared);
    change(&mut copy);
    if copy != **shared {
        *shared = Arc::new(copy);
    }
}
