//! The keys of the node's [`Memory`], and loading it.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use super::database::{Batch, Database};
use super::error::Error;
use super::hidden::{add_addons, add_objects, hidden};
use crate::model::{Memory, Tracked};
use crate::object::ObjectId;

pub(super) const NODE: &str = "node";
pub(super) const ADDONS: &str = "addon/";
pub(super) const BUNDLES: &str = "bundle/";
pub(super) const OBJECTS: &str = "object/";
/// Version 0.1 does not read these two, and so leaves them as they are.
pub(super) const JOBS: &str = "job/";
pub(super) const RESTARTS: &str = "restart/";

pub(super) fn load_memory(database: &Database) -> Result<Memory, Error> {
    let mut memory = Memory {
        node: database.get(NODE)?.unwrap_or_default(),
        addons: load_map(database, ADDONS)?,
        bundles: load_map(database, BUNDLES)?,
        objects: load_map(database, OBJECTS)?.into(),
        hidden: BTreeSet::new(),
        jobs: load_map(database, JOBS)?,
        restarts: load_map(database, RESTARTS)?,
    };
    add_objects(&mut memory, load_map(database, &hidden(OBJECTS))?);
    add_addons(&mut memory, load_map(database, &hidden(ADDONS))?);
    Ok(memory)
}

/// Stores an object of the inventory under the one of its two keys that `memory` calls for.
pub(super) fn put_object(
    batch: &mut Batch<'_>,
    memory: &Memory,
    id: &ObjectId,
    tracked: Option<&Tracked>,
) -> Result<(), Error> {
    let visible = format!("{OBJECTS}{}", id.as_str());
    if memory.hidden.contains(id) {
        batch.set(&hidden(&visible), tracked)?;
        batch.remove(&visible)
    } else {
        batch.set(&visible, tracked)?;
        batch.remove(&hidden(&visible))
    }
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
