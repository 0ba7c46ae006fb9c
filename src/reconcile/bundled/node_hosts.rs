//! Writes `NodeHosts`, under a field manager of its own.

use std::collections::BTreeSet;

use serde_json::json;
use tokio::time::Instant;

use super::{config_map, config_maps, list, read};
use crate::cluster::{self, Query, Resource, Run};
use crate::dns::node_hosts::{self, ANNOTATION, Entry, KEY};
use crate::object::{ObjectId, Path};
use crate::reconcile::LONGEST_RECONNECT;
use crate::reconcile::orders::Errand;
use crate::reconcile::pass::Pass;
use crate::reconcile::session::Answer;
use crate::report::ObjectState;

const MANAGER: &str = "manifestd-node-hosts";

/// The ConfigMap, if the key is ours to keep: a file or drop-in that declares it has the last word.
fn target(pass: &Pass<'_>) -> Option<ObjectId> {
    let id = config_map("coredns");
    pass.addons
        .get("coredns")
        .filter(|addon| addon.bundle.is_some() && !addon.is_dropped())?;
    let manifest = pass.addons.get(pass.owners.get(&id)?)?.manifest(&id)?;
    manifest.value()["data"][KEY].is_null().then_some(id)
}

pub(super) fn set_apart(pass: &mut Pass<'_>) {
    let paths = vec![
        Path::of(&["data", KEY]),
        Path::of(&["metadata", "annotations", ANNOTATION]),
    ];
    pass.advice
        .outside
        .extend(target(pass).map(|id| (id, paths)));
}

pub(super) async fn keep_current(pass: &mut Pass<'_>) {
    let is_active = |name: &str| pass.addons.get(name).is_some_and(|addon| addon.is_active());
    let is_ours = |id: &ObjectId| {
        let state = pass.outcomes.get(id).map(|outcome| outcome.state);
        !matches!(
            state,
            Some(ObjectState::Foreign | ObjectState::Replaced | ObjectState::Terminating)
        ) && pass.owners.get(id).is_some_and(|owner| is_active(owner))
    };
    let Some(id) = target(pass).filter(|id| is_active("coredns") && is_ours(id)) else {
        return pass.session.unfollow("nodes");
    };
    if pass.freeze.is_some()
        || pass.orders.errand == Errand::Prune
        || !pass.orders.covers("coredns")
    {
        return;
    }
    match write(pass, &id).await {
        Ok(()) => {}
        // The change that we ran into brings another pass.
        Err(error) if error.is_conflict() => pass.report.is_unfinished = true,
        Err(error) => {
            pass.warn(format!(
                "{KEY} in {id} cannot follow the Nodes: {error}; this is retried"
            ));
            pass.wake_at(Instant::now() + LONGEST_RECONNECT);
        }
    }
}

async fn write(pass: &mut Pass<'_>, id: &ObjectId) -> Result<(), cluster::Error> {
    let query = Query::all(Resource::new("v1", "Node", "nodes", false).into());
    let nodes = list(pass, "nodes", query, |node| {
        json!(node_hosts::entries(node))
    })
    .await?;
    let entries: BTreeSet<Entry> = nodes
        .into_iter()
        .flat_map(|(_, entries)| serde_json::from_value::<Vec<Entry>>(entries).unwrap_or_default())
        .collect();

    let has_written = !pass.report.plan.changes.is_empty();
    let live = read(pass, "coredns-config", config_maps(), id, has_written).await?;
    if let Some(body) = node_hosts::update(&live, &entries).filter(|_| !live.is_null()) {
        let answer = pass
            .session
            .cluster
            .apply(
                &config_maps(),
                id,
                MANAGER,
                body.to_string().into(),
                Run::Real,
            )
            .await?;
        pass.session.learn(id, Some(Answer::of(id, &answer)));
        tracing::info!(addon = "coredns", "updated {KEY} in {id}");
    }
    Ok(())
}
