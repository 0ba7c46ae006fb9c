//! Reads a leftover, and all that its deletion could take along, right before it is deleted.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use serde_json::Value;

use super::fault::{Fault, deletion_failure};
use super::reader::Reader;
use super::reads::read;
use crate::cluster::{self, Query};
use crate::object::ObjectId;
use crate::plan::{
    self, Census, CensusRequest, Deletion, Dropped, Listed, Listing, ObjectResult, Stage,
    Surroundings,
};
use crate::reconcile::session::CONCURRENCY;

/// From this many namespaces on, one list of the whole cluster is cheaper than one for each.
const MOST_NAMESPACES: usize = 3;
/// Behind a kind may be a conversion webhook or an aggregated API that hangs.
const LIST_DEADLINE: Duration = Duration::from_secs(10);

/// The error is the result of an object that is not deleted after all.
pub(crate) async fn last_look(
    reader: &Reader,
    surroundings: &Surroundings,
    dropped: Dropped,
) -> Result<Deletion, Box<ObjectResult>> {
    let census = reader
        .census
        .get_or_init(|| census(reader, &surroundings.census))
        .await;
    let id = &dropped.leftover.id;
    match read(reader, id).await {
        Ok(live) => plan::deletion(&dropped, live, census, &reader.discovery),
        Err(fault) => {
            let mut result = Box::new(dropped.result());
            result.take_failure(deletion_failure(reader, id, &fault));
            Err(result)
        }
    }
}

/// What the cluster would delete together with an object that is re-created.
pub(super) async fn lost_by_recreating(
    reader: &Reader,
    id: &ObjectId,
    uid: &str,
) -> Result<Vec<ObjectId>, Fault> {
    let request = CensusRequest::new(
        HashMap::from([(id.clone(), uid.into())]),
        std::iter::empty(),
    );
    let listing = if Stage::of(id) == Stage::Definitions {
        // What it contains is in no other object's listing.
        listing(reader, &request).await
    } else {
        match reader.listings.lock().await.entry(id.namespace().into()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(listing(reader, &request).await).clone(),
        }
    };
    let census = request.census(listing);
    census
        .lost_by_recreating(id, uid, &reader.discovery)
        .map_err(Fault::TakesAlong)
}

async fn census(reader: &Reader, request: &CensusRequest) -> Census {
    request.census(listing(reader, request).await)
}

async fn listing(reader: &Reader, request: &CensusRequest) -> Listing {
    let namespaces = request.namespaces();
    let mut lists = Vec::new();
    for resource in reader.discovery.deletable_kinds() {
        let query = Query {
            metadata_only: true,
            ..Query::all(Arc::clone(resource))
        };
        match &namespaces {
            Some(_) if !resource.namespaced => {}
            Some(namespaces) if namespaces.len() <= MOST_NAMESPACES => {
                for namespace in namespaces {
                    lists.push(list(
                        reader,
                        request,
                        Query {
                            namespace: (*namespace).into(),
                            ..query.clone()
                        },
                    ));
                }
            }
            _ => lists.push(list(reader, request, query)),
        }
    }

    let mut listed = Vec::new();
    let mut unlisted = Vec::new();
    let mut results = stream::iter(lists).buffer_unordered(CONCURRENCY);
    while let Some(result) = results.next().await {
        reader.lane.note_progress();
        match result {
            Ok(objects) => listed.extend(objects),
            Err(failure) => unlisted.push(failure),
        }
    }
    unlisted.sort();
    Listing { listed, unlisted }
}

/// The error is the kind, and why it could not be listed.
async fn list(
    reader: &Reader,
    request: &CensusRequest,
    query: Query,
) -> Result<Vec<Listed>, (String, String)> {
    let mut listed = Vec::new();
    let found = |object: Value| {
        listed.extend(request.listed(query.id(&object), &object, &reader.discovery))
    };
    let listing = tokio::time::timeout(LIST_DEADLINE, reader.cluster.list(&query, found)).await;
    match listing.unwrap_or(Err(cluster::Error::Timeout)) {
        // What our account may not see it cannot protect, and it must still be able to prune.
        Err(error) if error.is_passing() => Err((
            format!("{}/{}", query.resource.group(), query.resource.kind),
            error.to_string(),
        )),
        _ => Ok(listed),
    }
}
