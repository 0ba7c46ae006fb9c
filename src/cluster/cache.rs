//! What a feed knows of its objects, and which of them have changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::object::ObjectId;

pub(super) struct Cache<T> {
    entries: HashMap<ObjectId, Entry<T>>,
    /// The resource version that the list and the watch have reached.
    pub(super) version: String,
    /// The objects whose changes the feed's owner has not taken yet.
    pub(super) changed: HashSet<ObjectId>,
}

struct Entry<T> {
    version: u64,
    item: Arc<T>,
}

impl<T: PartialEq> Cache<T> {
    pub(super) fn new() -> Self {
        Self {
            entries: HashMap::new(),
            version: String::new(),
            changed: HashSet::new(),
        }
    }

    pub(super) fn get(&self, id: &ObjectId) -> Option<&Arc<T>> {
        Some(&self.entries.get(id)?.item)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&ObjectId, &Arc<T>)> {
        self.entries.iter().map(|(id, entry)| (id, &entry.item))
    }

    /// Stores the item unless a later version is known. Returns whether it differs from what was stored.
    pub(super) fn put(&mut self, id: &ObjectId, version: u64, item: Arc<T>) -> bool {
        if self.has_later_than(id, version) {
            return false;
        }
        let differs = self.get(id) != Some(&item);
        self.entries.insert(id.clone(), Entry { version, item });
        differs
    }

    /// Removes an object that did not exist at `version`, unless a later version is known. Returns whether it did.
    pub(super) fn remove(&mut self, id: &ObjectId, version: u64) -> bool {
        !self.has_later_than(id, version) && self.entries.remove(id).is_some()
    }

    pub(super) fn note_change(&mut self, id: ObjectId) {
        self.changed.insert(id);
    }

    /// The response to one of our own writes can arrive before the watch or the list has come that far.
    fn has_later_than(&self, id: &ObjectId, version: u64) -> bool {
        let entry = self.entries.get(id);
        entry.is_some_and(|entry| entry.version > version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_newer_and_different_item_is_a_change() {
        let id = ObjectId::new("", "ConfigMap", "default", "web");
        let mut cache = Cache::new();
        assert!(cache.put(&id, 5, Arc::new("first")));
        assert!(!cache.put(&id, 7, Arc::new("first")));
        assert!(!cache.put(&id, 6, Arc::new("stale")));
        assert!(!cache.remove(&id, 6));
        assert_eq!(cache.get(&id), Some(&Arc::new("first")));
        assert!(cache.put(&id, 8, Arc::new("second")));
        assert!(cache.remove(&id, 9));
        assert!(!cache.remove(&id, 9));
    }
}
