//! Which addon owns each object, where more than one could.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Addon, Addons, Standing};
use crate::object::ObjectId;
use crate::report::SourceKind;

/// The addon that owns each declared object.
pub(crate) type Ownership = HashMap<ObjectId, Arc<str>>;

/// Sets [`super::Slot::lost_to`] too.
///
/// `present_owner` names the addon that has an object now. `is_elsewhere` tells of an addon that
/// only other nodes have, whether it declares an object.
pub(crate) fn assign(
    addons: &mut Addons,
    present_owner: impl Fn(&ObjectId) -> Option<Arc<str>>,
    is_elsewhere: impl Fn(&str, &ObjectId) -> bool,
) -> Ownership {
    let mut best: HashMap<ObjectId, (Rank, Arc<str>)> = HashMap::new();
    for addon in addons
        .values()
        .filter(|addon| !addon.is_dropped() && !matches!(addon.standing, Standing::Foreign(_)))
    {
        for slot in &addon.slots {
            let owner = present_owner(&slot.id);
            let absentee = owner.as_ref().and_then(|owner| {
                Some((
                    absentee_rank(addons.get(owner), || is_elsewhere(owner, &slot.id))?,
                    owner,
                ))
            });
            let rank = rank(addon, owner.as_ref() == Some(&addon.name));
            let bid = absentee
                .filter(|(theirs, _)| *theirs >= rank)
                .unwrap_or((rank, &addon.name));
            if best.get(&slot.id).is_none_or(|(rank, _)| bid.0 > *rank) {
                best.insert(slot.id.clone(), (bid.0, Arc::clone(bid.1)));
            }
        }
    }
    for addon in addons.values_mut() {
        for slot in &mut addon.slots {
            slot.lost_to = best
                .get(&slot.id)
                .map(|(_, owner)| owner)
                .filter(|owner| **owner != addon.name)
                .cloned();
        }
    }
    best.into_iter()
        .map(|(id, (_, owner))| (id, owner))
        .collect()
}

/// The highest wins, and of equals the first by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Not to be applied. It takes nothing, but what it declares is not pruned.
    Idle,
    Bundle,
    OwningBundle,
    /// It keeps its objects from a bundle, but they can still be moved to another file.
    SkippedFile,
    File,
    OwningFile,
}

/// An owner that cannot speak for itself here keeps what it has.
fn absentee_rank(owner: Option<&Addon>, is_elsewhere: impl Fn() -> bool) -> Option<Rank> {
    match owner.map(|owner| (owner.source, &owner.standing)) {
        Some((SourceKind::File, Standing::Unknown(_))) => Some(Rank::OwningFile),
        None | Some((SourceKind::File, Standing::Superseded(_))) => {
            is_elsewhere().then_some(Rank::OwningFile)
        }
        Some((SourceKind::File, Standing::Skipped(_) | Standing::Frozen(_))) => {
            Some(Rank::SkippedFile)
        }
        Some((
            SourceKind::Bundle,
            Standing::Skipped(_) | Standing::Frozen(_) | Standing::Unknown(_),
        )) => Some(Rank::OwningBundle),
        Some(_) => None,
    }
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
