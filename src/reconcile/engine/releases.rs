//! When the engine tries the releases that are offered, and what it does about those in force.

use std::sync::Arc;
use std::time::Duration;

use super::state::{Engine, Role};
use super::switch::Switch;
use crate::back_off::BackOff;
use crate::cluster;
use crate::model::{Objection, Offer, Release, Scope};
use crate::plan::releases::{self, Member, Turn};
use crate::plan::{ApplyMode, Operation, Request, Trigger};
use crate::reconcile::clock;
use crate::reconcile::environment::Environment;
use crate::reconcile::pass::Applied;
use crate::reconcile::session::Session;
use crate::report::Note;
use crate::settings::Automation;

const WAITING: BackOff = BackOff {
    first: Duration::from_secs(1),
    longest: Duration::from_secs(30),
};
/// A permission, a quota or a policy can be mended without us hearing of it.
const REFUSED: BackOff = BackOff {
    first: Duration::from_secs(5),
    longest: Duration::from_secs(300),
};

impl Engine {
    /// Switches to the offered versions that pass their dry runs.
    pub(super) async fn take_offers(
        &mut self,
        request: &Request,
        session: &mut Session,
    ) -> Result<Vec<Note>, cluster::Error> {
        if !self.has_candidate() {
            self.offers.reset();
            return Ok(Vec::new());
        }
        let is_due = request.trigger == Trigger::Command
            || self.offers.retry_at.is_none_or(|at| at <= clock::now());
        if !is_due || request.operation != Operation::Apply || !request.targets.is_all() {
            return Ok(Vec::new());
        }
        let mut switch = Switch {
            scanner: &mut self.scanner,
            environment: &mut self.environment,
            workspace: &mut self.workspace,
            session,
        };
        let notes = switch.take_offers(request).await;
        self.schedule.add(Scope::All);

        let mut objections = self
            .environment
            .inputs
            .releases
            .values()
            .filter_map(Release::objection);
        let is_waiting = objections.any(|objection| matches!(objection, Objection::Waits(_)));
        let back_off = if is_waiting { WAITING } else { REFUSED };
        self.offers.retry_at = self
            .has_candidate()
            .then(|| clock::now() + back_off.delay(self.offers.attempts));
        self.offers.attempts = self.offers.attempts.saturating_add(1);
        notes
    }

    /// The environment that `apply` would run with, and a note on each release that it would switch.
    pub(super) async fn preview_offers(
        &mut self,
        request: &Request,
        session: &mut Session,
    ) -> Result<(Environment, Vec<Note>), cluster::Error> {
        let mut environment = self.environment.clone();
        let would_switch = request.mode == ApplyMode::Preview
            && request.operation == Operation::Apply
            && (request.targets.is_all() || environment.settings.releases.previewed.is_some());
        if !would_switch || !self.has_candidate() {
            return Ok((environment, Vec::new()));
        }
        let mut switch = Switch {
            scanner: &mut self.scanner.read_only(),
            environment: &mut environment,
            workspace: &mut self.workspace,
            session,
        };
        let notes = switch.take_offers(request).await?;
        Ok((environment, notes))
    }

    fn has_candidate(&self) -> bool {
        let mut releases = self.environment.inputs.releases.values();
        releases.any(|release| release.candidate().is_some())
    }

    /// Whether passes must take all addons, because a release is judged by all of its own.
    pub(super) fn has_release_in_transit(&self) -> bool {
        let mut releases = self.environment.inputs.releases.values();
        releases.any(|release| release.is_switching() || release.offer == Offer::Gone)
    }

    /// Settles, rolls back or forgets each release, by how a pass has left its addons.
    pub(super) async fn follow_releases(&mut self, applied: &Applied, request: &Request) {
        if applied.is_frozen {
            return self.rollouts.stop();
        }
        let inputs = Arc::clone(&self.environment.inputs);
        if inputs.releases.is_empty()
            || !applied.scope.is_all()
            || request.operation != Operation::Apply
        {
            return;
        }
        let settings = &self.environment.settings;
        let is_automatic = self.role == Role::Daemon && settings.rollback == Automation::Auto;
        let timeout = is_automatic.then_some(settings.rollout_timeout);
        let is_covered =
            |release: &&Release| release.concerned().all(|addon| request.covers(addon));
        let addons: Vec<Member> = applied.status.addons.iter().map(Member::from).collect();
        let covered = inputs.releases.values().filter(is_covered);
        let now = clock::now();
        for (name, turn) in
            self.rollouts
                .advance(covered, &addons, &self.workspace.state, timeout, now)
        {
            self.take_turn(&inputs.releases[&name], turn).await;
        }
        let deadline = timeout.and_then(|timeout| self.rollouts.deadline(timeout, now));
        if let Some(at) = deadline {
            self.schedule.wake_at(at);
        }
    }

    async fn take_turn(&mut self, release: &Release, turn: Turn) {
        let mut memory = release.memory.clone();
        match &turn {
            Turn::Settle => memory.settle(),
            Turn::EndHold => memory.hold = None,
            Turn::Forget => {}
            Turn::RollBack(reason) => {
                let Some(fallback) = releases::fallback(&release.memory) else {
                    return;
                };
                memory = releases::leaving(release, &self.workspace.state.memory);
                // A version that has arrived since may be the fix, so it is not turned down.
                memory.roll_back_to(fallback, None, reason.clone());
            }
        }
        let mut scanner = self.scanner.clone();
        if turn == Turn::Forget {
            scanner.releases_mut().remove(&release.name);
        } else {
            scanner
                .releases_mut()
                .insert(Arc::clone(&release.name), memory);
        }
        if matches!(turn, Turn::RollBack(_)) {
            let after = scanner.read_only().read(&self.environment.settings).await;
            let before = &self.environment.inputs;
            if let Some(cause) = releases::objection_to_files(&release.name, before, &after) {
                return tracing::warn!("the release {} cannot go back: {cause}", release.name);
            }
        }
        if let Err(error) = scanner.save().await {
            return tracing::warn!(
                "what has become of the release {} cannot be stored: {error}",
                release.name
            );
        }
        self.scanner = scanner;
        self.schedule.wake_at(clock::now());
        if let (Turn::RollBack(reason), Some(addon)) = (turn, release.addons.first()) {
            let message = format!("release {}: {reason}", release.name);
            self.workspace
                .announcer
                .rolled_back(&addon.as_str().into(), message);
        }
    }
}
