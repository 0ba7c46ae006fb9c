//! Telling the store: intent before a pass writes, and results after.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::EngineState;
use super::pass::{Errand, Pass};
use crate::cluster::Event;
use crate::health::Readiness;
use crate::object::{Digest, Hash, ObjectId};
use crate::plan::{self, Addon, Pin, RevisionHead, Standing, Tracked};
use crate::report::{Cause, Health, ObjectState, State};
use crate::settings::Automation;
use crate::source::Rendered;
use crate::store::Content;

const REVISIONS_KEPT: usize = 20;
/// How many addons keep their history after they have been removed.
const REMOVED_KEPT: usize = 100;

/// A revision that the store has not taken yet.
#[derive(Clone)]
pub(super) struct Unsaved {
    addon: Arc<str>,
    revision: u32,
    pub(super) rendered: Arc<Rendered>,
}

impl Pass<'_> {
    /// Makes new revisions durable, with the objects that are about to be created.
    pub(super) async fn record_intent(&mut self) {
        let (addons, orders) = (Arc::clone(&self.addons), self.orders);
        for addon in
            addons.values().filter(|it| it.is_active() && orders.covers(&it.name) && orders.errand != Errand::Prune)
        {
            if self.freeze.is_some() && !(addon.is_new && addon.bundle.is_none()) {
                continue;
            }
            let newest = self.state.memory.addons.get(&addon.name).and_then(|it| it.revisions.last());
            match newest.filter(|head| head.hash == addon.rendered.hash) {
                None => self.add_revision(addon),
                Some(head) if head.ciphertext != ciphertext(addon) => self.store_again(addon, head.revision),
                Some(_) => {}
            }
            if self.state.memory.addons.get(&addon.name).is_some_and(|it| it.pin != addon.pin) {
                self.state.memory.update_addon(&addon.name, |it| it.pin.clone_from(&addon.pin));
            }
            if let Some(bundle) = addon.bundle.as_ref().filter(|it| {
                let is_asked_for = it.upgrade.is_some() && orders.errand == Errand::Upgrade;
                is_asked_for || addon.is_new || !self.state.memory.bundles.contains_key(&addon.name)
            }) {
                self.state.memory.bundles.insert(Arc::clone(&addon.name), Arc::new(bundle.now.clone()));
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

    fn add_revision(&mut self, addon: &Addon) {
        let memory = &self.state.memory;
        let before: Vec<&ObjectId> = match addon.is_new {
            true => Vec::new(),
            false => memory.objects.iter().filter(|(_, it)| it.owner == addon.name).map(|(id, _)| id).collect(),
        };
        let (kept, dropped): (Vec<&ObjectId>, Vec<&ObjectId>) =
            before.iter().partition(|id| self.owners.contains_key(**id));
        let was_healthy = !addon.is_new && kept.iter().all(|id| self.session.readiness(id) == Some(Readiness::Ready));
        let mut causes =
            if addon.pin.is_some() { vec![Cause::Rollback] } else { plan::addon_causes(addon, memory, &dropped) };
        causes.extend(causes.is_empty().then_some(if addon.bundle.is_some() { Cause::Bundle } else { Cause::File }));
        let previous = memory.addons.get(&addon.name).and_then(|it| it.revisions.last()).map(|head| head.revision);
        let description = match previous {
            None if !addon.is_new => "first seen by this store".into(),
            _ => plan::reason(addon, &causes, self.tools.settings.bundle_dir.is_none()),
        };
        let revision = previous.map_or(1, |previous| previous.saturating_add(1));
        let head = RevisionHead {
            revision,
            time: super::timestamp(),
            version: addon.version(),
            causes,
            description,
            hash: addon.rendered.hash,
            ciphertext: ciphertext(addon),
        };

        self.state.memory.update_addon(&addon.name, |memory| {
            memory.fallback = match addon.pin {
                Some(_) => None,
                None if was_healthy && memory.state != State::Failed => previous,
                None => memory.fallback,
            };
            let needed = [memory.fallback, addon.pin.as_ref().map(|pin| pin.revision)];
            memory
                .revisions
                .retain(|it| (revision - it.revision) < REVISIONS_KEPT as u32 || needed.contains(&Some(it.revision)));
            memory.revisions.push(head);
            (memory.source, memory.removed) = (addon.source, None);
        });
        self.state.unsaved.push(Unsaved {
            addon: Arc::clone(&addon.name),
            revision,
            rendered: Arc::clone(&addon.rendered),
        });
    }

    /// The same objects have been encrypted, or with another key. The old key may not last.
    fn store_again(&mut self, addon: &Addon, revision: u32) {
        self.state.memory.update_addon(&addon.name, |memory| {
            memory.revisions.last_mut().into_iter().for_each(|head| head.ciphertext = ciphertext(addon));
        });
        self.state.unsaved.push(Unsaved {
            addon: Arc::clone(&addon.name),
            revision,
            rendered: Arc::clone(&addon.rendered),
        });
    }

    /// With `rollback: auto`, rolls back a revision that has left a healthy addon unhealthy.
    pub(super) fn judge_trials(&mut self) {
        let on_trial = self.report.status.addons.iter().filter_map(|status| {
            let addon = self.addons.get(status.name.as_str()).filter(|addon| addon.is_active())?;
            let memory = self.state.memory.addons.get(&addon.name)?;
            let head = memory.revisions.iter().find(|head| Some(head.revision) == memory.fallback)?;
            let pin = Pin { revision: head.revision, version: head.version.clone(), input: addon.rendered.hash };
            Some((Arc::clone(&addon.name), pin, status.state, status.health, status.message.clone()))
        });
        let settings = self.tools.settings;
        for (name, pin, state, health, trouble) in on_trial.collect::<Vec<_>>() {
            let is_applied = matches!(state, State::Applied | State::Held);
            if is_applied && health == Health::Healthy {
                self.state.memory.update_addon(&name, |memory| memory.fallback = None);
            } else if state != State::Pending
                && health == Health::Unhealthy
                && settings.rollback == Automation::Auto
                && self.session.watches()
            {
                if let Some(end) = self.state.timers.unhealthy.pending(&name, settings.rollout_timeout) {
                    self.wake_at(end);
                    continue;
                }
                let timeout = humantime::format_duration(settings.rollout_timeout);
                let message =
                    format!("rolled back to revision {}, after being unhealthy for {timeout}: {trouble}", pin.revision);
                tracing::warn!(addon = &*name, "{name}: {message}");
                self.state.memory.update_addon(&name, |memory| (memory.pin, memory.fallback) = (Some(pin), None));
                self.events.push((name, Event { reason: "RolledBack", is_warning: true, message }));
                self.wake_at(Instant::now());
            }
        }
    }

    /// Stores the results, and lets go of what belongs to addons and objects that are gone.
    pub(super) async fn remember(&mut self) {
        let EngineState { memory, timers, .. } = &mut *self.state;
        for status in &self.report.status.addons {
            let Some(addon) = self.addons.get(status.name.as_str()) else { continue };
            // Until every object is upgraded, it takes the old bundle to tell the operator's changes.
            let is_done = addon.is_active()
                && matches!(status.state, State::Applied | State::Held)
                && status.objects.iter().all(|object| object.state != ObjectState::Held);
            if let Some(bundle) = addon.bundle.as_ref().filter(|it| it.upgrade.is_some() && is_done) {
                memory.bundles.insert(Arc::clone(&addon.name), Arc::new(bundle.now.clone()));
            }
            let before = memory.addons.get(&addon.name);
            let message = if status.state == State::Applied { "" } else { &status.message };
            let was_skipped = matches!(addon.standing, Standing::Skipped(_)) || before.is_some_and(|it| it.was_skipped);
            let superseded = matches!(addon.standing, Standing::Superseded(_)).then(|| addon.copy().hash);
            let now = (status.state, message, &status.warnings, was_skipped, superseded);
            let is_same = before.map_or(addon.is_dropped(), |it| {
                (it.state, &*it.message, &it.warnings, it.was_skipped, it.superseded) == now
            });
            if !is_same {
                memory.update_addon(&addon.name, |it| {
                    (it.source, it.state, it.message, it.warnings) =
                        (addon.source, status.state, message.into(), status.warnings.clone());
                    (it.was_skipped, it.superseded, it.removed) = (was_skipped, superseded, None);
                });
            }
        }

        let gone = self.addons.values().filter(|it| {
            matches!(it.standing, Standing::Removed | Standing::Retired(_)) && !self.leftovers.contains_key(&it.name)
        });
        for addon in gone.filter(|addon| self.orders.covers(&addon.name)) {
            let last = memory.addons.values().filter_map(|it| it.removed).max().unwrap_or(0);
            if memory.addons.get(&addon.name).is_none_or(|it| it.removed.is_none()) {
                memory.update_addon(&addon.name, |it| (it.removed, it.pin, it.fallback) = (Some(last + 1), None, None));
                memory.bundles.remove(&addon.name);
                timers.logged.remove(&addon.name);
                timers.published.remove(&addon.name);
                timers.claimed.remove(&addon.name);
            }
        }
        // Those removed by this pass all stay, however many: what was pruned must still be there to see.
        let earlier = self.addons.values().filter(|it| it.is_dropped()).count();
        let last = memory.addons.values().filter_map(|it| it.removed).max().unwrap_or(0);
        if self.report.plan.changes.iter().any(|change| change.action == crate::report::Action::Delete) {
            memory
                .addons
                .retain(|_, it| it.removed.is_none_or(|removed| last - removed < (REMOVED_KEPT + earlier) as u64));
        }

        if self.orders.covers_all() {
            memory.update_node(|node| node.orphaned.clone_from(&self.report.status.orphaned));
            timers.standstills.retain(|id, _| memory.objects.contains_key(id));
            let foreign = self.addons.values().filter(|it| matches!(it.standing, Standing::Foreign(_)));
            let foreign: HashSet<_> = foreign.flat_map(|addon| &addon.slots).map(|slot| &slot.id).collect();
            self.session.retain_unlisted(|id| memory.objects.contains_key(id) || foreign.contains(id));
            [&mut timers.missing, &mut timers.doomed].into_iter().for_each(|it| it.end_pass());
            [&mut timers.dropped, &mut timers.unhealthy].into_iter().for_each(|it| it.end_pass());
        }
        self.commit().await;
        let warnings = self.report.status.warnings.join("\n");
        let logged = self.state.timers.logged.insert("".into(), warnings).unwrap_or_default();
        self.report
            .status
            .warnings
            .iter()
            .filter(|it| !logged.contains(*it))
            .for_each(|warning| tracing::warn!("{warning}"));
    }

    /// On a full disk the pass goes on from memory: only what would displace something waits.
    async fn commit(&mut self) {
        let EngineState { memory, unsaved, .. } = &mut *self.state;
        unsaved.retain(|it| {
            memory
                .addons
                .get(&it.addon)
                .is_some_and(|addon| addon.revisions.iter().any(|head| head.revision == it.revision))
        });
        let revisions = unsaved.iter().map(|it| (Arc::clone(&it.addon), it.revision, Content::of(&it.rendered)));
        match self.tools.store.commit(memory.clone(), revisions.collect()).await {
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

fn ciphertext(addon: &Addon) -> Option<Digest> {
    addon.rendered.sealed.as_ref().map(|sealed| Hash::of_json(sealed).short())
}
