//! The status of each addon after a pass, and the words of its plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::bundled;
use super::orders::{Errand, Mode};
use super::pass::Pass;
use crate::health::Readiness;
use crate::object::ObjectId;
use crate::plan::{self, Addon, Outcome, Standing};
use crate::report::{AddonStatus, Cause, Note, ObjectState, State};

impl Pass<'_> {
    pub(super) fn assess(&mut self) {
        let (addons, orders) = (Arc::clone(&self.addons), self.orders);
        self.report
            .plan
            .changes
            .sort_by(|a, b| (&a.addon, &a.object).cmp(&(&b.addon, &b.object)));
        self.report
            .plan
            .moves
            .sort_by(|a, b| (&a.to, &a.object).cmp(&(&b.to, &b.object)));
        for addon in addons.values().filter(|addon| orders.covers(&addon.name)) {
            let status = self.addon_status(addon);
            self.describe(addon, &status);
            if !matches!(addon.standing, Standing::Removed)
                || self.leftovers.contains_key(&addon.name)
            {
                self.report.status.addons.push(status);
            }
        }
        if orders.mode == Mode::Look {
            let declared = addons
                .values()
                .filter(|addon| orders.covers(&addon.name))
                .flat_map(Addon::owned);
            self.report.unready.extend(declared.filter_map(|(id, _)| {
                match self.session.readiness(id)? {
                    Readiness::Unready { pods, .. } => Some((id.clone(), pods?)),
                    Readiness::Ready => None,
                }
            }));
        }
        // What an addon waits for may have turned healthy during this pass, and only a whole one would notice.
        if !orders.is_command() && self.freeze.is_none() && self.blocked.is_empty() {
            let holdings = (&self.owners, &self.state.memory);
            self.report.calm = plan::calm_addons(
                &addons,
                &self.report.status.addons,
                holdings,
                bundled::bears_on_advice,
            );
        }
        let status = &mut self.report.status;
        (status.node, status.ignored) = (
            self.tools.settings.node_name.clone(),
            self.tools.inputs.ignored.clone(),
        );
        // A marker that holds an addon whose file is gone is in use, whatever its name suggests.
        let markers: Vec<_> = addons
            .keys()
            .filter(|_| !status.ignored.is_empty())
            .filter_map(|name| self.tools.inputs.skips.marker(name))
            .collect();
        status
            .ignored
            .retain(|ignored| !markers.contains(&ignored.path));
        self.report.unfit.clone_from(&self.advice.unhealthy);
        self.report.plan.orphaned.clone_from(&status.orphaned);
    }

    fn addon_status(&self, addon: &Addon) -> AddonStatus {
        let look = |id: &ObjectId| {
            let readiness = self.session.readiness(id);
            match (self.outcomes.get(id), addon.is_active()) {
                // A Job that has run and gone is as good as done.
                (Some(outcome), _) if outcome.state == ObjectState::Applied => {
                    (outcome.clone(), Some(Readiness::Ready))
                }
                (Some(outcome), _) => (outcome.clone(), readiness),
                (None, true) => (Outcome::default(), readiness),
                (None, false) if matches!(addon.standing, Standing::Foreign(_)) => {
                    (Outcome::new(ObjectState::Foreign, ""), None)
                }
                (None, false) => (Outcome::new(ObjectState::Held, ""), readiness),
            }
        };
        let is_bundled = |name: &str| {
            self.addons
                .get(name)
                .is_some_and(|addon| addon.bundle.is_some())
        };
        let leftovers = self
            .leftovers
            .get(&addon.name)
            .map(Vec::as_slice)
            .unwrap_or_default();
        plan::addon_status(
            addon,
            &self.state.memory,
            &self.advice,
            leftovers,
            is_bundled,
            look,
        )
    }

    fn describe(&mut self, addon: &Addon, status: &AddonStatus) {
        let plan = &mut self.report.plan;
        let note = |message: &String| Note {
            addon: status.name.clone(),
            message: message.clone(),
        };
        let first = plan
            .changes
            .partition_point(|change| change.addon < status.name);
        let changes = plan
            .changes
            .iter()
            .skip(first)
            .take_while(|change| change.addon == status.name);
        let causes: Vec<Cause> = changes
            .flat_map(|it| it.causes.iter().copied())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let advised = self
            .advice
            .reasons
            .iter()
            .find(|(name, _)| *name == status.name);
        let is_upgraded = addon
            .bundle
            .as_ref()
            .is_some_and(|bundle| bundle.upgrade.is_some());
        if let Some((_, reason)) = advised.filter(|_| causes == [Cause::Bundle] && !is_upgraded) {
            plan.reasons.push(note(reason));
        } else if !causes.is_empty() {
            plan.reasons.push(note(&plan::reason(
                addon,
                &causes,
                self.tools.settings.bundle_dir.is_none(),
            )));
        }
        plan.warnings.extend(status.warnings.iter().map(note));
        match status.state {
            State::Failed => plan
                .failures
                .extend(status.message.lines().map(|line| note(&line.into()))),
            State::Applied | State::Disabled => {}
            _ if self.orders.errand == Errand::Prune && self.orders.covers_all() => {}
            State::Pending if addon.is_dropped() && !self.leftovers.contains_key(&addon.name) => {}
            _ => plan.notes.push(note(&status.message)),
        }
    }
}
