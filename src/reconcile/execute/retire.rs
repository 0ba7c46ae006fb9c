//! Saves and deletes what Helm and its controller keep of a chart that has been adopted.

use serde_json::{Value, json};

use super::writer::Writer;
use crate::chart::UNMANAGED;
use crate::cluster;
use crate::object::{MANAGER, ObjectId, Propagation};
use crate::plan::{self, ApplyMode, ChangeSet, Outcomes, Retirement, UNINSTALL_FINALIZER, View};
use crate::reconcile::environment::Environment;
use crate::reconcile::observe::unfollow_helm;
use crate::reconcile::prepare::{Fault, Reader, read, resource_of};
use crate::reconcile::session::Session;

/// How often an object is read and saved again, because a controller has written it meanwhile.
const MOST_ATTEMPTS: usize = 4;

/// Runs after the units of a pass.
pub(crate) async fn retire_helm_releases(
    environment: &Environment,
    session: &mut Session,
    view: View<'_>,
    outcomes: &Outcomes,
) -> ChangeSet {
    let mut changes = ChangeSet::default();
    for retirement in plan::retirements(view, outcomes) {
        let reader = Reader::new(environment, session, view.state, ApplyMode::Write);
        changes.extend(retire(&Writer::new(reader), retirement).await);
        unfollow_helm(session);
    }
    changes
}

async fn retire(writer: &Writer, retirement: Retirement) -> ChangeSet {
    let mut changes = ChangeSet::default();
    for id in retirement.objects() {
        if let Err(fault) = remove(writer, &retirement, id).await {
            changes.failures.push(retirement.note(format!(
                "{id} cannot be deleted: {fault}; do not uninstall the Helm release, and run \
                 `manifestd adopt {} --yes` again",
                retirement.addon
            )));
            break;
        }
        changes.objects.push(retirement.deleted(id));
    }
    changes.notes = retirement.notes;
    changes
}

async fn remove(writer: &Writer, retirement: &Retirement, id: &ObjectId) -> Result<(), Fault> {
    for _ in 1..MOST_ATTEMPTS {
        match save_and_delete(writer, retirement, id).await {
            Err(Fault::Cluster(error)) if error.is_conflict() => {}
            result => return result,
        }
    }
    save_and_delete(writer, retirement, id).await
}

async fn save_and_delete(
    writer: &Writer,
    retirement: &Retirement,
    id: &ObjectId,
) -> Result<(), Fault> {
    let Some(live) = read(&writer.reader, id).await? else {
        return Ok(());
    };
    let saved = retirement.saved(id, live.clone());
    writer
        .save_whole(&retirement.addon, saved, retirement.sealed.clone())
        .await?;
    delete(&writer.reader, retirement, id, live).await
}

async fn delete(
    reader: &Reader,
    retirement: &Retirement,
    id: &ObjectId,
    mut live: Value,
) -> Result<(), Fault> {
    let resource = resource_of(reader, id)?;
    if retirement.helm_chart.as_ref() == Some(id) {
        let patch = dismissal(&live["metadata"]);
        let answer = reader
            .cluster
            .merge_patch(&resource, id, MANAGER, &patch)
            .await?;
        live = serde_json::from_slice(&answer).map_err(cluster::Error::from)?;
    }
    // If the controller has put its finalizer back, the resource version no longer fits.
    let deletion = reader
        .cluster
        .delete(&resource, id, &live["metadata"], Propagation::Background);
    Ok(deletion.await?)
}

/// The patch after which a controller neither installs the `HelmChart` nor uninstalls it on deletion.
fn dismissal(metadata: &Value) -> Value {
    let finalizers = metadata["finalizers"].as_array().into_iter().flatten();
    let others: Vec<&Value> = finalizers
        .filter(|finalizer| *finalizer != UNINSTALL_FINALIZER)
        .collect();
    json!({"metadata": {
        "resourceVersion": metadata["resourceVersion"],
        "annotations": {UNMANAGED: "true"},
        "finalizers": others,
    }})
}
