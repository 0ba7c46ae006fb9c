//! Takes the charts of one pass through their steps: decide, run Helm, store, assemble.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::assembled::{Assembled, Missing};
use super::cluster::{self, ClusterView};
use super::jobs::{Jobs, Patience};
use super::known::Known;
use super::need::{Need, Needs, Run};
use crate::chart::{Renderer, Source};
use crate::model::{Awaited, DeclaredChart, Input, ObjectNames, Unknown};
use crate::object::ObjectId;
use crate::plan::{ApplyMode, Request, Rerender, Trigger};
use crate::reconcile::blocking::joined;
use crate::reconcile::clock;
use crate::reconcile::environment::Environment;
use crate::reconcile::session::{Session, Watching};
use crate::source::helm::{ChartStore, ClusterFacts, Gatherer, Job, Outcome, Output, Part, Target};

/// How often to look for a Secret with values that is not in the cluster yet.
const LOOKING_FOR_SECRETS: Duration = Duration::from_secs(5);

pub(super) struct Stage<'a> {
    pub(super) environment: &'a Environment,
    pub(super) request: &'a Request,
    pub(super) session: Option<&'a Session>,
    pub(super) view: ClusterView<'a>,
    pub(super) gatherer: &'a Gatherer<'a>,
    pub(super) store: ChartStore,
    pub(super) known: &'a mut Known,
    pub(super) jobs: &'a mut Jobs,
}

/// Each chart with its addon.
pub(super) type Outcomes<'a> = Vec<(&'a str, &'a DeclaredChart, Outcome<()>)>;

impl<'a> Stage<'a> {
    /// A Secret that cannot be read keeps its last values.
    pub(super) async fn read_secrets(&mut self) {
        let Some(session) = self.session else {
            return;
        };
        let mut earlier = std::mem::take(&mut self.known.secrets);
        for (addon, chart) in self.gatherer.charts() {
            if self.needs().renderer(addon, chart) != Ok(Renderer::Manifestd) {
                continue;
            }
            for id in self.gatherer.outside_secrets(chart) {
                let secret = cluster::read(&session.cluster, &session.discovery, &id).await;
                if let Some(secret) = secret.unwrap_or_else(|_| earlier.remove(&id)) {
                    self.known.secrets.insert(id, secret);
                }
            }
        }
    }

