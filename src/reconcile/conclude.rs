//! The end of a pass that writes: it publishes, announces and stores how it has left things.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::clock;
use super::environment::Environment;
use super::executed::Executed;
use super::observe::follow_arrivals;
use super::persist::persist;
use super::publish::publish;
use super::session::{Session, Watching};
use super::survey::Survey;
use super::workspace::Workspace;
use crate::model::Addon;
use crate::plan::{self, Assessment, Request};
use crate::report;

/// Returns the addons that it rolls back.
pub(super) async fn conclude(
    environment: &Environment,
    request: &Request,
    session: &mut Session,
    workspace: &mut Workspace,
    survey: &mut Survey,
    assessment: &Assessment,
    executed: &mut Executed,
) -> Vec<Arc<str>> {
    let Workspace {
        state,
        caches,
        executor,
        announcer,
        ..
    } = workspace;
    let Executed {
        overtaken, faults, ..
    } = executed;
    let settings = &environment.settings;
    // An addon that is halfway through something would only flip its record back and forth.
    let is_halfway = |addon: &&Addon| {
        executor.is_running(&addon.name)
            || overtaken.contains(&addon.name)
            || addon.is_being_written()
    };
    let halfway = survey.desired.addons.values().filter(is_halfway);
    let halfway: BTreeSet<Arc<str>> = halfway.map(|addon| Arc::clone(&addon.name)).collect();
    let is_settled = |addon: &str| !halfway.contains(addon);
    let settled = || {
        assessment
            .status
            .addons
            .iter()
            .filter(|status| is_settled(&status.name))
    };

    let is_daemon = session.watching == Watching::Yes;
    let rolled_back = plan::judge_rollouts(
        state,
        &survey.desired,
        settled(),
        settings,
        is_daemon,
        clock::now(),
    );
    for (addon, message) in &rolled_back {
        announcer.rolled_back(addon, message.clone());
    }

    let timestamp = clock::timestamp();
    let view = survey.view(environment, request, state);
    let is_leaving = |addon: &&Addon| {
        plan::is_left_to_peers(addon, view) && plan::may_release_claim(&addon.name, view)
    };
    for addon in view.desired.targets(request).filter(is_leaving) {
        tracing::info!(
            addon = &*addon.name,
            "{}: {}",
            addon.name,
            plan::left_to_peers_note(addon, view)
        );
    }
    for status in settled() {
        let record = view.desired.node.records.get(status.name.as_str());
        announcer.status(status, view.memory(), record.map(Arc::as_ref));
    }
    let publications = environment
        .publisher(view, &timestamp)
        .statuses(assessment, is_settled);
    let desired = &mut survey.desired;
    faults.of_records(
        publish(
            session,
            publications,
            &mut desired.node.records,
            &mut state.published,
        )
        .await,
    );
    state.published.take_claims(desired);

    announcer
        .send_events(&session.cluster, &desired.node.records, &settings.node_name)
        .await;
    for addon in plan::remember(state, desired, assessment, request, is_settled) {
        announcer.forget(&addon);
    }
    faults.of_store(
        persist(&environment.store, state, executor).await,
        environment,
    );

    if is_daemon {
        let is_waiting = |addon: &str| {
            state
                .memory
                .addon(addon)
                .is_none_or(|memory| memory.state != report::State::Applied)
                || !is_settled(addon)
        };
        caches.ties.update(
            &desired.scope,
            &desired.addons,
            &state.memory,
            &survey.observed,
            is_waiting,
        );
        follow_arrivals(session, state.retries.awaits_arrival()).await;
        session.others.drop_unwanted_pods();
    }
    if desired.scope.is_all() {
        session
            .objects
            .retain_unlisted(|id| survey.observed.objects.contains_key(id));
    }
    rolled_back.into_iter().map(|(addon, _)| addon).collect()
}
