//! An object of the inventory that no addon declares any more.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::Tracked;
use crate::object::ObjectId;
use crate::plan::observed::Seen;
use crate::plan::stage::Stage;
use crate::plan::view::View;
use crate::record::Entry;
use crate::report::Cause;

/// Deleting one of these deletes data, or other objects.
const NEVER_BY_ITSELF: [&str; 4] = [
    "/Namespace",
    "/PersistentVolume",
    "/PersistentVolumeClaim",
    "apiextensions.k8s.io/CustomResourceDefinition",
];

#[derive(Clone, Debug)]
pub(crate) struct Leftover {
    pub(crate) id: ObjectId,
    pub(crate) addon: Arc<str>,
    pub(crate) tracked: Arc<Tracked>,
    /// `None` if the object is gone, or could not be read.
    pub(crate) seen: Option<Arc<Seen>>,
    /// Why it would be deleted.
    pub(crate) cause: Cause,
    pub(crate) fate: Fate,
}

/// The strings are reasons, as `status` shows them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It is gone or no longer ours, and leaves the inventory.
    Forget,
    /// Other nodes still have its addon. The last one to drop that prunes it.
    LeftToPeers,
    /// `pruneAfter` has not passed.
    NotDue,
    /// Its addon has objects that are still to be written, and one of them may be its successor.
    AddonUnapplied,
    /// The release that has dropped it has not been healthy yet.
    AwaitsRelease(String),
    /// The command is for other addons.
    NotCovered,
    /// It is a Helm hook now, and leaves the inventory once its run is stored.
    Hook,
    /// It stays for now.
    Wait(String),
    /// A pod that stays still needs it.
    InUse(String),
    /// It goes as soon as something else has gone that is on its way out.
    After(String),
    /// It has been deleted, and waits for this.
    Terminating(String),
    /// It stays until `prune --yes`.
    Orphan(String),
    /// `prune` leaves it to `apply`, unless it turns out to be an orphan by what it takes along.
    NoOrphan,
    Delete,
}

impl Fate {
    /// Whether the object may be deleted early, where the change that drops it cannot be made otherwise.
    pub(crate) fn may_make_way(&self) -> bool {
        matches!(
            self,
            Self::Delete
                | Self::NotDue
                | Self::AddonUnapplied
                | Self::AwaitsRelease(_)
                | Self::After(_)
                | Self::InUse(_)
        )
    }

    /// Whether nothing but the order of pruning could keep `apply` from deleting the object.
    pub(super) fn may_be_delayed(&self) -> bool {
        matches!(self, Self::Delete | Self::NotDue | Self::NoOrphan)
    }

    /// Whether the object will go without anyone's help.
    pub(super) fn is_going(&self) -> bool {
        matches!(
            self,
            Self::NotDue | Self::After(_) | Self::Terminating(_) | Self::Delete
        )
    }
}

pub(super) fn is_never_pruned_by_itself(id: &ObjectId) -> bool {
    NEVER_BY_ITSELF.contains(&id.group_kind())
}

/// What other nodes declare, in addons whose copy on this node does not count.
pub(super) fn declared_elsewhere<'a>(view: View<'a>) -> HashSet<&'a ObjectId> {
    let declared = entries_elsewhere(view).filter(|entry| !entry.dropped);
    declared.map(|entry| &entry.id).collect()
}

/// The leftovers of those addons, which are the other nodes' to prune.
pub(super) fn dropped_elsewhere<'a>(view: View<'a>) -> impl Iterator<Item = &'a ObjectId> {
    let dropped = entries_elsewhere(view).filter(|entry| entry.dropped);
    dropped.map(|entry| &entry.id)
}

fn entries_elsewhere<'a>(view: View<'a>) -> impl Iterator<Item = &'a Entry> {
    let desired = view.desired;
    let is_applied_here = move |name: &str| match desired.addons.get(name) {
        Some(addon) => addon.is_active(),
        None => view.inputs.addons.contains_key(name),
    };
    let records = desired.node.records.iter();
    records
        .filter(move |(name, _)| desired.node.has_peers(name) && !is_applied_here(name))
        .flat_map(|(_, record)| &record.status.inventory)
}

pub(super) fn is_custom_resource(id: &ObjectId) -> bool {
    Stage::of_pruning(id) == Stage::PruneCustomResources
}

/// Whether an operator may need an object of this kind to finalize its resources.
pub(super) fn may_serve_a_finalizer(id: &ObjectId) -> bool {
    matches!(
        Stage::of_pruning(id),
        Stage::PruneWorkloads | Stage::PruneConfiguration
    )
}
