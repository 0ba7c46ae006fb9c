//! Runs passes, and keeps account of them.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::state::{Engine, Purpose};
use crate::cluster;
use crate::model::Scope;
use crate::plan::{self, ApplyMode, Operation, Request, Trigger};
use crate::protocol::Progress;
use crate::reconcile::clock;
use crate::reconcile::pass::{self, Applied, Previewed};
use crate::reconcile::session::Session;
use crate::reconcile::survey::{Survey, offline_survey};
use crate::report::Status;

/// Events come in bursts, and one pass serves a whole burst.
const DEBOUNCE: Duration = Duration::from_millis(25);

impl Engine {
    /// Resolves when a pass is wanted. Safe to cancel.
    pub(crate) async fn due(&mut self) {
        loop {
            let signal = self
                .session
                .as_ref()
                .map(|session| Arc::clone(&session.signal))
                .unwrap_or_default();
            let resync = self.environment.settings.resync;
            let resync = self
                .session
                .as_ref()
                .map_or(clock::now() + resync, |session| session.opened + resync);
            let next = self.schedule.next().map_or(resync, |next| next.min(resync));
            tokio::select! {
                () = tokio::time::sleep_until(next.into()) => return,
                () = self.workspace.executor.next_finished() => {}
                () = self.workspace.caches.charts.next_finished() => {}
                () = signal.changed.notified() => {}
            }
            let pause = if signal.is_broken() {
                self.schedule.reconnect_delay()
            } else {
                DEBOUNCE
            };
            self.schedule.wake_at(clock::now() + pause);
        }
    }

    /// One pass of the daemon's. It leaves slow units running, and may be dropped to stop.
    pub(crate) async fn pass(&mut self) {
        let request = Request::new(ApplyMode::Write, self.schedule.trigger());
        // The cluster being away is all that can go wrong, and the summary says so.
        let _ = self.apply(&request, &mut |_| {}).await;
    }

