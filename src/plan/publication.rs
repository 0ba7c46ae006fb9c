//! What each addon's record should say, and whether that takes a write.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Addon, Addons, Memory, Ownership};
use crate::record::{Entry, Record, RecordStatus};
use crate::report::{AddonStatus, State};

#[derive(Debug)]
pub(crate) enum Publication {
    Put(Box<Record>),
    Delete(Arc<Record>),
}

/// For each addon, what it declares and what it has dropped.
pub(crate) fn inventories(
    addons: &Addons,
    owners: &Ownership,
    memory: &Memory,
) -> HashMap<Arc<str>, Vec<Entry>> {
    let mut inventories: HashMap<Arc<str>, Vec<Entry>> = HashMap::new();
    for (id, tracked) in &memory.objects {
        let dropped = owners.get(id) != Some(&tracked.owner);
        let entry = Entry {
            id: id.clone(),
            uid: tracked.uid.clone(),
            dropped,
            sealed: tracked.sealed,
        };
        inventories
            .entry(Arc::clone(&tracked.owner))
            .or_default()
            .push(entry);
    }
    // Declaring an object keeps other nodes from pruning it, whoever owns it.
    for addon in addons.values() {
        for slot in addon.slots.iter().filter(|slot| slot.lost_to.is_some()) {
            let entries = inventories.entry(Arc::clone(&addon.name)).or_default();
            entries.retain(|entry| entry.id != slot.id);
            entries.push(Entry {
                id: slot.id.clone(),
                uid: None,
                dropped: false,
                sealed: false,
            });
        }
    }
    inventories
}

/// This node's say in a shared record, before anything is written.
pub(crate) fn claim(addon: &Addon, record: &Record) -> Option<Publication> {
    let claimed = claimed(addon, record.clone())?;
    (claimed.spec != record.spec).then(|| Publication::Put(claimed.into()))
}

/// How things stand after a pass, as far as this node speaks for the addon.
pub(crate) fn record_status(
    addon: &Addon,
    status: &AddonStatus,
    inventory: Vec<Entry>,
    before: Option<&Record>,
    (node, now): (&str, &str),
) -> RecordStatus {
    let none = RecordStatus::default();
    let old = before.map_or(&none, |record| &record.status);
    let conditions = old.conditions_for(status, now);
    if addon.is_active() {
        RecordStatus {
            objects: addon.slots.len(),
            edits: status.edits(),
            inventory,
            conditions,
        }
    } else if before.is_some_and(|record| record.is_shared(node)) {
        // Of several nodes, only those whose copy counts speak.
        old.clone()
    } else {
        RecordStatus {
            conditions,
            ..old.clone()
        }
    }
}

/// `is_repeated`: this node has said `status` before, and another has since said something else.
pub(crate) fn record_update(
    addon: &Addon,
    status: RecordStatus,
    before: Option<&Record>,
    is_repeated: bool,
) -> Option<Publication> {
    let is_unchanged = |record: &Record| {
        addon.claims.as_ref() == Some(&record.spec.claims)
            && (!addon.is_active() || record.spec.version == addon.version())
            && (record.status == status || is_repeated)
    };
    if before.is_some_and(is_unchanged) {
        return None;
    }
    let record = before
        .cloned()
        .unwrap_or_else(|| Record::new(&addon.name, addon.source));
    claimed(addon, Record { status, ..record }).map(|record| Publication::Put(record.into()))
}

/// `record` with another inventory, and all else as it was.
pub(crate) fn inventory_update(
    addon: &Addon,
    inventory: Vec<Entry>,
    record: &Record,
) -> Option<Publication> {
    (addon.is_active() && inventory != record.status.inventory).then(|| {
        let status = RecordStatus {
            inventory,
            ..record.status.clone()
        };
        Publication::Put(
            Record {
                status,
                ..record.clone()
            }
            .into(),
        )
    })
}

/// An addon that this node has dropped.
pub(crate) struct Farewell<'a> {
    pub(crate) record: &'a Arc<Record>,
    pub(crate) inventory: Vec<Entry>,
    /// A directory may be a failed mount.
    pub(crate) is_frozen: bool,
    /// Some of `inventory` waits to be pruned.
    pub(crate) has_leftovers: bool,
}

impl Farewell<'_> {
    /// Gives up our claim once `is_overdue`, and nothing waits. A record stays for as long as it has orphans.
    pub(crate) fn publication(
        self,
        (node, now): (&str, &str),
        is_overdue: impl FnOnce() -> bool,
    ) -> Option<Publication> {
        let Self {
            record, inventory, ..
        } = self;
        let is_shared = record.is_shared(node);
        if self.is_frozen || (is_shared && !record.spec.claims.nodes.contains_key(node)) {
            return None;
        }
        if !is_shared && inventory.is_empty() {
            return Some(Publication::Delete(Arc::clone(record)));
        }
        if !is_overdue() || self.has_leftovers {
            return None;
        }
        let mut next = Record::clone(record);
        next.spec.claims = next.spec.claims.leaving(node);
        if !is_shared {
            let message = "only orphans are left; `manifestd prune` lists them".into();
            let status = AddonStatus {
                state: State::Disabled,
                message,
                ..AddonStatus::default()
            };
            let conditions = next.status.conditions_for(&status, now);
            next.status = RecordStatus {
                objects: inventory.len(),
                edits: 0,
                inventory,
                conditions,
            };
        }
        (next != **record).then(|| Publication::Put(next.into()))
    }
}

/// `record` with this node's say in it, or `None` if it has nothing to say.
fn claimed(addon: &Addon, mut record: Record) -> Option<Record> {
    record.spec.claims = addon.claims.clone()?;
    if addon.is_active() {
        record.spec.version = addon.version();
    }
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::SourceKind;

    /// What node `a` does with the record of an addon that `nodes` have, once its objects are gone.
    fn farewell(nodes: &[&str], is_frozen: bool, is_overdue: bool) -> Option<Publication> {
        let mut record = Record::new(&"app.yaml".into(), SourceKind::File);
        record.spec.claims.nodes.extend(
            nodes
                .iter()
                .map(|node| (node.to_string(), Default::default())),
        );
        let farewell = Farewell {
            record: &record.into(),
            inventory: Vec::new(),
            is_frozen,
            has_leftovers: false,
        };
        farewell.publication(("a", "now"), || is_overdue)
    }

    #[test]
    fn only_the_last_node_deletes_the_record() {
        assert!(matches!(
            farewell(&["a"], false, false),
            Some(Publication::Delete(_))
        ));
        assert!(farewell(&["b"], false, true).is_none());
        let Some(Publication::Put(record)) = farewell(&["a", "b"], false, true) else {
            panic!()
        };
        assert_eq!(Vec::from_iter(record.spec.claims.nodes.keys()), ["b"]);
    }

    #[test]
    fn a_claim_stays_until_it_is_overdue_and_through_a_failed_mount() {
        assert!(farewell(&["a", "b"], false, false).is_none());
        assert!(
            farewell(&["a", "b"], true, true).is_none() && farewell(&["a"], true, true).is_none()
        );
    }
}
