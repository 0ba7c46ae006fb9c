//! What each addon's record should say, and whether that takes a write.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::prune::may_release_claim;
use super::request::Operation;
use super::resolve::{Desired, Identity, LastClaim, node_copy};
use super::state::LastPublished;
use super::status::Assessment;
use super::view::View;
use crate::model::Addon;
use crate::object::{Digest, Hash};
use crate::record::{Entry, Record, RecordStatus};
use crate::report::{AddonStatus, State};

#[derive(Debug)]
pub(crate) struct Publication {
    pub(crate) addon: Arc<str>,
    pub(crate) action: RecordAction,
    /// What to note in [`LastPublished`] once the write has gone through.
    status: Option<Digest>,
    contradiction: Option<Digest>,
}

#[derive(Debug)]
pub(crate) enum RecordAction {
    Put(Box<Record>),
    Delete(Arc<Record>),
}

/// Writes this node's part of the records. It has what all of them have in common.
pub(crate) struct Publisher<'a> {
    pub(crate) view: View<'a>,
    pub(crate) identity: Identity<'a>,
    pub(crate) timestamp: &'a str,
}

impl Publisher<'_> {
    /// Where other nodes share an addon, our claim goes first, so that they do not undo our writes.
    /// So it does where there are hooks, which take long enough for another node to join meanwhile,
    /// and where there are charts, for which each node generates other passwords.
    pub(crate) fn claims(&self) -> Vec<Publication> {
        let desired = self.view.desired;
        let claims = desired.targets(self.view.request).filter_map(|addon| {
            let rendered = &addon.rendered;
            let is_for_one_node =
                addon.is_active() && (!rendered.hooks.is_empty() || rendered.charts.is_some());
            let record = match desired.node.records.get(&addon.name) {
                Some(record) if is_for_one_node || record.is_shared(self.identity.node) => record,
                None if is_for_one_node && !desired.node.is_frozen => {
                    &Record::new(&addon.name, addon.origin.source())
                }
                _ => return None,
            };
            if self.is_claimed(addon, record) {
                return None;
            }
            self.publication(
                addon,
                RecordAction::Put(Box::new(self.claimed(addon, Record::clone(record))?)),
                None,
            )
        });
        claims.collect()
    }

    /// The inventories and conditions. `is_settled` is false for an addon whose unit is still running.
    pub(crate) fn statuses(
        &self,
        assessment: &Assessment,
        is_settled: impl Fn(&str) -> bool,
    ) -> Vec<Publication> {
        let view = self.view;
        let statuses: HashMap<&str, &AddonStatus> = assessment
            .status
            .addons
            .iter()
            .map(|status| (status.name.as_str(), status))
            .collect();
        let mut inventories = inventories(view);
        let mut publications = Vec::new();
        for addon in view
            .desired
            .targets(view.request)
            .filter(|addon| is_settled(&addon.name))
        {
            let inventory = inventories.remove(&*addon.name).unwrap_or_default();
            let record = view.desired.node.records.get(&addon.name);
            let jobs = job_entries(&inventory);
            let publication = if addon.is_dropped() {
                let has_leftovers = assessment.leftovers.contains_key(&addon.name);
                record.and_then(|record| self.release(addon, record, inventory, has_leftovers))
            } else if view.request.operation == Operation::Prune {
                record.and_then(|record| self.inventory_alone(addon, record, inventory))
            } else {
                let record = record.map(Arc::as_ref);
                statuses
                    .get(&*addon.name)
                    .and_then(|status| self.status(addon, record, status, inventory))
            };
            // Machines that share a record write this one no more often than that, so they cannot loop.
            let is_shared = record.is_some_and(|record| {
                record.is_shared(self.identity.node)
                    || self.identity.contradiction(record).is_some()
            });
            if !is_shared || (publication.is_some() && addon.is_active()) {
                publications.extend(self.jobs(addon, jobs));
            }
            publications.extend(publication);
        }
        publications
    }

    /// Keeps the record for an addon's hidden Jobs for as long as it has any.
    fn jobs(&self, addon: &Addon, entries: Vec<Entry>) -> Option<Publication> {
        let is_applied = addon.is_active() && self.view.request.operation != Operation::Prune;
        if self.view.desired.node.is_frozen || !(is_applied || addon.is_dropped()) {
            return None;
        }
        let before = self.view.observed.job_records.get(&addon.name);
        if entries.is_empty() {
            return self.publication(addon, RecordAction::Delete(Arc::clone(before?)), None);
        }
        let mut record = match before {
            Some(before) if before.status.inventory == entries => return None,
            Some(before) => Record::clone(before),
            None => Record::for_jobs(&addon.name, addon.origin.source()),
        };
        record.status.objects = entries.len();
        record.status.inventory = entries;
        self.publication(addon, RecordAction::Put(Box::new(record)), None)
    }

    fn status(
        &self,
        addon: &Addon,
        before: Option<&Record>,
        status: &AddonStatus,
        inventory: Vec<Entry>,
    ) -> Option<Publication> {
        let old = before
            .map(|record| record.status.clone())
            .unwrap_or_default();
        let conditions = old.conditions_for(status, self.timestamp);
        let is_shared = before.is_some_and(|record| record.is_shared(self.identity.node));
        let new = if addon.is_active() {
            RecordStatus {
                objects: addon.slots.len(),
                edits: status.edits(),
                inventory,
                charts: match &addon.rendered.charts {
                    Some(rendered) => rendered.charts.clone(),
                    // A stored revision does not say which charts it came from.
                    None if addon.pin.is_some() => old.charts,
                    None => BTreeMap::new(),
                },
                conditions,
            }
        } else if is_shared {
            // Of several nodes, only those whose copy counts speak.
            old
        } else {
            let mut inventory = old.inventory;
            for entry in inventory.iter_mut().filter(|entry| entry.uid.is_some()) {
                entry.hidden = self.view.memory().hidden.contains(&entry.id);
            }
            inventory.sort_by_key(|entry| entry.hidden);
            RecordStatus {
                conditions,
                inventory,
                ..old
            }
        };

        // Nodes that see things differently say so once, and do not go on contradicting each other.
        let digest = is_shared.then(|| {
            let conditions = Vec::from_iter(
                new.conditions
                    .iter()
                    .map(|condition| (&condition.reason, &condition.message)),
            );
            let hidden = new.inventory.iter().filter(|entry| entry.hidden).count();
            Hash::of_json(&(&new.inventory, &new.charts, hidden, conditions, new.edits)).short()
        });
        let is_repeated = digest.is_some()
            && self.view.state.published.statuses.get(&addon.name) == digest.as_ref();
        if before.is_some_and(|record| {
            self.is_claimed(addon, record) && (record.status == new || is_repeated)
        }) {
            return None;
        }
        let record = before
            .cloned()
            .unwrap_or_else(|| Record::new(&addon.name, addon.origin.source()));
        let record = self.claimed(
            addon,
            Record {
                status: new,
                ..record
            },
        )?;
        self.publication(addon, RecordAction::Put(Box::new(record)), digest)
    }

    /// `prune` applies nothing and so knows of no failure. Only the inventory is its to change.
    fn inventory_alone(
        &self,
        addon: &Addon,
        record: &Record,
        inventory: Vec<Entry>,
    ) -> Option<Publication> {
        if !addon.is_active() || inventory == record.status.inventory {
            return None;
        }
        let mut record = record.clone();
        record.status.inventory = inventory;
        self.publication(addon, RecordAction::Put(Box::new(record)), None)
    }

    /// Releases our claim on a dropped addon. A record stays for as long as it has orphans.
    fn release(
        &self,
        addon: &Addon,
        record: &Arc<Record>,
        inventory: Vec<Entry>,
        has_leftovers: bool,
    ) -> Option<Publication> {
        let node = self.identity.node;
        let is_shared = record.is_shared(node);
        if self.view.desired.node.is_frozen
            || (is_shared && !record.spec.claims.nodes.contains_key(node))
        {
            return None;
        }
        if !is_shared && inventory.is_empty() {
            return self.publication(addon, RecordAction::Delete(Arc::clone(record)), None);
        }
        if has_leftovers || !may_release_claim(&addon.name, self.view) {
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
            let conditions = next.status.conditions_for(&status, self.timestamp);
            next.status = RecordStatus {
                objects: inventory.len(),
                edits: 0,
                inventory,
                charts: BTreeMap::new(),
                conditions,
            };
        }
        if next == **record {
            return None;
        }
        self.publication(addon, RecordAction::Put(Box::new(next)), None)
    }

    fn is_claimed(&self, addon: &Addon, record: &Record) -> bool {
        self.view.desired.claims.get(&addon.name) == Some(&record.spec.claims)
            && (!addon.is_active() || record.spec.version == addon.version())
    }

    /// `record` with this node's claim in it, or `None` if the node has nothing to say.
    fn claimed(&self, addon: &Addon, mut record: Record) -> Option<Record> {
        record.spec.claims = self.view.desired.claims.get(&addon.name)?.clone();
        if addon.is_active() {
            record.spec.version = addon.version();
        }
        Some(record)
    }

    /// A duplicate node's own records are never written. In one that both machines have, each says
    /// a thing once, or they would never stop.
    fn publication(
        &self,
        addon: &Addon,
        mut action: RecordAction,
        status: Option<Digest>,
    ) -> Option<Publication> {
        let view = self.view;
        if view.desired.node.addons_of_duplicates.contains(&addon.name) {
            return None;
        }
        let mut contradiction = None;
        if let RecordAction::Put(record) = &mut action {
            contradiction = self.identity.contradiction(record);
            if contradiction.is_some()
                && view.state.published.contradictions.get(&addon.name) == contradiction.as_ref()
            {
                return None;
            }
            self.sign(record);
        }
        Some(Publication {
            addon: Arc::clone(&addon.name),
            action,
            status,
            contradiction,
        })
    }

    /// Adds to our claim what tells this machine and its directory from others.
    fn sign(&self, record: &mut Record) {
        let view = self.view;
        let Some(claim) = record.spec.claims.nodes.get_mut(self.identity.node) else {
            return;
        };
        claim.machine = Some(self.identity.machine);
        let root = view
            .inputs
            .roots
            .iter()
            .find(|root| root.path == view.settings.dir);
        if !view.desired.node.is_frozen {
            claim.directory = root.and_then(|root| root.identity).or(claim.directory);
        }
    }
}

