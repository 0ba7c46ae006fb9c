//! Which addon owns each object, where more than one could.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Addon, Standing};
use crate::object::ObjectId;
use crate::report::SourceKind;

/// Sets [`super::Slot::lost_to`], and returns the owner of every declared object.
///
/// `present_owner` names the addon that has an object now. `is_elsewhere` tells of an addon that
/// only other nodes have, whether it declares an object.
pub(crate) fn assign(
    addons: &mut BTreeMap<Arc<str>, Addon>,
    present_owner: impl Fn(&ObjectId) -> Option<Arc<str>>,
    is_elsewhere: impl Fn(&str, &ObjectId) -> bool,
) -> HashMap<ObjectId, Arc<str>> {
    let mut best: HashMap<ObjectId, (Rank, Arc<str>)> = HashMap::new();
    for addon in addons.values().filter(|addon| !addon.is_dropped() && !matches!(addon.standing, Standing::Foreign(_)))
    {
        for slot in &addon.slots {
            let owner = present_owner(&slot.id);
            // An owner that cannot speak for itself keeps what it has.
            let silent = owner.as_ref().filter(|owner| match addons.get(*owner) {
                Some(it) => matches!(it.standing, Standing::Unknown(_)) && it.source == SourceKind::File,
                None => is_elsewhere(owner, &slot.id),
            });
            let rank = rank(addon, owner.as_ref() == Some(&addon.name));
            let bid = silent.map_or((rank, &addon.name), |owner| (Rank::OwningFile, owner));
            if best.get(&slot.id).is_none_or(|(rank, _)| bid.0 > *rank) {
                best.insert(slot.id.clone(), (bid.0, Arc::clone(bid.1)));
            }
        }
    }
    for addon in addons.values_mut() {
        for slot in &mut addon.slots {
            slot.lost_to = best.get(&slot.id).map(|(_, owner)| owner).filter(|owner| **owner != addon.name).cloned();
        }
    }
    best.into_iter().map(|(id, (_, owner))| (id, owner)).collect()
}

/// The highest wins, and of equals the first by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Not to be applied. It takes nothing, but what it declares is not pruned.
    Idle,
    Bundle,
    OwningBundle,
    File,
    OwningFile,
}

fn rank(addon: &Addon, owns: bool) -> Rank {
    match (addon.source, owns) {
        (SourceKind::File, true) => Rank::OwningFile,
        (SourceKind::Bundle, true) => Rank::OwningBundle,
        _ if !addon.is_active() => Rank::Idle,
        (SourceKind::File, false) => Rank::File,
        (SourceKind::Bundle, false) => Rank::Bundle,
    }
}
