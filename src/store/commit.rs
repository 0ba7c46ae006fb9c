//! Stores what has changed in the node's [`Memory`].

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::database::Batch;
use super::error::Error;
use super::handle::Store;
use super::history::{self, Content};
use super::memory::{ADDONS, BUNDLES, JOBS, NODE, OBJECTS, RESTARTS};
use crate::model::{Memory, Rendered, Restart};
use crate::object::ObjectId;

/// An addon's name, the number of a revision, and its content.
type NewRevision = (Arc<str>, u32, Arc<Rendered>);

/// Whether restarts that are stored and that the memory lacks are still to come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intents {
    /// A unit that is still running may have stored them.
    Pending,
    Settled,
}

impl Store {
    /// Stores what differs from the last commit, with the content of new revisions, and drops the
    /// history that `memory` no longer lists. Touches no file if nothing differs.
    pub(crate) async fn commit(
        &self,
        mut memory: Memory,
        revisions: Vec<NewRevision>,
        intents: Intents,
    ) -> Result<(), Error> {
        self.write(move |database, stored| {
            if intents == Intents::Pending {
                memory.restarts.extend(stored.restarts.clone());
            }
            // In this order, any first part leaves a store that is only stale.
            let mut batch = database.batch();
            for (addon, revision, rendered) in revisions {
                batch.put(
                    &history::revision_key(&addon, revision),
                    &Content::of(&rendered),
                )?;
            }
            put_differences(&mut batch, JOBS, &stored.jobs, &memory.jobs)?;
            put_differences(&mut batch, RESTARTS, &stored.restarts, &memory.restarts)?;
            put_differences(&mut batch, OBJECTS, &stored.objects, &memory.objects)?;
            put_differences(&mut batch, BUNDLES, &stored.bundles, &memory.bundles)?;
            for addon in put_differences(&mut batch, ADDONS, &stored.addons, &memory.addons)? {
                history::trim(database, &mut batch, addon, memory.addon(addon))?;
            }
            if stored.node != memory.node {
                batch.put(NODE, &memory.node)?;
            }
            batch.commit()?;
            *stored = memory;
            Ok(())
        })
        .await
    }

    /// Durable once it returns.
    pub(crate) async fn remember_restarts(
        &self,
        restarts: Vec<(ObjectId, Restart)>,
    ) -> Result<(), Error> {
        self.write(move |database, stored| {
            let mut batch = database.batch();
            for (workload, restart) in restarts {
                batch.put(&format!("{RESTARTS}{}", workload.as_str()), &restart)?;
                stored.restarts.insert(workload, Arc::new(restart));
            }
            batch.commit()
        })
        .await
    }
}

/// Returns the keys that differ. Both maps are sorted, so one walk through them finds those.
fn put_differences<'a, K: Ord + AsRef<str>, V: PartialEq + Serialize>(
    batch: &mut Batch<'_>,
    prefix: &str,
    old: &'a BTreeMap<K, Arc<V>>,
    new: &'a BTreeMap<K, Arc<V>>,
) -> Result<Vec<&'a K>, Error> {
    let mut changed = Vec::new();
    let mut old = old.iter().peekable();
    for (key, value) in new {
        while let Some((removed, _)) = old.next_if(|(old_key, _)| *old_key < key) {
            changed.push(removed);
        }
        let before = old.next_if(|(old_key, _)| *old_key == key);
        if before.is_none_or(|(_, before)| !Arc::ptr_eq(before, value) && before != value) {
            changed.push(key);
        }
    }
    changed.extend(old.map(|(removed, _)| removed));

    for key in &changed {
        let name = format!("{prefix}{}", key.as_ref());
        match new.get(key) {
            Some(value) => batch.put(&name, value)?,
            None => batch.remove(&name)?,
        }
    }
    Ok(changed)
}
