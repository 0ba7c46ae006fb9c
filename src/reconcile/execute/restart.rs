//! Restarts a workload as `kubectl rollout restart` does, by an annotation on its pod template.

use serde_json::{Value, json};

use super::writer::Writer;
use crate::cluster;
use crate::model::Restart;
use crate::object::ObjectId;
use crate::plan::{Answer, RESTARTED_AT, RestartProgress, RestartResult};
use crate::reconcile::clock;
use crate::reconcile::prepare::{Fault, resource_of, restart_failure};
use crate::reconcile::session::answer_of;

/// A manager of its own, so that the next apply does not remove the annotation and restart the pods again.
const MANAGER: &str = "manifestd-restart";
const MOST_ATTEMPTS: usize = 4;

pub(super) async fn restart(
    writer: &Writer,
    workload: ObjectId,
    restart: Restart,
) -> RestartResult {
    let mut attempts = 1;
    let progress = loop {
        match restart_once(writer, &workload, &restart).await {
            Ok(progress) => break progress,
            Err(Fault::Cluster(error)) if error.is_conflict() && attempts < MOST_ATTEMPTS => {
                attempts += 1
            }
            Err(fault) => {
                break RestartProgress::Failed(restart_failure(&writer.reader, &workload, &fault));
            }
        }
    };
    RestartResult {
        workload,
        restart,
        progress,
    }
}

async fn restart_once(
    writer: &Writer,
    id: &ObjectId,
    restart: &Restart,
) -> Result<RestartProgress, Fault> {
    let reader = &writer.reader;
    let resource = resource_of(reader, id)?;
    let Some(json) = reader.cluster.get(&resource, id).await? else {
        return Ok(RestartProgress::Cancelled);
    };
    let answer = answer_of(id, Some(&json));
    if let Answer::Live { seen, .. } = &answer
        && seen
            .workload
            .as_ref()
            .is_none_or(|workload| workload.template != restart.template)
    {
        return Ok(RestartProgress::Superfluous(answer));
    }

    let live: Value = serde_json::from_slice(&json).map_err(cluster::Error::from)?;
    let now = humantime::format_rfc3339_millis(clock::wall_clock()).to_string();
    let patch = json!({
        "metadata": {"uid": live["metadata"]["uid"], "resourceVersion": live["metadata"]["resourceVersion"]},
        "spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: now}}}},
    });
    let patched = reader
        .cluster
        .merge_patch(&resource, id, MANAGER, &patch)
        .await?;
    Ok(RestartProgress::Done(Some(answer_of(id, Some(&patched)))))
}
