//! What a pass knows of one declared object: whether it is at rest, and what keeps it from being written.

use std::sync::Arc;

use super::orders::{Errand, Mode, Occasion};
use super::pass::Pass;
use super::session::Sight;
use crate::object::{Manifest, ObjectId};
use crate::plan::{self, Addon, Author, Gate, Hindrances, Subject, Tracked};
use crate::report::ObjectState;

impl Pass<'_> {
    fn is_reset(&self, id: &ObjectId) -> bool {
        matches!(&self.orders.errand, Errand::Reset(only) if only.as_ref().is_none_or(|only| only == id))
    }

    pub(super) fn is_at_rest(&self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let (sight, none) = (self.session.sight(id), Tracked::default());
        let tracked = self.state.memory.objects.get(id).map_or(&none, Arc::as_ref);
        let Some(seen) = sight.live() else {
            return false;
        };
        let is_wanted = match self.orders.errand {
            Errand::Inspect => !seen.is_pristine && !tracked.edits.is_empty(),
            Errand::Adopt => seen.is_preexisting,
            _ => self.is_reset(id) && !seen.is_pristine,
        };
        !is_wanted
            && !self.advice.rewrites.contains_key(id)
            && plan::is_at_rest(&addon.name, manifest, tracked, seen)
    }

    /// Whether the object needs no request. If so, what is remembered of it is brought up to date.
    pub(super) fn rests(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let amended = self.advice.amended.get(id);
        let manifest = amended.unwrap_or(manifest);
        let (Sight::Live(seen), true) = (
            self.session.sight(id),
            self.is_at_rest(addon, id, manifest) && !self.runner.is_busy(id),
        ) else {
            return false;
        };
        let before = self.state.memory.objects.get(id).map(Arc::as_ref);
        if let Some(tracked) = plan::catch_up(addon, manifest, amended.is_some(), before, &seen) {
            self.state.memory.track(id, tracked);
        }
        self.state.timers.standstills.remove(id);
        true
    }

    pub(super) fn subject(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> Subject {
        let (gate, stays_deleted) = (self.gate(addon, id), self.stays_deleted(addon, id));
        let amended = self.advice.amended.get(id);
        let tracked = self.state.memory.objects.get(id).cloned();
        let was_skipped = self
            .state
            .memory
            .addons
            .get(&addon.name)
            .is_some_and(|it| it.was_skipped);
        Subject {
            id: id.clone(),
            addon: Arc::clone(&addon.name),
            manifest: amended.unwrap_or(manifest).clone(),
            causes: plan::causes(addon, amended.unwrap_or(manifest), tracked.as_deref()),
            author: amended.map_or_else(
                || addon.author(manifest, tracked.as_deref(), was_skipped),
                |_| Author::Default,
            ),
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
            self.runner.is_busy(first)
                || self
                    .outcomes
                    .get(*first)
                    .is_some_and(|it| it.state != ObjectState::Applied)
        };
        let (tracked, ignored) = (
            self.state.memory.objects.get(id),
            &self.tools.inputs.ignored,
        );
        let truce = self
            .state
            .timers
            .truce(id)
            .filter(|_| !self.orders.at_once());
        let hindrances = Hindrances {
            blocked: self.blocked.get(&addon.name),
            is_frozen: self.freeze.is_some(),
            stranded_drop_ins: tracked
                .and_then(|tracked| plan::stranded_drop_ins(addon, id, tracked, ignored)),
            is_early: self.advice.after.get(id).filter(is_late).is_some(),
            awaits_definition: self.awaits_definition(id),
            is_in_truce: truce.is_some(),
        };
        let gate = plan::gate(addon, id, &self.advice, hindrances);
        truce.into_iter().for_each(|until| self.wake_at(until));
        gate
    }

    fn awaits_definition(&self, id: &ObjectId) -> bool {
        let is_unserved = self.session.discovery.preferred(id.group_kind()).is_none();
        self.runner
            .is_busy(&ObjectId::new("", "Namespace", "", id.namespace()))
            || (is_unserved && self.runner.busy().any(|busy| busy.is_definition()))
    }

    fn stays_deleted(&mut self, addon: &Addon, id: &ObjectId) -> Option<String> {
        let Some(delay) = self.tools.settings.recreate_after else {
            return Some(format!(
                "someone deleted it, and recreateAfter is never; `manifestd reset {}` brings it back",
                addon.name
            ));
        };
        let is_there = self
            .session
            .sight(id)
            .live()
            .is_some_and(|seen| seen.terminating.is_none());
        let was_there = self
            .state
            .memory
            .objects
            .get(id)
            .is_some_and(|it| it.uid.is_some());
        if self.orders.at_once() || self.orders.occasion == Occasion::Start || !was_there {
            return None;
        }
        if !is_there {
            let end = self.state.timers.missing.pending(id, delay)?;
            self.wake_at(end);
        }
        let delay = humantime::format_duration(delay);
        Some(format!(
            "someone deleted it; it comes back after {delay}, unless you create {}",
            addon.marker()
        ))
    }

    pub(super) fn wait_for_dependencies(&mut self) {
        let look = |id: &ObjectId| {
            (
                self.session.sight(id).live().cloned(),
                self.session.readiness(id),
            )
        };
        let (known, is_preview) = (
            (&self.state.memory, &self.advice),
            self.orders.mode == Mode::Rehearse,
        );
        let is_ready = |addon: &Addon| plan::can_be_depended_on(addon, known, is_preview, look);
        self.blocked
            .extend(plan::blocked_by_dependencies(&self.addons, is_ready));
    }
}