    pub(super) async fn apply(
        &mut self,
        request: &Request,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Applied, cluster::Error> {
        let result = self.try_to_apply(request, progress).await;
        self.summary.passes += 1;
        match &result {
            Ok(applied) => {
                self.account_for(applied, request);
                self.plan_next_pass(applied, request);
                self.follow_releases(applied, request).await;
            }
            Err(error) => self.lose_cluster(error.to_string()).await,
        }
        result
    }

    pub(super) async fn preview(&mut self, request: &Request) -> Result<Previewed, cluster::Error> {
        let result = self.try_to_preview(request).await;
        if result.is_err() {
            // The session has gone with its watches, so the daemon must connect anew.
            self.schedule
                .wake_at(clock::now() + self.schedule.reconnect_delay());
        }
        result
    }

    async fn try_to_preview(&mut self, request: &Request) -> Result<Previewed, cluster::Error> {
        let mut session = self.scan_and_connect().await?;
        let (environment, switches) = self.preview_offers(request, &mut session).await?;
        let workspace = &mut self.workspace;
        let mut previewed = pass::preview(
            &environment,
            request,
            &mut session,
            &mut workspace.caches,
            &workspace.state,
        )
        .await?;
        self.put_back(session);
        previewed.plan.notes.splice(..0, switches);
        previewed.status.warnings.extend(self.store_warning.clone());
        Ok(previewed)
    }

    pub(super) async fn offline_survey(&mut self) -> Survey {
        self.scan().await;
        let request = Request::new(ApplyMode::Inspect, Trigger::Command);
        offline_survey(
            &self.environment,
            &request,
            &mut self.workspace.caches,
            &self.workspace.state,
        )
        .await
    }

    pub(super) async fn offline_status(&mut self, request: &Request, reason: String) -> Status {
        let survey = self.offline_survey().await;
        let status = plan::offline_status(
            survey.view(&self.environment, request, &self.workspace.state),
            reason,
        );
        Status {
            warnings: Vec::from_iter(self.store_warning.clone()),
            ..status
        }
    }

    async fn try_to_apply(
        &mut self,
        request: &Request,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Applied, cluster::Error> {
        let mut session = self.scan_and_connect().await?;
        let switches = self.take_offers(request, &mut session).await?;
        if self.has_release_in_transit() {
            self.schedule.add(Scope::All);
        }
        let changed = if request.trigger == Trigger::Command {
            Scope::All
        } else {
            self.take_changes(&session)
        };
        let mut applied = pass::apply(
            &self.environment,
            request,
            changed,
            &mut session,
            &mut self.workspace,
            progress,
        )
        .await?;
        self.put_back(session);
        applied.plan.notes.splice(..0, switches.clone());
        applied.plan.remarks.splice(..0, switches);
        Ok(applied)
    }

    /// The directories are read while the connection is being made.
    pub(super) async fn scan_and_connect(&mut self) -> Result<Session, cluster::Error> {
        let scanning = self.scanner.start(&self.environment.settings);
        let session = self.take_session(Purpose::Pass).await;
        self.finish_scan(scanning).await;
        session
    }

    pub(super) fn put_back(&mut self, mut session: Session) {
        session.is_discovery_fresh = false;
        self.environment.schemas.forget_custom();
        self.session = Some(session);
    }

    /// The addons that a file, a watch or a timer has stirred since the last pass.
    fn take_changes(&mut self, session: &Session) -> Scope {
        let now = clock::now();
        let news = session.take_news(&self.workspace.caches.ties);
        let retries = &mut self.workspace.state.retries;
        if news.has_arrivals {
            retries.arrive();
        }
        let mut changed = self.schedule.take(now);
        changed.include(news.changed);
        changed.add(
            retries
                .deadlines(now)
                .filter(|(_, at)| *at <= now)
                .map(|(addon, _)| Arc::clone(addon)),
        );
        changed
    }

    fn account_for(&mut self, applied: &Applied, request: &Request) {
        let summary = &mut self.summary;
        if summary.unreachable.take().is_some() {
            tracing::info!("the cluster is reachable");
        }
        tracing::debug!("a pass has taken {}", describe(&applied.scope));
        summary.writes += (applied.plan.changes.len()
            + applied.plan.moves.len()
            + applied.plan.hooks.len()
            + applied.plan.restarts.len()) as u64;
        summary.errors += applied.errors;
        if request.operation != Operation::Prune {
            let scope = if request.targets.is_all() {
                &applied.scope
            } else {
                &request.targets
            };
            summary.update(scope, &applied.status.addons);
        }
        summary.update_releases(&self.environment.inputs.releases);
        summary.orphaned = self.workspace.state.memory.node.orphaned.len();
        if !summary.has_failure() {
            summary.last_success = Some(SystemTime::now());
        }
    }

    fn plan_next_pass(&mut self, applied: &Applied, request: &Request) {
        let now = clock::now();
        let schedule = &mut self.schedule;
        if request.targets.is_all() && request.operation == Operation::Apply {
            schedule.finish_start();
        }
        if request.trigger == Trigger::Command {
            // A command may cover only some addons, so a pass over all follows it.
            schedule.add(Scope::All);
            return schedule.wake_at(now);
        }
        if self.summary.is_frozen != applied.is_frozen {
            self.summary.is_frozen = applied.is_frozen;
            if !applied.is_frozen {
                tracing::info!("the directory no longer looks like a failed mount");
            }
            schedule.add(Scope::All);
        }
        schedule.add(applied.next.clone());
        let pause = schedule.pause_after_race(applied.follow_up.has_lost_a_race);
        schedule.wake_if_changed(now + pause);
        if let Some(at) = applied.retry_at {
            schedule.repeat_at(at, &applied.scope);
        }
        if let Some(at) = self.offers.retry_at {
            schedule.wake_at(at);
        }
        schedule.await_definition(applied.awaits_definition, &applied.scope, now);

        // A retry that is overdue is waiting for its unit, whose end brings a pass anyway.
        let workspace = &self.workspace;
        let retries = workspace.state.retries.deadlines(now);
        let retries = retries.filter(|(addon, _)| !workspace.executor.is_running(addon));
        let timers = workspace
            .state
            .timers
            .deadlines(&self.environment.settings, applied.decided_at);
        let pauses = workspace.state.retries.fights.deadlines(applied.decided_at);
        let timers = timers
            .chain(pauses)
            .filter(|(addon, _)| applied.scope.covers(addon));
        schedule.set_timers(
            &applied.scope,
            retries
                .map(|(addon, at)| (addon, at.max(now + DEBOUNCE)))
                .chain(timers),
        );
    }

    async fn lose_cluster(&mut self, reason: String) {
        if self.summary.unreachable.as_ref() != Some(&reason) {
            tracing::warn!("waiting for the cluster: {reason}");
        }
        self.summary.errors += 1;
        self.workspace.state.timers.lose_cluster();
        self.rollouts.stop();
        self.offers.reset();
        self.workspace.state.retries.clear();
        self.schedule.lose_cluster(clock::now());
        let request = Request::new(ApplyMode::Inspect, Trigger::Command);
        let status = self.offline_status(&request, reason).await;
        self.summary.update(&Scope::All, &status.addons);
        self.summary
            .update_releases(&self.environment.inputs.releases);
        self.summary.unreachable = status.unreachable;
    }
}

fn describe(scope: &Scope) -> String {
    match scope {
        Scope::All => "all addons".into(),
        Scope::Addons(names) if names.is_empty() => "no addon".into(),
        Scope::Addons(names) => Vec::from_iter(names.iter().map(Arc::as_ref)).join(", "),
    }
}
