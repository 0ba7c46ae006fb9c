//! What a pass knows of one declared object: whether it is at rest, and what keeps it from being written.

use std::sync::Arc;

use super::pass::{Errand, Mode, Pass};
use super::session::Sight;
use crate::health::{self, Readiness};
use crate::object::{Digest, Manifest, ObjectId};
use crate::plan::{self, Addon, Author, Gate, Outcome, Subject, Tracked};
use crate::report::ObjectState;
use crate::source;

impl Pass<'_> {
    fn is_reset(&self, id: &ObjectId) -> bool {
        matches!(&self.orders.errand, Errand::Reset(only) if only.as_ref().is_none_or(|only| only == id))
    }

    pub(super) fn is_at_rest(&self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let (sight, none) = (self.session.sight(id), Tracked::default());
        let tracked = self.state.memory.objects.get(id).map_or(&none, Arc::as_ref);
        let Some(seen) = sight.live() else { return false };
        let is_wanted = match self.orders.errand {
            Errand::Inspect => !seen.is_pristine && !tracked.edits.is_empty(),
            Errand::Adopt => seen.is_preexisting,
            _ => self.is_reset(id) && !seen.is_pristine,
        };
        !is_wanted && !self.advice.rewrites.contains_key(id) && plan::is_at_rest(&addon.name, manifest, tracked, seen)
    }

    /// Whether the object needs no request. If so, what is remembered of it is brought up to date.
    pub(super) fn rests(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let amended = self.advice.amended.get(id);
        let manifest = amended.unwrap_or(manifest);
        let (Sight::Live(seen), true) =
            (self.session.sight(id), self.is_at_rest(addon, id, manifest) && !self.runner.is_busy(id))
        else {
            return false;
        };
        let (bundle, before) = (addon.bundle_digest(amended.is_some()), self.state.memory.objects.get(id));
        let is_current = |it: &&Arc<Tracked>| {
            (it.hash, it.bundle, it.provenance, &it.owner)
                == (Some(manifest.hash), bundle, manifest.provenance, &addon.name)
                && it.uid.as_ref() == Some(&seen.uid)
                && it.sealed == addon.rendered.sealed.is_some()
                && (it.failure.is_none()
                    && !it.was_skipped
                    && it.replacement.is_none()
                    && (it.edits.is_empty() || !seen.is_pristine))
        };
        if before.filter(is_current).is_none() {
            let before = before.filter(|_| !seen.is_pristine).map(|it| Tracked::clone(it)).unwrap_or_default();
            let tracked = Tracked {
                uid: Some(seen.uid.clone()),
                mark: seen.hash.filter(|hash| *hash != manifest.hash),
                preexisting: seen.is_preexisting,
                inspected: seen.fingerprint,
                edits: before.edits,
                contested: before.contested,
                carried: before.carried,
                amended: amended.and_then(|it| serde_json::from_slice(it.json()).ok()),
                ..Tracked::in_line(&addon.name, manifest, bundle, addon.rendered.sealed.is_some())
            };
            self.state.memory.track(id, tracked);
        }
        self.state.timers.standstills.remove(id);
        true
    }

    pub(super) fn subject(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> Subject {
        let (gate, stays_deleted) = (self.gate(addon, id), self.stays_deleted(addon, id));
        let amended = self.advice.amended.get(id);
        let tracked = self.state.memory.objects.get(id).cloned();
        let was_skipped = self.state.memory.addons.get(&addon.name).is_some_and(|it| it.was_skipped);
        Subject {
            id: id.clone(),
            addon: Arc::clone(&addon.name),
            manifest: amended.unwrap_or(manifest).clone(),
            causes: plan::causes(addon, amended.unwrap_or(manifest), tracked.as_deref()),
            author: amended
                .map_or_else(|| addon.author(manifest, tracked.as_deref(), was_skipped), |_| Author::Default),
            tracked,
            bundle: addon.bundle_digest(amended.is_some()),
            sealed: addon.rendered.sealed.is_some(),
            is_amended: amended.is_some(),
            rewrites: self.advice.rewrites.get(id).cloned().unwrap_or_default(),
            outside: self.advice.outside.get(id).cloned().unwrap_or_default(),
            gate,
            stays_deleted,
            adopt: self.orders.errand == Errand::Adopt,
            reset: self.is_reset(id),
        }
    }

    fn gate(&mut self, addon: &Addon, id: &ObjectId) -> Option<Gate> {
        let is_late = |first: &&ObjectId| {
            self.runner.is_busy(first) || self.outcomes.get(*first).is_some_and(|it| it.state != ObjectState::Applied)
        };
        let outcome = if let Some(outcome) = self.blocked.get(&addon.name) {
            outcome.clone()
        } else if self.freeze.is_some() {
            let outcome =
                Outcome::new(ObjectState::Pending, "it is left alone, because the directory may be a failed mount");
            // A bundled addon may have had a marker there.
            return Some(Gate { outcome, allows_first_creation: addon.bundle.is_none() });
        } else if let Some(stranded) = self.stranded_drop_ins(addon, id) {
            let (name, directory) = (&addon.name, source::drop_in_directory(&addon.name));
            Outcome::new(
                ObjectState::Failed,
                format!(
                    "{name}: {id} has moved here without its drop-ins; rename {stranded} to {directory}, or remove it"
                ),
            )
        } else if let Some(reason) = self.advice.refused.get(id) {
            Outcome::new(ObjectState::Failed, reason)
        } else if let Some(reason) = self.advice.held.get(id) {
            Outcome::new(ObjectState::Held, reason)
        } else if let Some(first) = self.advice.after.get(id).filter(is_late) {
            Outcome::new(ObjectState::Pending, format!("it waits for {first}"))
        } else if self.awaits_definition(id) {
            Outcome::new(ObjectState::Pending, "it waits for its namespace or CRD, which is slow to be written")
        } else {
            let until = self.state.timers.truce(id).filter(|_| !self.orders.at_once)?;
            self.wake_at(until);
            Outcome::new(
                ObjectState::Pending,
                "something keeps undoing what manifestd enforces, so it backs off; stop that writer, or drop the mode",
            )
        };
        Some(Gate { outcome, allows_first_creation: false })
    }

    /// The drop-in directory that a renamed file has left behind, if it had a say in this object.
    fn stranded_drop_ins(&self, addon: &Addon, id: &ObjectId) -> Option<String> {
        let tracked = self
            .state
            .memory
            .objects
            .get(id)
            .filter(|it| it.owner != addon.name && it.provenance.drop_ins != Digest::default())?;
        let directory = source::drop_in_directory(&tracked.owner);
        let is_stranded = self.tools.inputs.ignored.iter().any(|ignored| ignored.path == directory);
        let has_its_own =
            addon.owned().any(|(owned, manifest)| owned == id && manifest.provenance.drop_ins != Digest::default());
        (is_stranded && !has_its_own).then_some(directory)
    }

    fn awaits_definition(&self, id: &ObjectId) -> bool {
        let is_unserved = self.session.discovery.preferred(id.group_kind()).is_none();
        self.runner.is_busy(&ObjectId::new("", "Namespace", "", id.namespace()))
            || (is_unserved && self.runner.busy().any(|busy| busy.is_definition()))
    }

    fn stays_deleted(&mut self, addon: &Addon, id: &ObjectId) -> Option<String> {
        let Some(delay) = self.tools.settings.recreate_after else {
            return Some(format!(
                "someone deleted it, and recreateAfter is never; `manifestd reset {}` brings it back",
                addon.name
            ));
        };
        let is_there = self.session.sight(id).live().is_some_and(|seen| seen.terminating.is_none());
        let was_there = self.state.memory.objects.get(id).is_some_and(|it| it.uid.is_some());
        if self.orders.at_once || self.orders.is_start || !was_there {
            return None;
        }
        if !is_there {
            let end = self.state.timers.missing.pending(id, delay)?;
            self.wake_at(end);
        }
        let delay = humantime::format_duration(delay);
        Some(format!("someone deleted it; it comes back after {delay}, unless you create {}", marker_for(addon)))
    }

    pub(super) fn wait_for_dependencies(&mut self) {
        let is_ready = |name: &Arc<str>| {
            let Some(addon) = self.addons.get(name).filter(|addon| addon.is_active() || !addon.slots.is_empty()) else {
                return false;
            };
            let is_ready = |(id, manifest): (&ObjectId, &Manifest)| {
                let manifest = self.advice.amended.get(id).unwrap_or(manifest);
                let tracked = self.state.memory.objects.get(id);
                let is_applied = tracked.is_some_and(|it| it.hash == Some(manifest.hash))
                    || self.session.sight(id).live().is_some_and(|seen| seen.hash == Some(manifest.hash))
                    || self.advice.held.contains_key(id);
                let has_run = id.runs_once() && self.session.sight(id).live().is_none();
                match self.session.readiness(id) {
                    // Someone else provides it, perhaps under other names.
                    readiness if !addon.is_active() => {
                        self.session.sight(id).live().is_none() || readiness == Some(Readiness::Ready)
                    }
                    _ if self.orders.mode == Mode::Rehearse && !health::is_judged(id.group_kind()) => true,
                    readiness => is_applied && (has_run || readiness == Some(Readiness::Ready)),
                }
            };
            addon.owned().all(is_ready) && !self.advice.unhealthy.iter().any(|(unhealthy, _)| *unhealthy == **name)
        };
        let blocked: Vec<_> = plan::dependencies(&self.addons)
            .into_iter()
            .filter_map(|(name, dependency)| {
                let outcome = match dependency {
                    Err(message) => Outcome::new(ObjectState::Failed, format!("{name}: {message}")),
                    Ok(names) => Outcome::new(
                        ObjectState::Pending,
                        format!("it waits for {} to be healthy", names.into_iter().find(|it| !is_ready(it))?),
                    ),
                };
                Some((name, outcome))
            })
            .collect();
        self.blocked.extend(blocked);
    }
}

pub(super) fn marker_for(addon: &Addon) -> String {
    format!("{}{}.skip", addon.name.trim_end_matches(['/', '.']), if addon.bundle.is_some() { ".yaml" } else { "" })
}
