//! Loading the node's [`Memory`], and storing what has changed in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Batch, Database};
use super::{Content, Error, Store, history};
use crate::plan::Memory;

const NODE: &str = "node";
const ADDONS: &str = "addon/";
const BUNDLES: &str = "bundle/";
pub(super) const OBJECTS: &str = "object/";

pub(super) fn load(database: &Database) -> Result<Memory, Error> {
    Ok(Memory {
        node: database.get(NODE)?.unwrap_or_default(),
        addons: load_map(database, ADDONS)?,
        bundles: load_map(database, BUNDLES)?,
        objects: load_map(database, OBJECTS)?,
    })
}

fn load_map<K: Ord + From<String>, V: DeserializeOwned>(
    database: &Database,
    prefix: &str,
) -> Result<BTreeMap<K, V>, Error> {
    database.scan(prefix).map(|entry| entry.map(|(key, value)| (key.into(), value))).collect()
}

impl Store {
    /// Stores what differs from the last commit, with the content of new revisions, and drops the
    /// history that `memory` no longer lists. Touches no file if nothing differs.
    pub(crate) async fn commit(&self, memory: Memory, revisions: Vec<(Arc<str>, u32, Content)>) -> Result<(), Error> {
        self.write(move |database, stored| {
            // In this order, any first part leaves a store that is only stale.
            let mut batch = Batch::default();
            for (addon, revision, content) in revisions {
                batch.put(history::revision_key(&addon, revision), &content);
            }
            diff(&mut batch, OBJECTS, &stored.objects, &memory.objects);
            diff(&mut batch, BUNDLES, &stored.bundles, &memory.bundles);
            for addon in diff(&mut batch, ADDONS, &stored.addons, &memory.addons) {
                history::trim(database, &mut batch, addon, memory.addons.get(addon).map(Arc::as_ref))?;
            }
            if stored.node != memory.node {
                batch.put(NODE.into(), &memory.node);
            }
            database.commit(batch)?;
            *stored = memory;
            Ok(())
        })
        .await
    }
}

/// Puts the differences in `batch`, and returns their keys.
fn diff<'a, K: Ord + AsRef<str>, V: PartialEq + Serialize>(
    batch: &mut Batch,
    prefix: &str,
    old: &'a BTreeMap<K, Arc<V>>,
    new: &'a BTreeMap<K, Arc<V>>,
) -> Vec<&'a K> {
    let mut changed = Vec::new();
    // Both are sorted, so one walk finds every difference.
    let mut old = old.iter().peekable();
    for (key, value) in new {
        while let Some((gone, _)) = old.next_if(|(known, _)| *known < key) {
            changed.push((gone, None));
        }
        if old
            .next_if(|(known, _)| *known == key)
            .is_none_or(|(_, before)| !Arc::ptr_eq(before, value) && before != value)
        {
            changed.push((key, Some(value)));
        }
    }
    changed.extend(old.map(|(gone, _)| (gone, None)));
    for (key, value) in &changed {
        let key = format!("{prefix}{}", key.as_ref());
        match value {
            Some(value) => batch.put(key, value),
            None => batch.remove(key),
        }
    }
    changed.into_iter().map(|(key, _)| key).collect()
}