impl LastPublished {
    /// Notes a write that has gone through.
    pub(crate) fn take(&mut self, publication: &Publication) {
        let addon = &publication.addon;
        if let Some(status) = publication.status {
            self.statuses.insert(Arc::clone(addon), status);
        }
        if let Some(contradiction) = publication.contradiction {
            self.contradictions.insert(Arc::clone(addon), contradiction);
        }
    }

    /// Notes the claims of ours that the records now have.
    pub(crate) fn take_claims(&mut self, desired: &Desired) {
        for addon in desired.addons.values().filter(|addon| addon.is_active()) {
            let Some(record) = desired.node.records.get(&addon.name) else {
                continue;
            };
            let copy = node_copy(addon);
            let claims = &record.spec.claims;
            if claims
                .nodes
                .get(&desired.node.name)
                .is_some_and(|claim| claim.is_of(&copy))
            {
                let last = LastClaim {
                    copy,
                    revision: claims.revision,
                    record_uid: record.metadata.uid.clone(),
                };
                self.claims.insert(Arc::clone(&addon.name), last);
            }
        }
    }
}

/// For each addon, what it declares and what it has dropped.
fn inventories(view: View<'_>) -> HashMap<&str, Vec<Entry>> {
    let (desired, memory) = (view.desired, view.memory());
    let mut inventories: HashMap<&str, Vec<Entry>> = HashMap::new();
    for (id, tracked) in memory.objects.in_scope(&desired.scope) {
        inventories.entry(&tracked.owner).or_default().push(Entry {
            id: id.clone(),
            uid: tracked.uid.clone(),
            dropped: desired.owners.get(id) != Some(&tracked.owner),
            sealed: tracked.sealed,
            hidden: memory.hidden.contains(id),
            failed: tracked.failure.is_some(),
            runs: memory
                .jobs
                .get(id)
                .map(|runs| runs.to_vec())
                .unwrap_or_default(),
        });
    }
    // Declaring an object keeps other nodes from pruning it, whoever owns it.
    for addon in desired.addons.values() {
        for slot in addon.slots.iter().filter(|slot| slot.lost_to.is_some()) {
            let entries = inventories.entry(&addon.name).or_default();
            entries.retain(|entry| entry.id != slot.id);
            entries.push(Entry::of(&slot.id));
        }
    }
    for entries in inventories.values_mut() {
        entries.sort_by_key(|entry| entry.hidden);
    }
    inventories
}

