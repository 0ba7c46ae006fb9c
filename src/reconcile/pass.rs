//! The two sequences of phases that every operation is made of.
//!
//! ```text
//! preview   survey → draft → prepare →                               status
//! apply     survey → claim → intend → draft → prepare → execute →    status → publish → persist
//! ```

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock;
use super::conclude::{conclude, keep_node_hosts};
use super::environment::Environment;
use super::faults::Faults;
use super::persist::persist;
use super::prepare::{Reader, prepare};
use super::publish::publish;
use super::session::Session;
use super::survey::{Caches, survey};
use super::workspace::Workspace;
use crate::cluster;
use crate::model::Scope;
use crate::object::ObjectId;
use crate::plan::{self, Busy, FollowUp, Inspection, Operation, Request, State, Trigger};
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
    state.take(&changes, clock::now(), &clock::timestamp());
    for (id, answer) in changes.answers() {
        survey.observed.objects.insert(id.clone(), answer.sight());
    }

    let view = survey.view(environment, request, &state);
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
    let is_command = request.trigger == Trigger::Command;
    let mut faults = Faults::default();
    let earlier = workspace
        .executor
        .finish(
            if is_command {
                None
            } else {
                Some(Duration::ZERO)
            },
            &mut |_| {},
        )
        .await;
    changed.add(earlier.finished.iter().cloned());
    workspace.take(&earlier, session);

    let Workspace {
        state,
        caches,
        executor,
        ..
    } = workspace;
    let mut survey = survey(environment, request, &changed, session, caches, state).await?;
    let timestamp = clock::timestamp();
    let claims = environment
        .publisher(survey.view(environment, request, state), &timestamp)
        .claims();
    let unclaimed = publish(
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

    let decided_at = clock::now();
    let draft = plan::draft(
        survey.view(environment, request, state),
        executor.busy(),
        &unclaimed.addons,
    );
    faults.of_records(unclaimed);
    let in_scope = if request.targets.is_all() {
        &survey.desired.scope
    } else {
        &request.targets
    };
    state
        .retries
        .retain(in_scope, |key| draft.needs(key, &state.memory));
    let has_units = !draft.units.is_empty();
    executor.start(
        Reader::new(environment, session, state, request.mode),
        draft.units,
    );
    workspace.take(&draft.settled, session);
    let patience = if has_units {
        DAEMONS_PATIENCE
    } else {
        Duration::ZERO
    };
    let changes = workspace
        .executor
        .finish(if is_command { None } else { Some(patience) }, progress)
        .await;
    workspace.take(&changes, session);

    let mut outcomes = draft.outcomes;
    plan::update_outcomes(&mut outcomes, &changes);
    if !changes.finished.is_empty() {
        survey
            .refresh(request, session, &mut workspace.state)
            .await?;
    }
    keep_node_hosts(
        session,
        &survey,
        request,
        &outcomes,
        &changes,
        workspace.executor.busy(),
        &mut faults,
    )
    .await;
    let mut assessment = plan::status(
        survey.view(environment, request, &workspace.state),
        &outcomes,
    );
    let rolled_back = conclude(
        environment,
        request,
        session,
        workspace,
        &mut survey,
        &assessment,
        &mut faults,
    )
    .await;

    assessment.status.warnings.extend(faults.warnings);
    workspace
        .announcer
        .node_warnings(&assessment.status.warnings, survey.desired.scope.is_all());
    let mut follow_up = plan::follow_up(&changes, &outcomes, &assessment);
    follow_up.has_lost_a_race |= faults.has_lost_a_race;
    let mut next = Scope::none();
    next.add(rolled_back);
    next.add(
        changes
            .finished
            .iter()
            .filter(|addon| !survey.desired.scope.covers(addon))
            .cloned(),
    );
    if follow_up.has_cleared_the_way || faults.has_lost_a_race {
        next.include(survey.desired.scope.clone());
    }

    let results = earlier.objects.iter().chain(&changes.objects);
    let errors = faults.count
        + results
            .filter(|result| result.outcome.state == ObjectState::Failed)
            .count() as u64;
    let mut all_changes = earlier;
    all_changes.extend(changes);
    let plan = plan::report(
        all_changes,
        &assessment,
        survey.view(environment, request, &workspace.state),
    );
    let observed = &survey.observed;
    let has_faults = faults.is_retried || !survey.overrides.blocked.is_empty();
    Ok(Applied {
        plan: with_node_warnings(plan, &assessment.status),
        status: assessment.status,
        is_frozen: survey.desired.node.is_frozen,
        decided_at,
        errors,
        follow_up,
        next,
        retry_at: [
            survey.retry_at,
            has_faults.then(|| clock::now() + AFTER_A_FAULT),
        ]
        .into_iter()
        .flatten()
        .min(),
        awaits_definition: survey
            .desired
            .owners
            .keys()
            .any(|id| observed.discovery.awaits(id) && observed.live(id).is_some()),
        scope: survey.desired.scope,
    })
}

fn with_node_warnings(mut plan: report::Plan, status: &Status) -> report::Plan {
    let warnings = status.warnings.iter().map(|warning| Note {
        addon: String::new(),
        message: warning.clone(),
    });
    plan.warnings.splice(..0, warnings);
    plan
}
