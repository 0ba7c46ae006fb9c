//! Finds the dropped objects that are why the server has refused a write.

use serde_json::Value;

use super::deletions::last_look;
use super::fault::{Fault, write_failure};
use super::reader::Reader;
use super::reads::{read, resource_of};
use crate::cluster::Run;
use crate::object::MANAGER;
use crate::plan::{self, Deletion, Dropped, Failure, Subject, Surroundings};

/// Those of `candidates` that are in the way and may be deleted. The error is why the write would
/// be refused even without them.
pub(crate) async fn obstacles(
    reader: &Reader,
    surroundings: &Surroundings,
    candidates: Vec<&Dropped>,
    subject: &Subject,
    failure: &Failure,
) -> Result<Vec<Deletion>, Failure> {
    let mut obstacles = Vec::new();
    let mut holders = Vec::new();
    for dropped in candidates {
        let id = &dropped.leftover.id;
        if plan::may_be_in_the_way(id, &subject.id, failure)
            && let Ok(Some(live)) = read(reader, id).await
            && plan::is_in_the_way(id, &live, &subject.manifest.value(), failure)
            && let Ok(deletion) = last_look(reader, surroundings, dropped.clone()).await
        {
            obstacles.push(deletion);
            holders.push(live);
        }
    }
    if failure.is_already_allocated()
        && !holders.is_empty()
        && let Err(fault) = try_without(reader, subject, &holders).await
    {
        return Err(write_failure(reader, subject, fault, None).await);
    }
    Ok(plan::least_needed(obstacles))
}

/// A dry run of a Service without the ports and addresses that `holders` have.
async fn try_without(reader: &Reader, subject: &Subject, holders: &[Value]) -> Result<(), Fault> {
    let id = &subject.id;
    let resource = resource_of(reader, id)?;
    let wanted = plan::in_namespace(subject.manifest.value(), id);
    let body = plan::without_allocations_of(wanted, holders)
        .to_string()
        .into();
    match reader
        .cluster
        .apply(&resource, id, MANAGER, body, Run::Dry)
        .await
    {
        // A Service that exists is re-created for its new address, which is checked then.
        Err(error) if error.immutable_field().is_none() => Err(error.into()),
        _ => Ok(()),
    }
}
