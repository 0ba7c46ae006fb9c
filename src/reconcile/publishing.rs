//! Telling the cluster: this node's claims before a pass writes, and inventory, conditions and Events after.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use tokio::time::Instant;

use super::pass::Pass;
use super::runner::CONCURRENCY;
use crate::cluster::{self, Event};
use crate::object::Hash;
use crate::plan::{Addon, Outcome, Standing};
use crate::record::{Entry, Record, RecordStatus};
use crate::report::{AddonStatus, ObjectState, State};

enum Publication {
    Put(Box<Record>),
    Delete(Arc<Record>),
}

impl Pass<'_> {
    /// Where other nodes share an addon, the claim comes first, so that they do not undo our writes.
    pub(super) async fn claim(&mut self) {
        let claims =
            self.addons.values().filter(|it| self.orders.covers(&it.name) && self.has_peers(&it.name)).filter_map(
                |addon| {
                    let record = self.records.get(&addon.name)?;
                    let claimed = claimed(addon, Record::clone(record))?;
                    (claimed.spec != record.spec).then(|| (Arc::clone(&addon.name), Publication::Put(claimed.into())))
                },
            );
        for name in self.send(claims.collect()).await {
            self.blocked
                .insert(name, Outcome::new(ObjectState::Pending, "it waits until the other nodes have been told"));
        }
    }

    pub(super) async fn publish(&mut self) {
        let (addons, now) = (Arc::clone(&self.addons), super::timestamp());
        let statuses = std::mem::take(&mut self.report.status.addons);
        let by_name: HashMap<_, _> = statuses.iter().map(|status| (status.name.as_str(), status)).collect();
        let mut inventories = self.inventories();
        let mut publications = Vec::new();
        for addon in addons.values().filter(|addon| self.orders.covers(&addon.name)) {
            let (status, inventory) =
                (by_name.get(&*addon.name).copied(), inventories.remove(&addon.name).unwrap_or_default());
            status.into_iter().for_each(|status| self.log_problems(addon, status));
            let publication = match addon.is_dropped() {
                true => self.farewell(addon, inventory),
                false => status.and_then(|status| self.update(addon, status, inventory, &now)),
            };
            publications.extend(publication.map(|it| (Arc::clone(&addon.name), it)));
        }
        self.report.status.addons = statuses;
        self.send(publications).await;
        for (name, record) in &self.records {
            let claim = record.spec.claims.nodes.get(&self.tools.settings.node_name).and_then(|claim| claim.hash);
            if let Some(hash) =
                claim.filter(|hash| addons.get(name).is_some_and(|it| it.is_active() && it.copy().hash == *hash))
            {
                self.state.timers.claimed.insert(Arc::clone(name), (hash, record.spec.claims.revision));
            }
        }
        self.send_events().await;
    }

    /// For each addon, what it declares and what it has dropped.
    fn inventories(&self) -> HashMap<Arc<str>, Vec<Entry>> {
        let mut inventories: HashMap<Arc<str>, Vec<Entry>> = HashMap::new();
        for (id, tracked) in &self.state.memory.objects {
            let dropped = self.owners.get(id) != Some(&tracked.owner);
            inventories.entry(Arc::clone(&tracked.owner)).or_default().push(Entry {
                id: id.clone(),
                uid: tracked.uid.clone(),
                dropped,
                sealed: tracked.sealed,
            });
        }
        // Declaring an object keeps other nodes from pruning it, whoever owns it.
        for addon in self.addons.values() {
            for slot in addon.slots.iter().filter(|slot| slot.lost_to.is_some()) {
                let entries = inventories.entry(Arc::clone(&addon.name)).or_default();
                entries.retain(|entry| entry.id != slot.id);
                entries.push(Entry { id: slot.id.clone(), uid: None, dropped: false, sealed: false });
            }
        }
        inventories
    }

    fn update(&mut self, addon: &Addon, status: &AddonStatus, inventory: Vec<Entry>, now: &str) -> Option<Publication> {
        let before = self.records.get(&addon.name).cloned();
        let (none, has_peers) = (RecordStatus::default(), self.has_peers(&addon.name));
        let old = before.as_ref().map_or(&none, |record| &record.status);
        let conditions = old.conditions_for(status, now);
        let edits = status.objects.iter().map(|object| object.edits.len()).sum();
        let new = match addon.standing {
            Standing::Active => RecordStatus { objects: addon.slots.len(), edits, inventory, conditions },
            // Of several nodes, only those whose copy counts speak for the addon.
            _ if has_peers => old.clone(),
            _ => RecordStatus { conditions, ..old.clone() },
        };
        // Nodes that see things differently say so once, and do not go on contradicting each other.
        let is_repeated = has_peers && {
            let digest = Hash::of_json(&(&new.inventory, status.state, status.health, &status.message, edits)).short();
            self.state.timers.published.insert(Arc::clone(&addon.name), digest) == Some(digest)
        };
        let is_unchanged = |record: &Record| {
            addon.claims.as_ref() == Some(&record.spec.claims)
                && (!addon.is_active() || record.spec.version == status.version)
                && (record.status == new || is_repeated)
        };
        if before.as_deref().is_some_and(is_unchanged) {
            return None;
        }
        let (metadata, spec) = before.as_deref().map_or_else(
            || {
                let record = Record::new(&addon.name, addon.source);
                (record.metadata, record.spec)
            },
            |record| (record.metadata.clone(), record.spec.clone()),
        );
        claimed(addon, Record { metadata, spec, status: new }).map(|record| Publication::Put(record.into()))
    }

    /// Gives up our claim once nothing waits to be pruned. A record stays for as long as it has orphans.
    fn farewell(&mut self, addon: &Addon, inventory: Vec<Entry>) -> Option<Publication> {
        let (record, node) = (self.records.get(&addon.name).cloned()?, &self.tools.settings.node_name);
        let has_peers = self.has_peers(&addon.name);
        if has_peers && !record.spec.claims.nodes.contains_key(node) {
            return None;
        }
        let is_pruned = !has_peers && inventory.is_empty() && self.freeze.is_none();
        if is_pruned {
            return Some(Publication::Delete(record));
        }
        if !self.may_leave(addon) || self.leftovers.contains_key(&addon.name) {
            return None;
        }
        let mut next = Record::clone(&record);
        next.spec.claims = next.spec.claims.leaving(node);
        if !has_peers {
            let message = "only orphans are left; `manifestd prune` lists them".into();
            let conditions = next.status.conditions_for(
                &AddonStatus { state: State::Disabled, message, ..AddonStatus::default() },
                &super::timestamp(),
            );
            next.status = RecordStatus { objects: inventory.len(), edits: 0, inventory, conditions };
        }
        (next != *record).then(|| Publication::Put(next.into()))
    }

    /// Returns the addons whose records could not be written.
    async fn send(&mut self, publications: Vec<(Arc<str>, Publication)>) -> Vec<Arc<str>> {
        if publications.is_empty() {
            return Vec::new();
        }
        if let Err(error) = self.session.find_records(true).await {
            self.note_failure(&error);
            return publications.into_iter().map(|(name, _)| name).collect();
        }
        let (cluster, settings) = (&self.session.cluster, self.tools.settings);
        let root = self.tools.inputs.roots.iter().find(|root| root.path == settings.dir && self.freeze.is_none());
        let (node, directory) = (&settings.node_name, root.and_then(|root| root.identity));
        let results = stream::iter(publications).map(|(name, publication)| async move {
            let (id, result) = match publication {
                Publication::Put(mut record) => {
                    record
                        .spec
                        .claims
                        .nodes
                        .get_mut(node)
                        .into_iter()
                        .for_each(|claim| claim.directory = directory.or(claim.directory));
                    (record.id(), cluster.put_record(&record).await.map(Some))
                }
                Publication::Delete(record) => (record.id(), cluster.delete_record(&record).await.map(|()| None)),
            };
            let newer = match &result {
                Err(error) if error.is_conflict() => cluster.get_record(&id).await.ok(),
                _ => None,
            };
            (name, id, result, newer)
        });
        let mut failed = Vec::new();
        for (name, id, result, newer) in results.buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await {
            match result {
                Ok(record) => {
                    let record = record.map(Arc::new);
                    self.session.learn_record(&id, record.clone());
                    // A record that has just been deleted stays here, for the Events about it.
                    self.records.extend(record.map(|record| (name, record)));
                }
                Err(error) => {
                    newer.into_iter().for_each(|newer| self.session.learn_record(&id, newer.map(Arc::new)));
                    self.state.timers.published.remove(&name);
                    self.note_failure(&error);
                    failed.push(name);
                }
            }
        }
        failed
    }

    fn note_failure(&mut self, error: &cluster::Error) {
        if error.is_conflict() {
            self.report.is_unfinished = true;
            return self.wake_at(Instant::now() + super::DEBOUNCE);
        }
        if error.code() == Some(404) {
            self.session.signal.break_off();
        } else if error.is_passing() {
            self.wake_at(Instant::now() + super::LONGEST_RECONNECT);
        }
        self.report.is_unfinished |= error.is_passing();
        self.report.errors += 1;
        self.warn(format!("the Addon records cannot be written, so other nodes and a lost store know less: {error}"));
    }

    /// Logs a failure or a warning when it first appears, not on each retry.
    fn log_problems(&mut self, addon: &Addon, status: &AddonStatus) {
        let (name, memory) = (&addon.name, self.state.memory.addons.get(&addon.name));
        for warning in status.warnings.iter().filter(|it| memory.is_none_or(|memory| !memory.warnings.contains(it))) {
            tracing::warn!(addon = &**name, "{name}: {warning}");
        }
        let is_news = memory.is_none_or(|memory| memory.state != status.state);
        let logged = &mut self.state.timers.logged;
        let mut is_unlogged =
            || logged.insert(Arc::clone(name), status.message.clone()).as_ref() != Some(&status.message);
        match status.state {
            State::Failed => {
                if is_unlogged() {
                    status.message.lines().for_each(|line| tracing::error!(addon = &**name, "{name} failed: {line}"));
                }
                if is_news || memory.is_some_and(|memory| memory.message != status.message) {
                    self.events.push((
                        Arc::clone(name),
                        Event { reason: "Failed", is_warning: true, message: status.message.clone() },
                    ));
                }
            }
            _ if self.advice.unhealthy.iter().any(|(unhealthy, _)| *unhealthy == status.name) => {
                if is_unlogged() {
                    tracing::warn!(addon = &**name, "{name}: {}", status.message);
                }
            }
            // Its retry may still be running.
            State::Pending => {}
            State::Skipped | State::Foreign | State::Superseded | State::Held if is_news => {
                tracing::info!(addon = &**name, "{name}: {}", status.message);
            }
            _ => drop(self.state.timers.logged.remove(name)),
        }
    }

    /// Events are a courtesy: one that cannot be sent is not tried again.
    async fn send_events(&mut self) {
        let mut events: BTreeMap<_, Event> = BTreeMap::new();
        for (name, event) in std::mem::take(&mut self.events) {
            // One for each addon and reason, however many objects it is about.
            let append = |first: &mut Event| first.message.extend([". ", &event.message]);
            events.entry((name, event.reason)).and_modify(append).or_insert(event);
        }
        let (cluster, node) = (&self.session.cluster, &self.tools.settings.node_name);
        let now = super::timestamp();
        let requests = events
            .iter()
            .filter_map(|((name, _), event)| Some(cluster.announce(self.records.get(name)?, node, event, &now)));
        stream::iter(requests).buffer_unordered(CONCURRENCY).count().await;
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
