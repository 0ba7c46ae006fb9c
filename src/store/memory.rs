//! The keys of the node's [`Memory`], and loading it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::database::Database;
use super::error::Error;
use crate::model::Memory;

pub(super) const NODE: &str = "node";
pub(super) const ADDONS: &str = "addon/";
pub(super) const BUNDLES: &str = "bundle/";
pub(super) const OBJECTS: &str = "object/";
/// Version 0.1 does not read these two, and so leaves them as they are.
pub(super) const JOBS: &str = "job/";
pub(super) const RESTARTS: &str = "restart/";

pub(super) fn load_memory(database: &Database) -> Result<Memory, Error> {
    Ok(Memory {
        node: database.get(NODE)?.unwrap_or_default(),
        addons: load_map(database, ADDONS)?,
        bundles: load_map(database, BUNDLES)?,
        objects: load_map(database, OBJECTS)?,
        jobs: load_map(database, JOBS)?,
        restarts: load_map(database, RESTARTS)?,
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
