//! Writes the `Addon` records.

use std::sync::Arc;

use futures::stream::{self, StreamExt};

use super::session::{CONCURRENCY, Session};
use crate::cluster::{self, Cluster};
use crate::object::ObjectId;
use crate::plan::{LastPublished, Publication, RecordAction};
use crate::record::{Purpose, Record, Records};

/// The records that could not be written.
#[derive(Default)]
pub(super) struct Unpublished {
    pub(super) addons: Vec<Arc<str>>,
    pub(super) errors: Vec<cluster::Error>,
}

/// `records` gets those that were written. One that was deleted stays there, for the Events about it.
pub(super) async fn publish(
    session: &mut Session,
    publications: Vec<Publication>,
    records: &mut Records,
    published: &mut LastPublished,
) -> Unpublished {
    let mut unpublished = Unpublished::default();
    if publications.is_empty() {
        return unpublished;
    }
    if let Err(error) = session.records.define().await {
        unpublished.addons = publications
            .into_iter()
            .map(|publication| publication.addon)
            .collect();
        unpublished.errors.push(error);
        return unpublished;
    }

    let cluster = session.cluster.clone();
    let requests = publications
        .into_iter()
        .map(|publication| send(&cluster, publication));
    let mut answers = stream::iter(requests).buffer_unordered(CONCURRENCY);
    while let Some((publication, id, answer)) = answers.next().await {
        match answer {
            Ok(record) => {
                let record = record.map(Arc::new);
                session.records.learn(&id, record.clone());
                published.take(&publication);
                if let Some(record) = record
                    && record.purpose() == Some(Purpose::Addon)
                {
                    records.insert(publication.addon, record);
                }
            }
            Err(error) => {
                if error.is_conflict()
                    && let Ok(newer) = cluster.get_record(&id).await
                {
                    session.records.learn(&id, newer.map(Arc::new));
                }
                if error.code() == Some(404) {
                    // Someone has deleted the CRD of the records.
                    session.signal.break_off();
                }
                unpublished.addons.push(publication.addon);
                unpublished.errors.push(error);
            }
        }
    }
    unpublished
}

async fn send(
    cluster: &Cluster,
    publication: Publication,
) -> (
    Publication,
    ObjectId,
    Result<Option<Record>, cluster::Error>,
) {
    let (id, answer) = match &publication.action {
        RecordAction::Put(record) => (record.id(), cluster.put_record(record).await.map(Some)),
        RecordAction::Delete(record) => (
            record.id(),
            cluster.delete_record(record).await.map(|()| None),
        ),
    };
    (publication, id, answer)
}