    fn needs(&self) -> Needs<'_> {
        Needs {
            gatherer: self.gatherer,
            view: &self.view,
            known: self.known,
            request: self.request,
        }
    }

    pub(super) async fn run_helm(&mut self) -> Outcomes<'a> {
        let needs = self.needs();
        let needs: Vec<_> = self
            .gatherer
            .charts()
            .map(|(addon, chart)| (addon, chart, needs.of(addon, chart)))
            .collect();
        let runs: Vec<&Run> = needs
            .iter()
            .filter_map(|(_, _, need)| match need {
                Need::Helm(run) => Some(&**run),
                _ => None,
            })
            .collect();
        self.jobs.keep_only(&runs);
        let has_failed_at = |chart: &ObjectId, cause| {
            runs.iter()
                .any(|run| run.input.id == *chart && run.cause == cause)
        };
        self.known
            .failures
            .retain(|chart, failure| has_failed_at(chart, failure.cause));
        for run in &runs {
            self.start(run);
        }

        let mut outcomes = Vec::new();
        for (addon, chart, need) in needs {
            let outcome = match need {
                Need::PassThrough => Outcome::PassedThrough,
                Need::Nothing => Outcome::Rendered(()),
                Need::Input(unknown) => Outcome::Unknown(unknown),
                Need::Helm(run) => self.finish(&run).await,
            };
            outcomes.push((addon, chart, outcome));
        }
        outcomes
    }

    /// The daemon's own passes go on without a chart, and so does its `status`.
    /// No command waits for a chart that it is not about.
    fn patience(&self, run: &Run) -> Patience {
        let addon = &run.input.addon;
        if !self.request.covers(addon) || !self.request.awaited_charts.covers(addon) {
            return Patience::None;
        }
        let is_daemon = self
            .session
            .is_some_and(|session| session.watching == Watching::Yes);
        match (self.request.mode, self.request.trigger) {
            (ApplyMode::Preview, _) | (ApplyMode::Write, Trigger::Command) => Patience::Wait,
            _ if is_daemon => Patience::None,
            _ => Patience::Wait,
        }
    }

    fn start(&mut self, run: &Run) {
        let (Some(session), Some(facts)) = (self.session, &self.view.facts) else {
            return;
        };
        let chart = &run.input.id;
        let is_asked_for = self.request.rerender_of(&run.input.addon) != Rerender::IfNeeded;
        let is_due = is_asked_for
            || self
                .known
                .failures
                .get(chart)
                .is_none_or(|failure| failure.retry_at <= clock::now());
        // Only the daemon's own passes come back for a result that they have not waited for.
        let is_own_pass =
            self.request.mode == ApplyMode::Write && self.request.trigger != Trigger::Command;
        let is_wanted = is_own_pass || self.patience(run) == Patience::Wait;
        if !is_due || !is_wanted || self.jobs.has(run) {
            return;
        }
        let mut target = Target {
            facts: Arc::clone(facts),
            kubeconfig: Some(session.cluster.kubeconfig().into()),
            installed: self.view.installed(),
            recorded: self.view.recorded(&run.input.addon, chart).cloned(),
        };
        if let Some(version) = &self.request.kubernetes {
            target.facts = Arc::new(ClusterFacts {
                kubernetes: format!("v{version}"),
                ..ClusterFacts::clone(facts)
            });
            target.kubeconfig = None;
        }
        let unstored = self
            .known
            .headers
            .get(chart)
            .zip(self.known.unstored.get(chart));
        let job = Job {
            input: run.input.clone(),
            settings: Arc::clone(&self.environment.settings),
            target,
            aim: run.aim.clone(),
            stored: unstored.map(|(header, body)| Output {
                header: header.clone(),
                body: body.clone(),
            }),
        };
        tracing::debug!("Helm is rendering {chart}");
        self.jobs.start(run, job, self.store.clone(), session);
    }

    async fn finish(&mut self, run: &Run) -> Outcome<()> {
        let chart = &run.input.id;
        match self.jobs.take(chart, self.patience(run)).await {
            Some((_, Ok(output))) => {
                self.known.failures.remove(chart);
                self.known
                    .caught_up
                    .extend(run.peers_output.map(|output| (chart.clone(), output)));
                self.keep(output).await;
                return Outcome::Rendered(());
            }
            Some((cause, Err(problem))) => self.known.fail(chart, cause, problem, clock::now()),
            None => {}
        }
        match self.known.failures.get(chart) {
            Some(failure) => Outcome::Unknown(failure.problem.clone().into()),
            None => Outcome::Unknown(waiting_for_helm()),
        }
    }

    async fn keep(&mut self, output: Output) {
        let chart = output.header.chart.clone();
        self.known
            .headers
            .insert(chart.clone(), output.header.clone());
        self.known
            .unstored
            .insert(chart.clone(), output.body.clone());
        if self.request.mode != ApplyMode::Write {
            return;
        }
        let store = self.store.clone();
        match joined(spawn_blocking(move || store.put_output(&output))).await {
            Ok(()) => drop(self.known.unstored.remove(&chart)),
            Err(error) => tracing::warn!(
                "cannot store the objects of {chart}, so Helm will run again at the next start: {error}"
            ),
        }
    }

    pub(super) fn retry_at(&self, outcomes: &Outcomes<'_>) -> Option<Instant> {
        let times = outcomes.iter().filter_map(|(_, chart, outcome)| {
            match (outcome, self.known.failures.get(&chart.id)) {
                (_, Some(_)) if self.jobs.is_running(&chart.id) => None,
                (_, Some(failure)) => Some(failure.retry_at),
                (Outcome::Unknown(unknown), None)
                    if unknown.problems.iter().any(|problem| problem.is_passing) =>
                {
                    Some(clock::now() + LOOKING_FOR_SECRETS)
                }
                _ => None,
            }
        });
        times.min()
    }

    pub(super) async fn assemble(
        &mut self,
        outcomes: &Outcomes<'_>,
        assembled: &mut Assembled,
    ) -> BTreeMap<String, Input> {
        let declared: BTreeSet<&ObjectId> =
            outcomes.iter().map(|(_, chart, _)| &chart.id).collect();
        let is_ours =
            |(_, _, outcome): &&(_, _, Outcome<()>)| !matches!(outcome, Outcome::PassedThrough);
        let mut rendered_here: BTreeSet<ObjectId> = outcomes
            .iter()
            .filter(is_ours)
            .map(|(_, chart, _)| chart.id.clone())
            .collect();
        // A HelmChartConfig stays out of the cluster while its chart's file is broken or gone.
        rendered_here.extend(
            self.known
                .headers
                .keys()
                .filter(|chart| !declared.contains(chart))
                .cloned(),
        );

        let mut addons = BTreeMap::new();
        for (addon, _) in self.gatherer.files() {
            let Some(Input::File(scanned)) = self.environment.inputs.addons.get(*addon) else {
                continue;
            };
            let mut charts = Vec::new();
            let mut unknowns = Vec::new();
            for (_, chart, outcome) in outcomes.iter().filter(|(name, _, _)| name == addon) {
                match outcome {
                    Outcome::PassedThrough => {}
                    Outcome::Rendered(()) => charts.push(&chart.id),
                    Outcome::Unknown(unknown) => unknowns.push(Unknown {
                        // Any object may have moved into the chart, so none is pruned until it renders.
                        names: ObjectNames::Hidden,
                        ..unknown.clone()
                    }),
                }
            }
            // A failure says more than a wait.
            let input = if let Some(unknown) = unknowns
                .into_iter()
                .min_by_key(|unknown| unknown.problems.is_empty())
            {
                Input::Unknown(Arc::new(unknown))
            } else {
                let part = Part {
                    addon,
                    scanned,
                    rendered_here: &rendered_here,
                };
                let assembling = assembled.get(
                    &part,
                    &charts,
                    self.known,
                    &self.store,
                    &self.environment.settings,
                );
                assembling.await.unwrap_or_else(|Missing(chart)| {
                    self.known.headers.remove(&chart);
                    Input::Unknown(Arc::new(waiting_for_helm()))
                })
            };
            addons.insert(addon.to_string(), input);
        }
        addons
    }

    /// A chart's output stays for as long as its addon has history, since its volumes may outlive it.
    /// That of a chart which has been handed to the controller goes at once.
    pub(super) async fn clean(&mut self, outcomes: &Outcomes<'_>) {
        let passed_through: BTreeSet<&ObjectId> = outcomes
            .iter()
            .filter(|(_, _, outcome)| matches!(outcome, Outcome::PassedThrough))
            .map(|(_, chart, _)| &chart.id)
            .collect();
        let declared: BTreeSet<&ObjectId> =
            self.gatherer.charts().map(|(_, chart)| &chart.id).collect();
        let inputs = &self.environment.inputs;
        let is_forgotten = |chart: &ObjectId, addon: &str| {
            let is_gone = !declared.contains(chart)
                && !inputs.addons.contains_key(addon)
                && !self.view.knows_addon(addon);
            is_gone || passed_through.contains(chart)
        };
        let forgotten = self
            .known
            .headers
            .extract_if(.., |chart, header| is_forgotten(chart, &header.addon));
        let forgotten: Vec<ObjectId> = forgotten.map(|(chart, _)| chart).collect();
        let mut wanted: BTreeSet<String> = self
            .known
            .headers
            .values()
            .flat_map(|header| header.archives.clone())
            .collect();
        for spec in self
            .gatherer
            .charts()
            .filter_map(|(_, chart)| chart.spec.as_ref().ok())
        {
            if let Source::Remote(remote) = &spec.source {
                wanted.insert(remote.archive_stem());
            }
        }
        let store = self.store.clone();
        joined(spawn_blocking(move || store.clean(&forgotten, &wanted))).await;
    }
}

fn waiting_for_helm() -> Unknown {
    Unknown {
        awaited: Awaited::Helm,
        names: ObjectNames::Hidden,
        ..Unknown::default()
    }
}
