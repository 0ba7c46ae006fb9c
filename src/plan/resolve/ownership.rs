//! Which addon owns each object, where more than one could.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::dependencies::find;
use crate::model::{Addon, Addons, Standing};
use crate::object::{Manifest, ObjectId};

/// The addon that owns each declared object.
pub(crate) type Ownership = HashMap<ObjectId, Arc<str>>;

/// The highest rank wins, and among equals the first addon by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The addon is not to be applied. It takes nothing, but what it declares is not pruned.
    Idle,
    /// A chart asks for the Namespace to exist. Any addon that declares it may have it.
    /// The chart with the fewest dependencies wins, so that none waits for one that needs it.
    Implied(Reverse<usize>),
    OwningImplied,
    Bundle,
    OwningBundle,
    /// It keeps its objects from a bundle, but they can still be moved to another file.
    SkippedFile,
    File,
    OwningFile,
}

/// Also sets `lost_to` in the slots of the addons that do not get an object.
///
/// `present_owner` names the addon that has an object now. `is_elsewhere` tells whether an addon
/// declares an object on another node.
pub(crate) fn assign(
    addons: &mut Addons,
    present_owner: impl Fn(&ObjectId) -> Option<Arc<str>>,
    is_elsewhere: impl Fn(&str, &ObjectId) -> bool,
) -> Ownership {
    let mut best: HashMap<ObjectId, (Rank, Arc<str>)> = HashMap::new();
    let competes = |addon: &&Addon| match addon.standing {
        Standing::Foreign(_) => addon.origin.is_file(),
        _ => !addon.is_dropped(),
    };
    for addon in addons.values().filter(competes) {
        for (slot, manifest) in addon.objects() {
            let owner = present_owner(&slot.id);
            let mut bid = (
                rank(addon, addons, manifest, owner.as_ref() == Some(&addon.name)),
                Arc::clone(&addon.name),
            );
            if let Some(owner) = owner
                && let Some(theirs) =
                    silent_owners_rank(addons.get(&owner), || is_elsewhere(&owner, &slot.id))
                && theirs >= bid.0
            {
                bid = (theirs, owner);
            }
            if best.get(&slot.id).is_none_or(|(rank, _)| bid.0 > *rank) {
                best.insert(slot.id.clone(), bid);
            }
        }
    }

    let owners: Ownership = best
        .into_iter()
        .map(|(id, (_, owner))| (id, owner))
        .collect();
    for addon in addons.values_mut() {
        for slot in &mut addon.slots {
            slot.lost_to = owners
                .get(&slot.id)
                .filter(|owner| **owner != addon.name)
                .cloned();
        }
    }
    owners
}

/// An owner that cannot speak for itself on this node keeps what it has.
fn silent_owners_rank(owner: Option<&Addon>, is_elsewhere: impl Fn() -> bool) -> Option<Rank> {
    let Some(owner) = owner else {
        return is_elsewhere().then_some(Rank::OwningFile);
    };
    match (&owner.standing, owner.origin.is_file()) {
        (Standing::Unknown(_), true) => Some(Rank::OwningFile),
        (Standing::Superseded(_), true) => is_elsewhere().then_some(Rank::OwningFile),
        (Standing::Skipped(_) | Standing::Frozen(_) | Standing::Foreign(_), true) => {
            Some(Rank::SkippedFile)
        }
        (Standing::Skipped(_) | Standing::Frozen(_) | Standing::Unknown(_), false) => {
            Some(Rank::OwningBundle)
        }
        _ => None,
    }
}

fn rank(addon: &Addon, addons: &Addons, manifest: &Manifest, is_owner: bool) -> Rank {
    match (addon.origin.is_file(), is_owner) {
        (_, true) if manifest.is_implied() => Rank::OwningImplied,
        (_, false) if manifest.is_implied() && addon.is_active() => {
            Rank::Implied(Reverse(count_dependencies(addon, addons)))
        }
        (true, true) => Rank::OwningFile,
        (false, true) => Rank::OwningBundle,
        _ if !addon.is_active() => Rank::Idle,
        (true, false) => Rank::File,
        (false, false) => Rank::Bundle,
    }
}

/// How many addons `addon` depends on, directly or through others.
fn count_dependencies(addon: &Addon, addons: &Addons) -> usize {
    let mut found = BTreeSet::new();
    let mut unvisited = vec![addon];
    while let Some(addon) = unvisited.pop() {
        for typed in addon.depends_on() {
            if let Some(name) = find(typed, addons.keys().map(Arc::as_ref))
                && found.insert(name)
            {
                unvisited.extend(addons.get(name));
            }
        }
    }
    found.len()
}
