//! What this node wants of the cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::foreign::{adoption_obstacle, foreign_reason, telling_objects};
use super::former_hash::keep_former_hash;
use super::node::Node;
use super::ownership::{Ownership, assign};
use super::peers::{LastClaims, Peers};
use super::placement::DefinedKinds;
use crate::model::{Addon, Addons, Memory, Scope, Standing};
use crate::object::{Manifest, ObjectId, Problem};
use crate::peers::Claims;
use crate::plan::observed::{Observed, Sight};
use crate::plan::request::{Operation, Request};

#[derive(Debug, Default)]
pub(crate) struct Desired {
    pub(crate) node: Node,
    /// The addons that the pass has read. No other addon is tied to them.
    pub(crate) scope: Scope,
    pub(crate) addons: Addons,
    pub(crate) defined_kinds: DefinedKinds,
    pub(crate) owners: Ownership,
    /// The claims that each addon's record should have. Any other record is left alone.
    pub(crate) claims: HashMap<Arc<str>, Claims>,
}

/// Completes `desired`, which comes with its addons placed and without owners or claims.
pub(crate) fn resolve(
    mut desired: Desired,
    observed: &Observed,
    memory: &Memory,
    last_claims: &LastClaims,
    request: &Request,
) -> Desired {
    let node = &desired.node;
    for addon in desired.addons.values_mut() {
        if addon.is_active() {
            if *request.operation_on(&addon.name) != Operation::Adopt {
                stand_back(addon, observed, memory);
            } else if let Some(obstacle) = adoption_obstacle(addon, observed) {
                addon.fail(vec![Problem::of_file(&addon.name, obstacle)]);
            }
        }
        let record = node.records.get(&addon.name).map(Arc::as_ref);
        keep_former_hash(addon, memory, record.map(|record| &record.spec.claims));
        let peers = Peers {
            release: node.releases.of(&addon.name),
            behind: node.releases.behind(&addon.name, record),
            node: &node.name,
            record,
            memory: memory.addon(&addon.name),
            last_claim: last_claims.get(&addon.name),
            insist: request.insist && request.covers(&addon.name),
        };
        // After a failed mount only a file that is new to the cluster may be claimed.
        let may_claim = !node.is_frozen || (record.is_none() && addon.origin.is_file());
        if let Some(claims) = peers.consult(addon)
            && may_claim
        {
            desired.claims.insert(Arc::clone(&addon.name), claims);
        }
    }

    let present_owner =
        |id: &ObjectId| match observed.live(id).and_then(|seen| seen.owner.as_deref()) {
            Some(owner) => Some(owner.into()),
            None => {
                let tracked = memory.tracked(id).filter(|tracked| tracked.uid.is_some());
                tracked.map(|tracked| Arc::clone(&tracked.owner))
            }
        };
    let renamed = possibly_renamed(&desired.addons, node);
    let is_elsewhere = |addon: &str, id: &ObjectId| {
        let is_yielded = node.addons_of_duplicates.contains(addon) && renamed.contains(id);
        let mut inventory = node
            .records
            .get(addon)
            .into_iter()
            .flat_map(|record| &record.status.inventory);
        node.has_peers(addon)
            && !is_yielded
            && inventory.any(|entry| entry.id == *id && !entry.dropped)
    };
    desired.owners = assign(&mut desired.addons, present_owner, is_elsewhere);
    desired
}

/// Keeps an addon from being installed over, or beside, someone else's.
fn stand_back(addon: &mut Addon, observed: &Observed, memory: &Memory) {
    let mut telling = telling_objects(addon, observed).into_iter();
    if let Some(id) = telling.find(|id| matches!(observed.sight(id), Sight::Unknown)) {
        let problem = Problem {
            object: Some(id.to_string()),
            ..Problem::of_file(&addon.name, "it cannot be read")
        };
        addon.fail(vec![problem]);
    } else if let Some(reason) = foreign_reason(addon, observed, &memory.node.facts) {
        addon.standing = Standing::Foreign(reason);
    }
}

/// The objects of addons that are new to the cluster. A duplicate node yields those, because its
/// file may be our own under an earlier name.
fn possibly_renamed(addons: &Addons, node: &Node) -> HashSet<ObjectId> {
    if node.addons_of_duplicates.is_empty() {
        return HashSet::new();
    }
    addons
        .values()
        .filter(|addon| addon.is_active() && !node.records.contains_key(&addon.name))
        .flat_map(|addon| &addon.slots)
        .map(|slot| slot.id.clone())
        .collect()
}

impl Desired {
    /// The addon that owns an object, and its manifest there.
    pub(crate) fn declared(&self, id: &ObjectId) -> Option<(&Addon, &Manifest)> {
        let addon = self.addons.get(self.owners.get(id)?)?;
        Some((addon, addon.manifest(id)?))
    }

    /// The addons that `request` is about.
    pub(crate) fn targets<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a Addon> {
        self.addons
            .values()
            .filter(|addon| request.covers(&addon.name))
    }

    /// The objects in the inventories of the addons in scope that no addon declares any more.
    pub(crate) fn undeclared<'a>(
        &'a self,
        memory: &'a Memory,
    ) -> impl Iterator<Item = (&'a Addon, &'a ObjectId)> {
        let inventory = memory.objects.owned_by(self.addons.keys());
        inventory.into_iter().filter_map(|(id, tracked)| {
            let addon = self.addons.get(&tracked.owner)?;
            let is_known = addon.is_active() || addon.is_dropped();
            (is_known && !self.owners.contains_key(id)).then_some((addon, id))
        })
    }
}
