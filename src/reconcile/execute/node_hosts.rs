//! Writes `NodeHosts`, under a field manager of its own.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::{self, Query, Run};
use crate::dns::node_hosts::{self, Entry, KEY};
use crate::model::Resource;
use crate::object::ObjectId;
use crate::plan::overrides::node_hosts_to_update;
use crate::plan::{Busy, Operation, View};
use crate::reconcile::executed::Executed;
use crate::reconcile::observe::config_maps;
use crate::reconcile::session::{Session, Topic, answer_of};

const MANAGER: &str = "manifestd-node-hosts";
const ADDON: &str = "coredns";

/// Runs after the units of a pass, where that has the bundled CoreDNS in its scope.
pub(crate) async fn update_node_hosts(
    session: &mut Session,
    view: View<'_>,
    busy: &Busy,
    executed: &mut Executed,
) {
    let request = view.request;
    if !view.desired.scope.covers(ADDON)
        || !request.covers(ADDON)
        || request.operation == Operation::Prune
    {
        return;
    }
    let Some(id) = node_hosts_to_update(view.desired, &executed.outcomes) else {
        return session.others.unfollow(&Topic::Nodes);
    };
    if busy.contains(&id) {
        return;
    }
    match write(
        session,
        &id,
        executed.changes.has_written() || request.is_immediate(),
    )
    .await
    {
        Ok(()) => {}
        Err(error) if error.is_conflict() => executed.faults.has_lost_a_race = true,
        Err(error) => executed.faults.add_passing(format!(
            "{KEY} in {id} cannot be updated from the Nodes: {error}; this is retried"
        )),
    }
}

/// `has_written` is true if the pass has written objects, which a watch may not show yet.
async fn write(
    session: &mut Session,
    id: &ObjectId,
    has_written: bool,
) -> Result<(), cluster::Error> {
    let query = Query::all(Resource::new("v1", "Node", "nodes", false).into());
    let project = |node: &Value| json!(node_hosts::entries(node));
    let nodes = session.others.follow(Topic::Nodes, query, project).await?;
    let entries: BTreeSet<Entry> = nodes
        .iter()
        .flat_map(|(_, entries)| Vec::<Entry>::deserialize(&**entries).unwrap_or_default())
        .collect();

    let live = session.others.read(config_maps(), id, has_written).await?;
    if live.is_null() {
        return Ok(());
    }
    if let Some(body) = node_hosts::update(&live, &entries) {
        let json = session
            .cluster
            .apply(
                &config_maps(),
                id,
                MANAGER,
                body.to_string().into(),
                Run::Real,
            )
            .await?;
        session.objects.learn(id, &answer_of(id, Some(&json)));
        tracing::info!(addon = ADDON, "updated {KEY} in {id}");
    }
    Ok(())
}
