//! Telling the store: intent before a pass writes, and results after.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::EngineState;
use super::orders::Errand;
use super::pass::Pass;
use crate::cluster::Event;
use crate::health::Readiness;
use crate::model::Rendered;
use crate::object::ObjectId;
use crate::plan::{self, Addon, Pin, RevisionHead, Standing, Tracked, Trial};
use crate::report::{Action, ObjectState, State};
use crate::settings::Automation;
use crate::store::Extent;

/// How many addons keep their history after they have been removed.
const REMOVED_KEPT: usize = 100;

/// A revision that the store has not taken yet.
#[derive(Clone)]
pub(super) struct Unsaved {
    addon: Arc<str>,
    revision: u32,
    pub(super) rendered: Arc<Rendered>,
}

impl Unsaved {
    fn of(addon: &Addon, revision: u32) -> Self {
        Self {
            addon: Arc::clone(&addon.name),
            revision,
            rendered: Arc::clone(&addon.rendered),
        }
    }
}

impl Pass<'_> {
    /// Makes new revisions durable, with the objects that are about to be created.
    pub(super) async fn record_intent(&mut self) {
        let (addons, orders) = (Arc::clone(&self.addons), self.orders);
        let mut former_objects = self.former_objects();
        for addon in addons.values().filter(|it| {
            it.is_active() && orders.covers(&it.name) && orders.errand != Errand::Prune
        }) {
            if self.freeze.is_some() && !(addon.is_new && addon.bundle.is_none()) {
                continue;
            }
            match self
                .state
                .memory
                .newest_revision(&addon.name)
                .filter(|head| head.hash == addon.rendered.hash)
            {
                None => self.add_revision(
                    addon,
                    &former_objects.remove(&addon.name).unwrap_or_default(),
                ),
                Some(head) if head.ciphertext != plan::ciphertext(addon) => {
                    self.store_again(addon, head.revision)
                }
                Some(_) => {}
            }
            if self
                .state
                .memory
                .addons
                .get(&addon.name)
                .is_some_and(|it| it.pin != addon.pin)
            {
                self.state
                    .memory
                    .update_addon(&addon.name, |it| it.pin.clone_from(&addon.pin));
            }
            if let Some(bundle) = addon.bundle.as_ref().filter(|it| {
                let is_asked_for = it.upgrade.is_some() && orders.errand == Errand::Upgrade;
                is_asked_for || addon.is_new || !self.state.memory.bundles.contains_key(&addon.name)
            }) {
                self.state
                    .memory
                    .bundles
                    .insert(Arc::clone(&addon.name), Arc::new(bundle.now.clone()));
            }
            for (id, manifest) in addon.owned() {
                self.state
                    .memory
                    .objects
                    .entry(id.clone())
                    .or_insert_with(|| Tracked::intended(&addon.name, manifest).into());
            }
            self.state.memory.end_skip(addon);
        }
        if !self.state.unsaved.is_empty() {
            self.commit().await;
        }
    }

    fn add_revision(&mut self, addon: &Addon, before: &[ObjectId]) {
        let (kept, dropped): (Vec<_>, Vec<_>) =
            before.iter().partition(|id| self.owners.contains_key(*id));
        let was_healthy = !addon.is_new
            && kept
                .iter()
                .all(|id| self.session.readiness(id) == Some(Readiness::Ready));
        let is_embedded = self.tools.settings.bundle_dir.is_none();
        let head = plan::next_revision(addon, &self.state.memory, &dropped, is_embedded);
        self.state.unsaved.push(Unsaved::of(addon, head.revision));
        let head = RevisionHead {
            time: super::timestamp(),
            ..head
        };
        self.state.memory.update_addon(&addon.name, |memory| {
            memory.add_revision(addon, head, was_healthy)
        });
    }

    /// The objects that each addon with a new revision had.
    fn former_objects(&self) -> HashMap<Arc<str>, Vec<ObjectId>> {
        let memory = &self.state.memory;
        let has_changed = |it: &&Addon| {
            memory
                .newest_revision(&it.name)
                .is_none_or(|head| head.hash != it.rendered.hash)
        };
        let changed = self
            .addons
            .values()
            .filter(|it| it.is_active() && !it.is_new)
            .filter(has_changed);
        let mut objects: HashMap<_, Vec<_>> = changed
            .map(|addon| (Arc::clone(&addon.name), Vec::new()))
            .collect();
        if !objects.is_empty() {
            for (id, tracked) in &memory.objects {
                objects
                    .get_mut(&tracked.owner)
                    .into_iter()
                    .for_each(|ids| ids.push(id.clone()));
            }
        }
        objects
    }

    /// The same objects have been encrypted, or with another key. The old key may not last.
    fn store_again(&mut self, addon: &Addon, revision: u32) {
        self.state.memory.update_addon(&addon.name, |memory| {
            memory
                .revisions
                .last_mut()
                .into_iter()
                .for_each(|head| head.ciphertext = plan::ciphertext(addon));
        });
        self.state.unsaved.push(Unsaved::of(addon, revision));
    }

    /// With `rollback: auto`, rolls back a revision that has left a healthy addon unhealthy.
    pub(super) fn judge_trials(&mut self) {
        let trials = self.report.status.addons.iter().filter_map(|status| {
            let addon = self.addons.get(status.name.as_str())?;
            let trial = plan::trial(addon, self.state.memory.addons.get(&addon.name)?, status)?;
            Some((Arc::clone(&addon.name), trial, status.message.clone()))
        });
        let is_automatic =
            self.tools.settings.rollback == Automation::Auto && self.session.watches();
        for (name, trial, trouble) in trials.collect::<Vec<_>>() {
            match trial {
                Trial::Passed => self
                    .state
                    .memory
                    .update_addon(&name, |memory| memory.fallback = None),
                Trial::Failing(pin) if is_automatic => self.roll_back_in_time(name, pin, &trouble),
                Trial::Failing(_) => {}
            }
        }
    }

    fn roll_back_in_time(&mut self, name: Arc<str>, pin: Pin, trouble: &str) {
        let timeout = self.tools.settings.rollout_timeout;
        if let Some(end) = self.state.timers.unhealthy.pending(&name, timeout) {
            return self.wake_at(end);
        }
        let timeout = humantime::format_duration(timeout);
        let message = format!(
            "rolled back to revision {}, after being unhealthy for {timeout}: {trouble}",
            pin.revision
        );
        tracing::warn!(addon = &*name, "{name}: {message}");
        self.state.memory.update_addon(&name, |memory| {
            (memory.pin, memory.fallback) = (Some(pin), None)
        });
        self.events.push((
            name,
            Event {
                reason: "RolledBack",
                is_warning: true,
                message,
            },
        ));
        self.wake_at(Instant::now());
    }

    /// Stores the results, and lets go of what belongs to addons and objects that are gone.
    pub(super) async fn remember(&mut self) {
        let EngineState {
            memory,
            timers,
            said,
            ..
        } = &mut *self.state;
        for status in &self.report.status.addons {
            let addon = self.addons.get(status.name.as_str());
            // `prune` has not tried to apply it.
            let Some(addon) =
                addon.filter(|it| self.orders.errand != Errand::Prune || !it.is_active())
            else {
                continue;
            };
            // Until every object is upgraded, it takes the old bundle to tell the operator's changes.
            let is_done = addon.is_active()
                && matches!(status.state, State::Applied | State::Held)
                && status
                    .objects
                    .iter()
                    .all(|object| object.state != ObjectState::Held);
            if let Some(bundle) = addon
                .bundle
                .as_ref()
                .filter(|it| it.upgrade.is_some() && is_done)
            {
                memory
                    .bundles
                    .insert(Arc::clone(&addon.name), Arc::new(bundle.now.clone()));
            }
            if !addon.is_dropped() || memory.addons.contains_key(&addon.name) {
                memory.update_addon(&addon.name, |it| it.take_in(addon, status));
            }
        }

        let gone = self.addons.values().filter(|it| {
            matches!(it.standing, Standing::Removed | Standing::Retired(_))
                && !self.leftovers.contains_key(&it.name)
        });
        for addon in gone.filter(|addon| self.orders.covers(&addon.name)) {
            let last = memory
                .addons
                .values()
                .filter_map(|it| it.removed)
                .max()
                .unwrap_or(0);
            if memory
                .addons
                .get(&addon.name)
                .is_none_or(|it| it.removed.is_none())
            {
                memory.update_addon(&addon.name, |it| {
                    (it.removed, it.pin, it.fallback) = (Some(last + 1), None, None)
                });
                memory.bundles.remove(&addon.name);
                said.forget(&addon.name);
            }
        }
        // Those removed by this pass all stay, however many: what was pruned must still be there to see.
        let earlier = self.addons.values().filter(|it| it.is_dropped()).count();
        let last = memory
            .addons
            .values()
            .filter_map(|it| it.removed)
            .max()
            .unwrap_or(0);
        if self
            .report
            .plan
            .changes
            .iter()
            .any(|change| change.action == Action::Delete)
        {
            memory.addons.retain(|_, it| {
                it.removed
                    .is_none_or(|removed| last - removed < (REMOVED_KEPT + earlier) as u64)
            });
        }

        if self.orders.covers_all() {
            memory.update_node(|node| node.orphaned.clone_from(&self.report.status.orphaned));
            timers
                .standstills
                .retain(|id, _| memory.objects.contains_key(id));
            let foreign = self
                .addons
                .values()
                .filter(|it| matches!(it.standing, Standing::Foreign(_)));
            let foreign: HashSet<_> = foreign
                .flat_map(|addon| &addon.slots)
                .map(|slot| &slot.id)
                .collect();
            self.session
                .retain_unlisted(|id| memory.objects.contains_key(id) || foreign.contains(id));
            [&mut timers.missing, &mut timers.doomed]
                .into_iter()
                .for_each(|it| it.end_pass());
            [&mut timers.dropped, &mut timers.unhealthy]
                .into_iter()
                .for_each(|it| it.end_pass());
        }
        self.commit().await;
    }

    /// On a full disk the pass goes on from memory: only what would displace something waits.
    async fn commit(&mut self) {
        let EngineState {
            memory, unsaved, ..
        } = &mut *self.state;
        unsaved.retain(|it| {
            memory.addons.get(&it.addon).is_some_and(|addon| {
                addon
                    .revisions
                    .iter()
                    .any(|head| head.revision == it.revision)
            })
        });
        let revisions = unsaved
            .iter()
            .map(|it| (Arc::clone(&it.addon), it.revision, Arc::clone(&it.rendered)));
        let extent = if self.orders.is_narrow() {
            Extent::Part
        } else {
            Extent::Whole
        };
        match self
            .tools
            .store
            .commit(memory.clone(), extent, revisions.collect())
            .await
        {
            Ok(()) => *unsaved = Vec::new(),
            Err(error) => {
                self.report.errors += 1;
                self.wake_at(Instant::now() + super::LONGEST_RECONNECT);
                self.warn(format!(
                    "the store in {} cannot be written: {error}",
                    self.tools.settings.state_dir.display()
                ));
            }
        }
    }
}
