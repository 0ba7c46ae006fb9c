//! Telling the cluster: this node's claims before a pass writes, and inventory and conditions after.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use tokio::time::Instant;

use super::orders::Errand;
use super::pass::Pass;
use super::runner::CONCURRENCY;
use crate::cluster;
use crate::object::Hash;
use crate::plan::{self, Addon, Farewell, Outcome, Publication};
use crate::record::Entry;
use crate::report::{AddonStatus, ObjectState};

impl Pass<'_> {
    /// Where other nodes share an addon, the claim comes first, so that they do not undo our writes.
    pub(super) async fn claim(&mut self) {
        let shared = self
            .addons
            .values()
            .filter(|it| self.orders.covers(&it.name) && self.has_peers(&it.name));
        let claims = shared.filter_map(|it| {
            Some((
                Arc::clone(&it.name),
                plan::claim(it, self.records.get(&it.name)?)?,
            ))
        });
        for name in self.send(claims.collect()).await {
            self.blocked.insert(
                name,
                Outcome::new(
                    ObjectState::Pending,
                    "it waits until the other nodes have been told",
                ),
            );
        }
    }

    pub(super) async fn publish(&mut self) {
        let (addons, now) = (Arc::clone(&self.addons), super::timestamp());
        let statuses = std::mem::take(&mut self.report.status.addons);
        let by_name: HashMap<_, _> = statuses
            .iter()
            .map(|status| (status.name.as_str(), status))
            .collect();
        let mut inventories = plan::inventories(&addons, &self.owners, &self.state.memory);
        let mut publications = Vec::new();
        for addon in addons
            .values()
            .filter(|addon| self.orders.covers(&addon.name))
        {
            let (status, inventory) = (
                by_name.get(&*addon.name).copied(),
                inventories.remove(&addon.name).unwrap_or_default(),
            );
            let publication = match addon.is_dropped() {
                true => self.farewell(addon, inventory, &now),
                // `prune` applies nothing, so it knows nothing of failures, and only the inventory is its to change.
                false if self.orders.errand == Errand::Prune => self
                    .records
                    .get(&addon.name)
                    .and_then(|record| plan::inventory_update(addon, inventory, record)),
                false => status.and_then(|status| self.update(addon, status, inventory, &now)),
            };
            publications.extend(publication.map(|it| (Arc::clone(&addon.name), it)));
        }
        self.report.status.addons = statuses;
        self.send(publications).await;
        for addon in addons.values().filter(|addon| addon.is_active()) {
            let (copy, Some(record)) = (addon.copy(), self.records.get(&addon.name)) else {
                continue;
            };
            if record
                .spec
                .claims
                .nodes
                .get(&self.tools.settings.node_name)
                .is_some_and(|claim| claim.is_of(&copy))
            {
                self.state
                    .said
                    .claims
                    .insert(Arc::clone(&addon.name), (copy, record.spec.claims.revision));
            }
        }
    }

    fn update(
        &mut self,
        addon: &Addon,
        status: &AddonStatus,
        inventory: Vec<Entry>,
        now: &str,
    ) -> Option<Publication> {
        let before = self.records.get(&addon.name).map(Arc::as_ref);
        let new = plan::record_status(
            addon,
            status,
            inventory,
            before,
            (&self.tools.settings.node_name, now),
        );
        // Nodes that see things differently say so once, and do not go on contradicting each other.
        let is_repeated = self.has_peers(&addon.name) && {
            let digest = Hash::of_json(&(
                &new.inventory,
                status.state,
                status.health,
                &status.message,
                status.edits(),
            ))
            .short();
            self.state
                .said
                .statuses
                .insert(Arc::clone(&addon.name), digest)
                == Some(digest)
        };
        plan::record_update(addon, new, before, is_repeated)
    }

    fn farewell(&mut self, addon: &Addon, inventory: Vec<Entry>, now: &str) -> Option<Publication> {
        let (record, settings) = (
            &self.records.get(&addon.name).cloned()?,
            self.tools.settings,
        );
        let (is_frozen, has_leftovers) = (
            self.freeze.is_some(),
            self.leftovers.contains_key(&addon.name),
        );
        let farewell = Farewell {
            record,
            inventory,
            is_frozen,
            has_leftovers,
        };
        farewell.publication((&settings.node_name, now), || self.may_leave(addon))
    }

    /// Returns the addons whose records could not be written.
    async fn send(&mut self, mut publications: Vec<(Arc<str>, Publication)>) -> Vec<Arc<str>> {
        publications.retain(|(name, publication)| !self.defers_to_namesake(name, publication));
        if publications.is_empty() {
            return Vec::new();
        }
        if let Err(error) = self.session.find_records(true).await {
            self.note_failure(&error);
            return publications.into_iter().map(|(name, _)| name).collect();
        }
        let (cluster, settings) = (&self.session.cluster, self.tools.settings);
        let root = self
            .tools
            .inputs
            .roots
            .iter()
            .find(|root| root.path == settings.dir && self.freeze.is_none());
        let (node, directory, machine) = (
            &settings.node_name,
            root.and_then(|root| root.identity),
            self.tools.machine,
        );
        let results = stream::iter(publications).map(|(name, publication)| async move {
            let (id, result) = match publication {
                Publication::Put(mut record) => {
                    if let Some(claim) = record.spec.claims.nodes.get_mut(node) {
                        (claim.directory, claim.machine) =
                            (directory.or(claim.directory), Some(machine));
                    }
                    (record.id(), cluster.put_record(&record).await.map(Some))
                }
                Publication::Delete(record) => (
                    record.id(),
                    cluster.delete_record(&record).await.map(|()| None),
                ),
            };
            let newer = match &result {
                Err(error) if error.is_conflict() => cluster.get_record(&id).await.ok(),
                _ => None,
            };
            (name, id, result, newer)
        });
        let mut failed = Vec::new();
        for (name, id, result, newer) in results
            .buffer_unordered(CONCURRENCY)
            .collect::<Vec<_>>()
            .await
        {
            match result {
                Ok(record) => {
                    let record = record.map(Arc::new);
                    self.session.learn_record(&id, record.clone());
                    // A record that has just been deleted stays here, for the Events about it.
                    self.records.extend(record.map(|record| (name, record)));
                }
                Err(error) => {
                    newer
                        .into_iter()
                        .for_each(|newer| self.session.learn_record(&id, newer.map(Arc::new)));
                    self.state.said.statuses.remove(&name);
                    self.state.said.retorts.remove(&name);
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
}