/// What the record for the hidden Jobs of this inventory lists.
fn job_entries(inventory: &[Entry]) -> Vec<Entry> {
    let jobs = inventory
        .iter()
        .filter(|entry| entry.hidden && !entry.runs.is_empty());
    jobs.map(|entry| Entry {
        hidden: true,
        runs: entry.runs.clone(),
        ..Entry::of(&entry.id)
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::draft::Outcomes;
    use crate::plan::request::Trigger;
    use crate::plan::status::status;
    use crate::plan::testing::{World, config_map};
    use crate::report::SourceKind;

    /// Publishes the records of `world`, and says what that took.
    fn publish(world: &mut World) -> Vec<String> {
        let identity = Identity {
            node: "a",
            machine: Digest::default(),
        };
        let publications = world.decide(|view| {
            Publisher {
                view,
                identity,
                timestamp: "now",
            }
            .statuses(&status(view, &Outcomes::new()), |_| true)
        });
        let mut writes = Vec::new();
        for publication in publications {
            world.state.published.take(&publication);
            match publication.action {
                RecordAction::Delete(_) => writes.push("delete".into()),
                RecordAction::Put(record) => {
                    writes.push(Vec::from_iter(record.spec.claims.nodes.keys().cloned()).join(" "));
                    world.records.insert(publication.addon, record.into());
                }
            }
        }
        writes
    }

    #[test]
    fn only_the_last_node_deletes_the_record() {
        for (nodes, trigger, expected) in [
            (&["a"][..], Trigger::Event, &["delete"][..]),
            (&["b"], Trigger::Command, &[]),
            (&["a", "b"], Trigger::Command, &["b"]),
            // The daemon keeps its claim until `pruneAfter` has passed.
            (&["a", "b"], Trigger::Event, &[]),
        ] {
            let mut record = Record::new(&"app.yaml".into(), SourceKind::File);
            record.spec.claims.nodes.extend(
                nodes
                    .iter()
                    .map(|node| (node.to_string(), Default::default())),
            );
            let mut world = World::new();
            world
                .remove_file("app.yaml")
                .records
                .insert("app.yaml".into(), record.into());
            world.request.trigger = trigger;
            assert_eq!(publish(&mut world), expected, "{nodes:?}");
        }
    }

    #[test]
    fn a_shared_record_is_not_contradicted_twice() {
        let mut world = World::new();
        world.applied("app.yaml", &[config_map("a", "1")]);
        assert_eq!(publish(&mut world), ["a"]);
        assert!(publish(&mut world).is_empty(), "nothing has changed");

        for expected in [&["a b"][..], &[]] {
            let record = Arc::make_mut(world.records.get_mut("app.yaml").unwrap());
            record
                .spec
                .claims
                .nodes
                .insert("b".into(), Default::default());
            record.status.edits = 7;
            assert_eq!(publish(&mut world), expected);
        }
    }
}
