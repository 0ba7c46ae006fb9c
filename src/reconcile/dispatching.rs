//! Handing jobs to the runner, and taking in what became of each object.

use std::sync::Arc;

use tokio::time::Instant;

use super::bases::Bases;
use super::job::{Context, Done, Job, Task};
use super::orders::Errand;
use super::pass::Pass;
use super::timers::Retry;
use crate::cluster::{Resource, Run};
use crate::object::{Digest, Hash, ObjectId};
use crate::plan::{self, Addon, Outcome};
use crate::report::{Cause, Move, ObjectState};

impl Pass<'_> {
    pub(super) fn context(&self) -> Arc<Context> {
        let namespaces = self
            .owners
            .keys()
            .filter(|id| !self.writes() && id.group_kind() == "/Namespace");
        Arc::new(Context {
            cluster: self.session.cluster.clone(),
            signal: Arc::clone(&self.session.signal),
            store: self.tools.store.clone(),
            schemas: Arc::clone(self.tools.schemas),
            bases: Bases::new(self.tools, self.state),
            run: if self.writes() { Run::Real } else { Run::Dry },
            namespaces: namespaces.map(|id| id.name().into()).collect(),
        })
    }

    pub(super) fn job(
        &self,
        context: &Arc<Context>,
        addon: &Addon,
        id: &ObjectId,
        resource: Arc<Resource>,
        task: Task,
    ) -> Job {
        let name = &addon.name;
        let revision = self
            .state
            .memory
            .newest_revision(name)
            .map_or(0, |head| head.revision);
        let shared = self
            .records
            .get(name)
            .filter(|_| self.has_peers(name))
            .map(|it| Arc::new((it.id(), it.spec.claims.clone())));
        Job {
            context: Arc::clone(context),
            id: id.clone(),
            addon: Arc::clone(name),
            resource,
            revision,
            shared,
            task,
        }
    }

    pub(super) async fn queue(&mut self, job: Job, is_slow: bool) {
        self.outcomes.insert(job.id.clone(), slow());
        self.runner.start(job, is_slow);
        while self.runner.is_full()
            && let Some(done) = self.runner.next().await
        {
            self.absorb(done);
        }
    }

    pub(super) async fn finish_stage(&mut self) {
        while let Some(done) = self.runner.next().await {
            self.absorb(done);
        }
    }

    pub(super) async fn finish_all(&mut self) {
        while self.orders.is_command()
            && let Some(done) = self.runner.next_however_late().await
        {
            self.absorb(done);
        }
    }

    pub(super) async fn collect_late_results(&mut self) {
        self.finish_stage().await;
        self.finish_all().await;
        // This pass looks at each of them afresh.
        self.outcomes.clear();
    }

    pub(super) fn circumstances(&self, id: &ObjectId, terms: Digest) -> Digest {
        Hash::of_json(&(
            terms,
            self.session.sight(id).live().map(|seen| seen.fingerprint),
        ))
        .short()
    }

    pub(super) fn conclude(&mut self, id: &ObjectId, outcome: Outcome) {
        if outcome == Outcome::default() {
            self.outcomes.remove(id);
        } else {
            self.outcomes.insert(id.clone(), outcome);
        }
        self.progress.0.done += 1;
        (self.progress.1)(self.progress.0);
    }

    pub(super) fn absorb(&mut self, done: Done) {
        let Done {
            id,
            addon,
            terms,
            outcome,
            retry,
            tracked,
            answer,
            change,
            moved_from,
            inspection,
        } = done;
        if let Some(answer) = answer {
            self.session.learn(&id, answer);
        }
        // A re-created object has edits in it that only another look will list.
        if self.writes()
            && change.is_some()
            && tracked
                .as_ref()
                .is_some_and(|it| it.inspected == Digest::default())
        {
            self.report.is_unfinished = true;
            self.wake_at(Instant::now());
        }
        match tracked {
            Some(tracked) => self.state.memory.track(&id, tracked),
            None => drop(self.state.memory.objects.remove(&id)),
        }
        if outcome == Outcome::default() {
            self.state.timers.standstills.remove(&id);
            self.state.timers.missing.reset(&id);
        } else {
            let circumstances = self.circumstances(&id, terms);
            self.state
                .timers
                .stand_still(&id, circumstances, outcome.clone(), retry);
            self.state
                .timers
                .standstills
                .get(&id)
                .and_then(|it| it.retry_at())
                .into_iter()
                .for_each(|at| self.wake_at(at));
            self.report.errors += u64::from(outcome.state == ObjectState::Failed);
            self.report.is_unfinished |=
                retry != Retry::OnResync && outcome.state == ObjectState::Pending;
        }
        if let Some(from) = moved_from {
            if self.writes() {
                tracing::info!(addon = &*addon, "{addon}: {id} moved here from {from}");
            }
            self.report.plan.moves.push(Move {
                object: (&id).into(),
                from,
                to: addon.to_string(),
            });
        }
        if let Some(change) = change {
            if self.writes() {
                self.announce(&addon, &id, &change);
                if matches!(change.causes.as_slice(), [Cause::Drift | Cause::Missing]) {
                    self.state.timers.fight(&id);
                }
            }
            // The daemon has logged it, and would only pile these up.
            let change = if !self.orders.is_command() {
                plan::change(&addon, &id, change.action, change.causes)
            } else {
                change
            };
            self.report.plan.changes.push(change);
        }
        if self.orders.errand == Errand::Inspect && !inspection.edits.is_empty() {
            self.report
                .inspections
                .push((addon, id.clone(), inspection));
        }
        self.conclude(&id, outcome);
    }
}

pub(super) fn slow() -> Outcome {
    Outcome::new(
        ObjectState::Pending,
        "the API server is slow to answer for it",
    )
}
