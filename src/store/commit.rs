//! Stores what has changed in the node's [`Memory`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::database::Batch;
use super::error::Error;
use super::handle::Store;
use super::hidden::{hidden, hidden_addons};
use super::history;
use super::memory::{ADDONS, BUNDLES, JOBS, NODE, RESTARTS, put_object};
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
                history::put_revision(&mut batch, &addon, revision, &rendered)?;
            }
            put_differences(&mut batch, JOBS, &stored.jobs, &memory.jobs)?;
            put_differences(&mut batch, RESTARTS, &stored.restarts, &memory.restarts)?;
            put_objects(&mut batch, stored, &memory)?;
            put_differences(&mut batch, BUNDLES, &stored.bundles, &memory.bundles)?;
            for addon in put_addons(&mut batch, stored, &memory)? {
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

fn put_objects(batch: &mut Batch<'_>, old: &Memory, new: &Memory) -> Result<(), Error> {
    let mut changed: BTreeSet<&ObjectId> = old.hidden.symmetric_difference(&new.hidden).collect();
    if !new.objects.is_copy_of(&old.objects) {
        changed.extend(differences(&old.objects, &new.objects));
    }
    for id in changed {
        put_object(batch, new, id, new.tracked(id))?;
    }
    Ok(())
}

/// Returns the addons that it has written.
fn put_addons<'a>(
    batch: &mut Batch<'_>,
    old: &'a Memory,
    new: &'a Memory,
) -> Result<BTreeSet<&'a Arc<str>>, Error> {
    let hidden_now = hidden_addons(new);
    let mut changed = differences(&old.addons, &new.addons);
    changed.extend(hidden_addons(old).symmetric_difference(&hidden_now));
    for name in &changed {
        let key = format!("{ADDONS}{name}");
        if hidden_now.contains(name) {
            batch.set(&hidden(&key), new.addon(name))?;
        } else {
            batch.remove(&hidden(&key))?;
        }
        batch.set(&key, new.addon(name))?;
    }
    Ok(changed)
}

fn put_differences<K: Ord + AsRef<str>, V: PartialEq + Serialize>(
    batch: &mut Batch<'_>,
    prefix: &str,
    old: &BTreeMap<K, Arc<V>>,
    new: &BTreeMap<K, Arc<V>>,
) -> Result<(), Error> {
    for key in differences(old, new) {
        batch.set(&format!("{prefix}{}", key.as_ref()), new.get(key))?;
    }
    Ok(())
}

/// The keys that differ. Both maps are sorted, so one walk through them finds those.
fn differences<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, Arc<V>>,
    new: &'a BTreeMap<K, Arc<V>>,
) -> BTreeSet<&'a K> {
    let mut changed = BTreeSet::new();
    let mut old = old.iter().peekable();
    for (key, value) in new {
        while let Some((removed, _)) = old.next_if(|(old_key, _)| *old_key < key) {
            changed.insert(removed);
        }
        let before = old.next_if(|(old_key, _)| *old_key == key);
        if before.is_none_or(|(_, before)| !Arc::ptr_eq(before, value) && before != value) {
            changed.insert(key);
        }
    }
    changed.extend(old.map(|(removed, _)| removed));
    changed
}
