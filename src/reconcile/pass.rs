//! The two sequences of phases that every operation is made of.
//!
//! ```text
//! preview   charts → survey → draft → prepare →                               status
//! apply     charts → survey → claim → intend → draft → prepare → execute →    status → publish → persist
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock;
use super::conclude::conclude;
use super::environment::Environment;
use super::execute::{retire_helm_releases, update_node_hosts};
use super::executed::Executed;
use super::faults::Faults;
use super::persist::persist;
use super::prepare::{Reader, prepare};
use super::publish::publish;
use super::session::Session;
use super::survey::{Caches, Survey, survey};
use super::workspace::{Age, Workspace};
use crate::cluster;
use crate::model::Scope;
use crate::object::ObjectId;
use crate::plan::{self, Busy, FollowUp, Inspection, Operation, Outcomes, Request, State, Trigger};
use crate::protocol::Progress;
use crate::report::{self, Note, ObjectState, Status};

/// How long the daemon waits for its units. Those that take longer go on in the background.
const DAEMONS_PATIENCE: Duration = Duration::from_millis(50);
/// How soon a pass is repeated that could not write a record or the store.
const AFTER_A_FAULT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Previewed {
    pub(super) status: Status,
    pub(super) plan: report::Plan,
    /// Each edited object with its addon.
    pub(super) inspections: Vec<(Arc<str>, ObjectId, Inspection)>,
    /// See [`plan::Overrides::unfit`].
    pub(super) unfit: Vec<(Arc<str>, String)>,
    pub(super) objections: plan::releases::Objections,
}

pub(super) struct Applied {
    pub(super) scope: Scope,
    pub(super) status: Status,
    pub(super) plan: report::Plan,
    pub(super) is_frozen: bool,
    /// A timer that runs out after this time has not been acted on.
    pub(super) decided_at: Instant,
    pub(super) errors: u64,
    pub(super) follow_up: FollowUp,
    /// The addons that the next pass must take, whether or not anything changes.
    pub(super) next: Scope,
    /// When to repeat the pass, because something could not be read or written.
    pub(super) retry_at: Option<Instant>,
    /// A CRD is not served yet. Only its status will change, which no watch of ours sees.
    pub(super) awaits_definition: bool,
}

/// Leaves no trace, neither in the cluster nor in `state`.
pub(super) async fn preview(
    environment: &Environment,
    request: &Request,
    session: &mut Session,
    caches: &mut Caches,
    state: &State,
) -> Result<Previewed, cluster::Error> {
    let with_charts = caches
        .charts
        .render(environment, request, Some(session), &state.memory)
        .await;
    let environment = &with_charts.environment;
    let mut state = state.clone();
    let mut survey = survey(
        environment,
        request,
        &Scope::All,
        session,
        caches,
        &mut state,
    )
    .await?;
    let draft = plan::draft(survey.view(environment, request, &state), &Busy::new(), &[]);
    let plan = prepare(
        &Reader::new(environment, session, &state, request.mode),
        draft.units,
    )
    .await;

    let mut changes = draft.settled;
    let mut outcomes = draft.outcomes;
    let previewed = plan.preview();
    plan::update_outcomes(&mut outcomes, &previewed);
    changes.extend(previewed);
    let objections = plan::releases::objections(
        survey.view(environment, request, &state),
        &changes,
        &outcomes,
    );
    state.take(&changes, clock::now(), &clock::timestamp());
    for (id, answer) in changes.answers() {
        survey.observed.objects.insert(id.clone(), answer.sight());
    }

    let view = survey.view(environment, request, &state);
    for retirement in plan::retirements(view, &outcomes) {
        changes.extend(retirement.preview());
    }
    let assessment = plan::status(view, &outcomes);
    let mut inspections = Vec::new();
    for result in changes
        .objects
        .iter_mut()
        .filter(|result| !result.inspection.edits.is_empty())
    {
        inspections.push((
            Arc::clone(&result.addon),
            result.id.clone(),
            std::mem::take(&mut result.inspection),
        ));
    }
    Ok(Previewed {
        plan: with_node_warnings(plan::report(changes, &assessment, view), &assessment.status),
        status: assessment.status,
        inspections,
        objections,
        unfit: survey.overrides.unfit.clone().into_iter().collect(),
    })
}

