//! Going through the declared objects, stage by stage.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::dispatching::slow;
use super::faults;
use super::job::{Context, Done, Task};
use super::orders::{Errand, Mode};
use super::pass::Pass;
use super::session::Sight;
use super::timers::{Retry, back_off};
use crate::cluster::{self, Query, Resource, Serving};
use crate::object::{Digest, Hash, Manifest, ObjectId, Rejection};
use crate::plan::{self, Addon, Fetched, Gate, Inspection, Stage, Subject};
use crate::report::{Action, Change, ObjectState};

/// How long a pass waits for the next of the CRDs that it has just written. The server takes them one at a time.
const ESTABLISHING: Duration = Duration::from_secs(30);

type Declared<'a> = (&'a Addon, &'a ObjectId, &'a Manifest);

impl Pass<'_> {
    pub(super) async fn apply(&mut self) -> Result<(), cluster::Error> {
        let (addons, orders) = (Arc::clone(&self.addons), self.orders);
        self.wait_for_dependencies();
        let mut stages: BTreeMap<Stage, Vec<Declared<'_>>> = BTreeMap::new();
        for addon in addons.values().filter(|it| {
            it.is_active() && orders.covers(&it.name) && orders.errand != Errand::Prune
        }) {
            for (id, manifest) in addon.owned() {
                if !self.rests(addon, id, manifest) {
                    let is_new_kind = self.defined_kinds.contains_key(id.group_kind())
                        && !self.is_served(id, manifest);
                    stages
                        .entry(if is_new_kind {
                            Stage::NewKinds
                        } else {
                            Stage::of(id)
                        })
                        .or_default()
                        .push((addon, id, manifest));
                }
            }
        }
        if !stages.is_empty() {
            self.progress.0.total = stages.values().map(Vec::len).sum();
            self.session
                .rule_out(stages.values().flatten().map(|(_, id, _)| *id))
                .await;
            let context = self.context();
            let defines = stages
                .get(&Stage::Definitions)
                .is_some_and(|it| it.iter().any(|(_, id, _)| !id.group().is_empty()));
            stages.entry(Stage::NewKinds).or_default();
            for (stage, objects) in stages {
                if stage == Stage::NewKinds && defines && self.writes() {
                    self.await_definitions(&objects).await?;
                }
                for declared in objects {
                    self.start(&context, declared, stage).await;
                }
                self.finish_stage().await;
                if stage == Stage::Definitions {
                    // Other objects cannot do without these.
                    self.finish_all().await;
                }
            }
        }
        self.finish_all().await;
        self.session.observe_classes().await;
        // Establishing a CRD changes only its status, which no watch of ours sees.
        let is_establishing = |id: &ObjectId| {
            self.session.discovery.awaits(id) && self.session.sight(id).live().is_some()
        };
        let attempts = self.state.timers.establishing;
        if self.owners.keys().any(is_establishing) {
            self.state.timers.establishing = attempts.saturating_add(1);
            self.wake_at(Instant::now() + back_off(attempts, self.tools.settings.resync));
        } else if !orders.is_narrow() {
            self.state.timers.establishing = 0;
        }
        if !self.blocked.is_empty() && !self.report.plan.changes.is_empty() {
            // What was written may be what another addon waits for.
            self.report.is_unfinished = true;
            self.wake_at(Instant::now());
        }
        Ok(())
    }

    /// What a write of `id` would change now, and its edits. Costs no request if it is at rest.
    pub(super) async fn foresee(&mut self, id: &ObjectId) -> Option<Inspection> {
        let addons = Arc::clone(&self.addons);
        let addon = addons.get(self.owners.get(id)?)?;
        let manifest = addon.manifest(id)?;
        let Serving::Served(resource) = self
            .session
            .discovery
            .serving(id, Some(&manifest.api_version))
        else {
            return None;
        };
        if self.is_at_rest(addon, id, manifest) {
            return Some(Inspection::default());
        }
        let gate = Some(Gate::closed(ObjectState::Held, ""));
        let subject = Box::new(Subject {
            gate,
            ..self.subject(addon, id, manifest)
        });
        let task = Task::Apply {
            subject,
            is_absent: false,
            terms: Digest::default(),
        };
        let done = self
            .job(&self.context(), addon, id, resource, task)
            .run()
            .await;
        matches!(done.outcome.state, ObjectState::Applied | ObjectState::Held)
            .then_some(done.inspection)
    }

    fn is_served(&self, id: &ObjectId, manifest: &Manifest) -> bool {
        matches!(
            self.session
                .discovery
                .serving(id, Some(&manifest.api_version)),
            Serving::Served(_)
        )
    }

    async fn await_definitions(&mut self, objects: &[Declared<'_>]) -> Result<(), cluster::Error> {
        let is_written = |change: &&Change| change.object.kind == "CustomResourceDefinition";
        let mut awaited: Vec<_> = self
            .report
            .plan
            .changes
            .iter()
            .filter(is_written)
            .map(|it| it.object.name.clone())
            .collect();
        let (mut last_arrival, mut pause) = (Instant::now(), Duration::from_millis(10));
        while !awaited.is_empty() {
            self.session.rediscover().await?;
            let before = awaited.len();
            awaited.retain(|name| !self.session.discovery.serves_definition(name));
            if awaited.len() < before {
                last_arrival = Instant::now();
            }
            // One that nothing here needs may never be served, and is not waited for long.
            let is_needed = objects
                .iter()
                .any(|(_, id, manifest)| !self.is_served(id, manifest));
            if awaited.is_empty()
                || last_arrival.elapsed()
                    > if is_needed {
                        ESTABLISHING
                    } else {
                        ESTABLISHING / 3
                    }
            {
                break;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(250));
        }
        self.session
            .observe(objects.iter().map(|(_, id, _)| id.group_kind()).collect())
            .await;
        self.session
            .rule_out(objects.iter().map(|(_, id, _)| *id))
            .await;
        Ok(())
    }

    /// While an object lacks its CRD or namespace, watches for those, and retries when one arrives.
    pub(super) async fn note_arrivals(&mut self) {
        let is_lacking = self.session.watches()
            && self
                .state
                .timers
                .standstills
                .values()
                .any(|it| it.retry == Retry::OnArrival);
        let mut arrivals = 0;
        for (key, resource) in [
            ("definitions", Resource::definitions()),
            (
                "namespaces",
                Resource::new("v1", "Namespace", "namespaces", false),
            ),
        ] {
            let query = Query {
                metadata_only: true,
                ..Query::all(resource.into())
            };
            if !is_lacking {
                self.session.unfollow(key);
            } else if let Ok(feed) = self
                .session
                .follow(key, query, |it| it["metadata"]["resourceVersion"].clone())
                .await
            {
                arrivals += feed.changes();
            }
        }
        if std::mem::replace(&mut self.state.timers.arrivals, arrivals) < arrivals {
            self.state
                .timers
                .standstills
                .retain(|_, it| it.retry != Retry::OnArrival);
        }
    }

    async fn start(
        &mut self,
        context: &Arc<Context>,
        (addon, id, manifest): Declared<'_>,
        stage: Stage,
    ) {
        if self.runner.is_busy(id) {
            return self.conclude(id, slow());
        }
        let mut subject = self.subject(addon, id, manifest);
        let gate = subject.gate.as_ref().map(|gate| &gate.outcome.message);
        let rewrites: Vec<_> = subject.rewrites.iter().map(|(_, value)| value).collect();
        let terms = Hash::of_json(&(
            &addon.name,
            subject.manifest.hash,
            gate,
            &subject.stays_deleted,
            rewrites,
        ))
        .short();
        let standstill = self.state.timers.standstills.get(id).cloned();
        let is_asked = self.orders.at_once() || self.orders.errand != Errand::Apply;
        if let Some(it) = standstill.as_ref().filter(|it| {
            it.circumstances == self.circumstances(id, terms) && !it.is_due() && !is_asked
        }) {
            it.retry_at().into_iter().for_each(|at| self.wake_at(at));
            return self.conclude(id, it.outcome.clone());
        }
        if self.orders.mode == Mode::Look && subject.gate.is_none() {
            let failure = subject
                .tracked
                .as_ref()
                .and_then(|it| it.failure.as_deref())
                .filter(|(hash, _)| *hash == subject.manifest.hash);
            subject.gate = Some(match failure {
                Some((_, why)) => Gate::closed(ObjectState::Failed, why),
                None => Gate::closed(ObjectState::Pending, "it is not applied yet"),
            });
        }

        let mut done = Done::new(id, &addon.name, terms, subject.as_it_was());
        match self
            .session
            .discovery
            .serving(id, Some(&manifest.api_version))
        {
            Serving::Served(resource) => {
                let is_absent = matches!(self.session.sight(id), Sight::Absent);
                let job = self.job(
                    context,
                    addon,
                    id,
                    resource,
                    Task::Apply {
                        subject: Box::new(subject),
                        is_absent,
                        terms,
                    },
                );
                return self
                    .queue(job, standstill.is_some_and(|it| it.retry == Retry::Slow))
                    .await;
            }
            _ if let Some(gate) = subject.gate.as_ref().filter(|it| {
                stage == Stage::NewKinds
                    || self.blocked.contains_key(&addon.name) && !it.allows_first_creation
            }) =>
            {
                done.outcome = gate.outcome.clone();
            }
            _ if stage == Stage::NewKinds && !self.writes() => {
                done.change = Some(plan::change(
                    &addon.name,
                    id,
                    Action::Create,
                    subject.causes,
                ))
            }
            Serving::Unavailable => {
                done.fail(
                    &subject,
                    format!(
                        "{id}: the API {} does not answer; this is retried",
                        manifest.api_version
                    ),
                    Retry::Soon(None),
                );
            }
            Serving::NotServed(served) => {
                let message = faults::explain(
                    &subject,
                    Rejection::KindNotServed { served },
                    &Fetched::default(),
                )
                .await;
                done.fail(&subject, message, Retry::OnArrival);
            }
        }
        self.absorb(done);
    }
}
