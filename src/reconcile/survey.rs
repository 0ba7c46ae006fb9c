//! The phases that every pass begins with: render, observe and resolve.

use std::time::Instant;

use super::charts::Charts;
use super::clock;
use super::environment::Environment;
use super::observe::{self, Observation};
use super::prepare::Reader;
use super::session::Session;
use crate::cluster;
use crate::model::{Addons, Facts, Scope};
use crate::plan::overrides::Readings;
use crate::plan::{
    self, ApplyMode, Desired, NodeFacts, Observed, Overrides, Request, State, Ties, View,
};
use crate::record::Records;
use crate::render::{self, Sources};
use crate::source::catalogue;

/// What is wanted, and what is there.
pub(super) struct Survey {
    pub(super) desired: Desired,
    pub(super) observed: Observed,
    pub(super) overrides: Overrides,
    /// When to read again what could not be read.
    pub(super) retry_at: Option<Instant>,
}

/// What makes a pass cheaper than the first. Losing it changes no result.
#[derive(Default)]
pub(super) struct Caches {
    pub(super) renderings: render::Cache,
    pub(super) ties: Ties,
    pub(super) charts: Charts,
}

/// Takes the addons that have `changed`, and those that are tied to them. `state` learns what the
/// cluster shows and it lacks.
pub(super) async fn survey(
    environment: &Environment,
    request: &Request,
    changed: &Scope,
    session: &mut Session,
    caches: &mut Caches,
    state: &mut State,
) -> Result<Survey, cluster::Error> {
    let Environment {
        settings, inputs, ..
    } = environment;
    state.memory.move_to_cluster(&session.identity);
    if !session.is_discovery_fresh {
        session.records.open().await?;
    }
    let facts = observe::facts(session, settings).await?;
    if facts != state.memory.node.facts {
        state.memory.update_node(|node| node.facts = facts.clone());
    }

    let node_facts = NodeFacts {
        identity: environment.identity(),
        dir: &settings.dir,
        inputs,
        memory: &state.memory,
    };
    let mut node = plan::node(node_facts, session.records.all(), request, |addon| {
        render::provides(inputs, settings, &facts, addon)
    });
    node.warnings
        .extend(catalogue::settings_warnings(settings, inputs));
    node.update(&mut state.memory, inputs, changed);

    let facts = Facts {
        kubernetes: request.kubernetes.clone().or(facts.kubernetes),
        ..facts
    };
    let renderer = Renderer {
        environment,
        request,
        facts: &facts,
        records: &node.records,
        state,
    };
    let mut desired = renderer
        .placed(changed.clone(), session, &mut caches.renderings)
        .await?;
    // What the changed addons declare now shows which others are tied to them.
    let scope = caches.ties.widen(changed, &desired.addons, &state.memory);
    if scope != *changed {
        desired = renderer
            .placed(scope, session, &mut caches.renderings)
            .await?;
    }
    desired.node = node;

    if request.mode == ApplyMode::Write {
        session.others.release_pods(&desired.scope);
    }
    let Observation { observed, retry_at } =
        observe::observe(session, &desired, &state.memory, request).await?;
    let desired = plan::resolve(
        desired,
        &observed,
        &state.memory,
        &state.published.claims,
        request,
    );
    plan::update_hashes(&mut state.memory, &desired);
    learn(state, &desired, &observed);

    let mut survey = Survey {
        desired,
        observed,
        overrides: Overrides::default(),
        retry_at,
    };
    // The rule for CoreDNS asks what a write would change, and that depends on the other overrides.
    survey.decide_overrides(&Readings::default(), environment, request, state);
    let reader = Reader::new(environment, session, state, ApplyMode::Inspect);
    let readings =
        observe::readings(session, survey.view(environment, request, state), &reader).await;
    survey.decide_overrides(&readings, environment, request, state);
    Ok(survey)
}