pub(super) async fn apply(
    environment: &Environment,
    request: &Request,
    mut changed: Scope,
    session: &mut Session,
    workspace: &mut Workspace,
    progress: &mut dyn FnMut(Progress),
) -> Result<Applied, cluster::Error> {
    let scanned = &environment.inputs;
    let charts = &mut workspace.caches.charts;
    let with_charts = charts
        .render(environment, request, Some(session), &workspace.state.memory)
        .await;
    let environment = &with_charts.environment;
    changed.include(with_charts.changed);

    let mut all_changes = workspace
        .executor
        .finish(patience(request, Duration::ZERO), &mut |_| {})
        .await;
    workspace.take(&all_changes, Age::Earlier, session);
    if !all_changes.finished.is_empty() {
        changed.add(all_changes.finished.iter().cloned());
        changed.add(std::mem::take(&mut workspace.waiting_for_units));
    }

    let mut survey = survey(
        environment,
        request,
        &changed,
        session,
        &mut workspace.caches,
        &mut workspace.state,
    )
    .await?;
    let mut faults = Faults::default();
    let unclaimed = announce_intent(
        environment,
        request,
        session,
        workspace,
        &mut survey,
        &mut faults,
    )
    .await;
    let started = start_units(
        environment,
        request,
        session,
        workspace,
        &survey,
        &unclaimed,
    );
    let mut executed = finish_units(request, session, workspace, started, faults, progress).await;
    if !executed.changes.finished.is_empty() {
        survey
            .refresh(request, session, &mut workspace.state)
            .await?;
    }
    let view = survey.view(environment, request, &workspace.state);
    update_node_hosts(session, view, workspace.executor.busy(), &mut executed).await;
    let retired = retire_helm_releases(environment, session, view, &executed.outcomes).await;
    workspace.announcer.changes(&retired, view.memory());
    executed.changes.extend(retired);
    let mut assessment = plan::status(view, &executed.outcomes);
    let rolled_back = conclude(
        environment,
        request,
        session,
        workspace,
        &mut survey,
        &assessment,
        &mut executed,
    )
    .await;

    let scope = &survey.desired.scope;
    assessment
        .status
        .warnings
        .append(&mut executed.faults.warnings);
    workspace
        .announcer
        .node_warnings(&assessment.status.warnings, scope.is_all());
    let mut follow_up = plan::follow_up(&executed.changes, &executed.outcomes, &assessment);
    follow_up.has_lost_a_race |= executed.faults.has_lost_a_race;
    follow_up.has_cleared_the_way |=
        workspace
            .caches
            .charts
            .is_behind(scanned, session, &workspace.state.memory);
    let mut next = next_scope(scope, &executed, &follow_up, &assessment.status, workspace);
    next.add(rolled_back);

    all_changes.extend(executed.changes);
    let failures = all_changes
        .objects
        .iter()
        .filter(|result| result.outcome.state == ObjectState::Failed);
    let errors = executed.faults.count + failures.count() as u64;
    let plan = plan::report(
        all_changes,
        &assessment,
        survey.view(environment, request, &workspace.state),
    );
    let has_faults = executed.faults.is_retried || !survey.overrides.blocked.is_empty();
    let after_faults = has_faults.then(|| clock::now() + AFTER_A_FAULT);
    Ok(Applied {
        plan: with_node_warnings(plan, &assessment.status),
        status: assessment.status,
        is_frozen: survey.desired.node.is_frozen,
        decided_at: executed.decided_at,
        errors,
        follow_up,
        next,
        retry_at: [survey.retry_at, with_charts.retry_at, after_faults]
            .into_iter()
            .flatten()
            .min(),
        awaits_definition: survey.awaits_definition(),
        scope: survey.desired.scope,
    })
}

/// Tells the other nodes and the store what is about to be written. Returns the addons whose claim
/// could not be published.
async fn announce_intent(
    environment: &Environment,
    request: &Request,
    session: &mut Session,
    workspace: &mut Workspace,
    survey: &mut Survey,
    faults: &mut Faults,
) -> Vec<Arc<str>> {
    let Workspace {
        state, executor, ..
    } = workspace;
    let timestamp = clock::timestamp();
    let claims = environment
        .publisher(survey.view(environment, request, state), &timestamp)
        .claims();
    let unpublished = publish(
        session,
        claims,
        &mut survey.desired.node.records,
        &mut state.published,
    )
    .await;
    if request.operation != Operation::Prune {
        plan::intended(survey.view(environment, request, state), &timestamp).record_in(state);
    }
    if !state.unstored.is_empty() {
        faults.of_store(
            persist(&environment.store, state, executor).await,
            environment,
        );
    }
    let unclaimed = unpublished.addons.clone();
    faults.of_records(unpublished);
    unclaimed
}

