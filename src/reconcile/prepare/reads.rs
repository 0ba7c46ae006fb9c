//! Reads one object, in any version of its kind.

use std::sync::Arc;

use serde_json::Value;

use super::fault::Fault;
use super::reader::Reader;
use crate::model::{Resource, Serving};
use crate::object::ObjectId;
use crate::plan::Answer;
use crate::reconcile::session::answer_of;

pub(crate) fn resource_of(reader: &Reader, id: &ObjectId) -> Result<Arc<Resource>, Fault> {
    match reader.discovery.serving(id, None) {
        Serving::Served(resource) => Ok(resource),
        _ => Err(Fault::Unavailable(id.group().into())),
    }
}

/// The whole object. `None` if it is gone.
pub(crate) async fn read(reader: &Reader, id: &ObjectId) -> Result<Option<Value>, Fault> {
    let resource = resource_of(reader, id)?;
    let live = reader.cluster.get_value(&resource, id).await?;
    Ok((!live.is_null()).then_some(live))
}

/// Only what a pass keeps of the object.
pub(crate) async fn read_answer(reader: &Reader, id: &ObjectId) -> Result<Answer, Fault> {
    let resource = resource_of(reader, id)?;
    let json = reader.cluster.get(&resource, id).await?;
    Ok(answer_of(id, json.as_deref()))
}