/// The addons as the inputs and the store alone give them, while the cluster is away.
pub(super) async fn offline_survey(
    environment: &Environment,
    request: &Request,
    caches: &mut Caches,
    state: &State,
) -> Survey {
    let with_charts = caches
        .charts
        .render(environment, request, None, &state.memory)
        .await;
    let environment = &with_charts.environment;
    let records = Records::new();
    let renderer = Renderer {
        environment,
        request,
        facts: &state.memory.node.facts,
        records: &records,
        state,
    };
    let mut addons = renderer.render(&Scope::All, &mut caches.renderings).await;
    let observed = Observed::default();
    let defined_kinds = plan::defined_kinds(&addons, &observed.discovery);
    plan::place(
        &mut addons,
        &observed.discovery,
        &defined_kinds,
        &state.memory,
    );
    let owners = plan::assign(
        &mut addons,
        |id| {
            state
                .memory
                .tracked(id)
                .map(|tracked| tracked.owner.clone())
        },
        |_, _| false,
    );
    let desired = Desired {
        addons,
        defined_kinds,
        owners,
        ..Desired::default()
    };
    Survey {
        desired,
        observed,
        overrides: Overrides::default(),
        retry_at: None,
    }
}

impl Survey {
    pub(super) fn view<'a>(
        &'a self,
        environment: &'a Environment,
        request: &'a Request,
        state: &'a State,
    ) -> View<'a> {
        View {
            request,
            settings: &environment.settings,
            inputs: &environment.inputs,
            desired: &self.desired,
            observed: &self.observed,
            overrides: &self.overrides,
            state,
            now: clock::now(),
        }
    }

    /// Whether a declared CRD exists and is not served yet.
    pub(super) fn awaits_definition(&self) -> bool {
        let is_awaited =
            |id| self.observed.discovery.awaits(id) && self.observed.live(id).is_some();
        self.desired.owners.keys().any(is_awaited)
    }

    fn decide_overrides(
        &mut self,
        readings: &Readings,
        environment: &Environment,
        request: &Request,
        state: &State,
    ) {
        self.overrides = plan::overrides(
            &self.desired,
            &self.observed,
            readings,
            &state.memory,
            &environment.settings,
            request,
        );
    }

    /// Looks at the objects again, now that some have been read or written.
    pub(super) async fn refresh(
        &mut self,
        request: &Request,
        session: &mut Session,
        state: &mut State,
    ) -> Result<(), cluster::Error> {
        observe::refresh_discovery(session, &self.desired.addons, state, clock::now()).await?;
        let observation = observe::observe(session, &self.desired, &state.memory, request).await?;
        self.observed = observation.observed;
        self.retry_at = observation.retry_at;
        learn(state, &self.desired, &self.observed);
        Ok(())
    }
}

fn learn(state: &mut State, desired: &Desired, observed: &Observed) {
    plan::update_runs(&mut state.memory, desired, observed, clock::wall_clock());
    plan::forget_finished_restarts(&mut state.memory, &desired.scope, observed);
    state
        .timers
        .advance(desired, observed, &state.memory, clock::now());
}

struct Renderer<'a> {
    environment: &'a Environment,
    request: &'a Request,
    facts: &'a Facts,
    records: &'a Records,
    state: &'a State,
}

impl Renderer<'_> {
    async fn render(&self, scope: &Scope, cache: &mut render::Cache) -> Addons {
        let Environment {
            settings,
            inputs,
            store,
            ..
        } = self.environment;
        let sources = Sources {
            settings,
            inputs,
            facts: self.facts,
            records: self.records,
            memory: &self.state.memory,
            store,
        };
        render::render(sources, self.request, scope, cache).await
    }

    /// The addons in `scope`, each object with its identity on this cluster.
    async fn placed(
        &self,
        scope: Scope,
        session: &mut Session,
        cache: &mut render::Cache,
    ) -> Result<Desired, cluster::Error> {
        let mut addons = self.render(&scope, cache).await;
        observe::refresh_discovery(session, &addons, self.state, clock::now()).await?;
        let defined_kinds = plan::defined_kinds(&addons, &session.discovery);
        plan::place(
            &mut addons,
            &session.discovery,
            &defined_kinds,
            &self.state.memory,
        );
        Ok(Desired {
            scope,
            addons,
            defined_kinds,
            ..Desired::default()
        })
    }
}
