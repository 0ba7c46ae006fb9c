//! The objects that a node has applied, by their identity and by their addon.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use super::scope::Scope;
use super::tracked::Tracked;
use crate::object::ObjectId;

type ById = BTreeMap<ObjectId, Arc<Tracked>>;

/// It reads as a map by identity. Copies share their content until one of them changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inventory {
    by_id: Arc<ById>,
    /// So that a pass over one addon does not go through the objects of all others.
    by_owner: Arc<BTreeMap<Arc<str>, BTreeSet<ObjectId>>>,
}

impl Inventory {
    /// The objects of the addons in `scope`, in the order of their identities.
    pub(crate) fn in_scope(&self, scope: &Scope) -> Vec<(&ObjectId, &Arc<Tracked>)> {
        match scope {
            Scope::All => self.by_id.iter().collect(),
            Scope::Addons(names) => self.owned_by(names),
        }
    }

    /// The objects of these addons, in the order of their identities.
    pub(crate) fn owned_by<'a>(
        &self,
        addons: impl IntoIterator<Item = &'a Arc<str>>,
    ) -> Vec<(&ObjectId, &Arc<Tracked>)> {
        let ids = addons
            .into_iter()
            .filter_map(|addon| self.by_owner.get(addon))
            .flatten();
        let mut objects: Vec<_> = ids.filter_map(|id| self.by_id.get_key_value(id)).collect();
        objects.sort_by_key(|(id, _)| *id);
        objects
    }

    /// The addons that have any object.
    pub(crate) fn owners(&self) -> impl Iterator<Item = &Arc<str>> {
        self.by_owner.keys()
    }

    pub(crate) fn insert(&mut self, id: ObjectId, tracked: Arc<Tracked>) {
        if self
            .by_id
            .get(&id)
            .is_none_or(|before| before.owner != tracked.owner)
        {
            self.remove(&id);
            let by_owner = Arc::make_mut(&mut self.by_owner);
            by_owner
                .entry(Arc::clone(&tracked.owner))
                .or_default()
                .insert(id.clone());
        }
        Arc::make_mut(&mut self.by_id).insert(id, tracked);
    }

    pub(crate) fn remove(&mut self, id: &ObjectId) {
        let Some(owner) = self.by_id.get(id).map(|tracked| Arc::clone(&tracked.owner)) else {
            return;
        };
        Arc::make_mut(&mut self.by_id).remove(id);
        let by_owner = Arc::make_mut(&mut self.by_owner);
        if let Some(ids) = by_owner.get_mut(&owner) {
            ids.remove(id);
            if ids.is_empty() {
                by_owner.remove(&owner);
            }
        }
    }

    /// Whether neither has changed since one was copied from the other.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.by_id, &other.by_id)
    }
}

impl Deref for Inventory {
    type Target = ById;

    fn deref(&self) -> &ById {
        &self.by_id
    }
}

impl From<ById> for Inventory {
    fn from(objects: ById) -> Self {
        let mut inventory = Self::default();
        for (id, tracked) in objects {
            inventory.insert(id, tracked);
        }
        inventory
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_objects_of_a_scope_are_those_that_a_search_of_all_would_find() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut inventory = Inventory::default();
        let scope = Scope::Addons(["a".into(), "b".into()].into());
        for _ in 0..500 {
            let (before, objects_before) = (inventory.clone(), ById::clone(&inventory));
            let id = ObjectId::new("", "ConfigMap", "default", &random.u8(..6).to_string());
            match random.choice(["a", "b", "c", ""]).unwrap() {
                "" => inventory.remove(&id),
                owner => inventory.insert(
                    id,
                    Arc::new(Tracked {
                        owner: owner.into(),
                        ..Tracked::default()
                    }),
                ),
            }

            let found = inventory
                .iter()
                .filter(|(_, tracked)| scope.covers(&tracked.owner));
            assert_eq!(inventory.in_scope(&scope), Vec::from_iter(found));
            let owners = BTreeSet::from_iter(inventory.values().map(|tracked| &tracked.owner));
            assert!(inventory.owners().eq(owners));
            assert_eq!(*before, objects_before);
        }
    }
}