/// The units of a pass, once they have been handed to the executor.
struct Started {
    has_units: bool,
    outcomes: Outcomes,
    /// The addons that had a unit of an earlier pass running.
    were_running: BTreeSet<Arc<str>>,
    decided_at: Instant,
}

fn start_units(
    environment: &Environment,
    request: &Request,
    session: &mut Session,
    workspace: &mut Workspace,
    survey: &Survey,
    unclaimed: &[Arc<str>],
) -> Started {
    let Workspace {
        state, executor, ..
    } = workspace;
    let view = survey.view(environment, request, state);
    let decided_at = view.now;
    let draft = plan::draft(view, executor.busy(), unclaimed);
    let acted_on = if request.targets.is_all() {
        &survey.desired.scope
    } else {
        &request.targets
    };
    state.retries.take_turns(acted_on, decided_at);
    state
        .retries
        .retain(acted_on, |key| draft.needs(key, &state.memory));

    let running = survey
        .desired
        .addons
        .keys()
        .filter(|addon| executor.is_running(addon));
    let were_running = running.cloned().collect();
    let has_units = !draft.units.is_empty();
    executor.start(
        Reader::new(environment, session, state, request.mode),
        draft.units,
    );
    workspace.take(&draft.settled, Age::ThisPass, session);
    Started {
        has_units,
        outcomes: draft.outcomes,
        were_running,
        decided_at,
    }
}

async fn finish_units(
    request: &Request,
    session: &mut Session,
    workspace: &mut Workspace,
    started: Started,
    faults: Faults,
    progress: &mut dyn FnMut(Progress),
) -> Executed {
    let daemons_patience = if started.has_units {
        DAEMONS_PATIENCE
    } else {
        Duration::ZERO
    };
    let changes = workspace
        .executor
        .finish(patience(request, daemons_patience), progress)
        .await;
    let overtaken = changes
        .finished
        .iter()
        .filter(|addon| started.were_running.contains(*addon));
    let overtaken: BTreeSet<Arc<str>> = overtaken.cloned().collect();
    workspace.take(
        &changes,
        if overtaken.is_empty() {
            Age::ThisPass
        } else {
            Age::Earlier
        },
        session,
    );
    let mut outcomes = started.outcomes;
    plan::update_outcomes(&mut outcomes, &changes);
    Executed {
        changes,
        outcomes,
        overtaken,
        decided_at: started.decided_at,
        faults,
    }
}

/// A command waits for every unit.
fn patience(request: &Request, of_the_daemon: Duration) -> Option<Duration> {
    (request.trigger != Trigger::Command).then_some(of_the_daemon)
}

/// The addons that the next pass must take, whether or not anything else changes.
fn next_scope(
    scope: &Scope,
    executed: &Executed,
    follow_up: &FollowUp,
    status: &Status,
    workspace: &mut Workspace,
) -> Scope {
    let mut next = Scope::Addons(executed.overtaken.clone());
    next.add(
        executed
            .changes
            .finished
            .iter()
            .filter(|addon| !scope.covers(addon))
            .cloned(),
    );
    let has_earlier_unit_ended = next != Scope::none();
    if has_earlier_unit_ended || !workspace.executor.busy().is_empty() {
        let pending = status
            .addons
            .iter()
            .filter(|addon| addon.state == report::State::Pending);
        let idle = pending.filter(|addon| !workspace.executor.is_running(&addon.name));
        workspace
            .waiting_for_units
            .extend(idle.map(|addon| Arc::from(addon.name.as_str())));
    }
    if has_earlier_unit_ended {
        next.add(std::mem::take(&mut workspace.waiting_for_units));
    }
    if follow_up.has_cleared_the_way || executed.faults.has_lost_a_race {
        next.include(scope.clone());
    }
    next
}

fn with_node_warnings(mut plan: report::Plan, status: &Status) -> report::Plan {
    let warnings = status.warnings.iter().map(|warning| Note {
        addon: String::new(),
        message: warning.clone(),
    });
    plan.warnings.splice(..0, warnings);
    plan
}
