//! Loading the node's [`Memory`], and storing what has changed in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Batch, Database};
use super::{Content, Error, Store, history};
use crate::model::Rendered;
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
    database
        .scan(prefix)
        .map(|entry| entry.map(|(key, value)| (key.into(), value)))
        .collect()
}

/// How much of the node's memory a commit is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// See [`Memory::part`].
    Part,
}

type NewRevision = (Arc<str>, u32, Arc<Rendered>);

impl Store {
    /// Stores what differs from the last commit, with the content of new revisions, and drops the
    /// history that `memory` no longer lists. Touches no file if nothing differs.
    pub(crate) async fn commit(
        &self,
        memory: Memory,
        extent: Extent,
        revisions: Vec<NewRevision>,
    ) -> Result<(), Error> {
        self.write(move |database, stored| {
            // In this order, any first part leaves a store that is only stale.
            let mut batch = database.batch();
            for (addon, revision, rendered) in revisions {
                batch.put(
                    &history::revision_key(&addon, revision),
                    &Content::of(&rendered),
                )?;
            }
            diff(
                &mut batch,
                OBJECTS,
                extent,
                &stored.objects,
                &memory.objects,
            )?;
            diff(
                &mut batch,
                BUNDLES,
                extent,
                &stored.bundles,
                &memory.bundles,
            )?;
            for addon in diff(&mut batch, ADDONS, extent, &stored.addons, &memory.addons)? {
                history::trim(
                    database,
                    &mut batch,
                    addon,
                    memory.addons.get(addon).map(Arc::as_ref),
                )?;
            }
            if extent == Extent::Whole && stored.node != memory.node {
                batch.put(NODE, &memory.node)?;
            }
            batch.commit()?;
            match extent {
                Extent::Whole => *stored = memory,
                Extent::Part => stored.take_in(memory),
            }
            Ok(())
        })
        .await
    }
}

/// Puts the differences in `batch`, and returns their keys.
fn diff<'a, K: Ord + AsRef<str>, V: PartialEq + Serialize>(
    batch: &mut Batch<'_>,
    prefix: &str,
    extent: Extent,
    old: &'a BTreeMap<K, Arc<V>>,
    new: &'a BTreeMap<K, Arc<V>>,
) -> Result<Vec<&'a K>, Error> {
    let is_stored = |key: &K, value: &Arc<V>| {
        old.get(key)
            .is_some_and(|old| Arc::ptr_eq(old, value) || old == value)
    };
    let mut changed: Vec<_> = new
        .iter()
        .filter(|(key, value)| !is_stored(key, value))
        .map(|(key, _)| key)
        .collect();
    if extent == Extent::Whole {
        changed.extend(old.keys().filter(|key| !new.contains_key(key)));
    }
    for key in &changed {
        let name = format!("{prefix}{}", key.as_ref());
        match new.get(key) {
            Some(value) => batch.put(&name, value)?,
            None => batch.remove(&name)?,
        }
    }
    Ok(changed)
}
