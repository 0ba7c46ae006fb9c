//! Keeps up with the kinds that the cluster serves.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::cluster::{self, Query};
use crate::model::{Addons, Resource, Serving};
use crate::object::ObjectId;
use crate::plan::{RetryKey, State};
use crate::reconcile::session::{Session, Topic};

/// Reads discovery again if an object's kind was not served, and that object is due for a try.
pub(crate) async fn refresh_discovery(
    session: &mut Session,
    addons: &Addons,
    state: &State,
    now: Instant,
) -> Result<(), cluster::Error> {
    let kinds = wanted_kinds(addons, state);
    let is_lacking = |kind: &WantedKind<'_>| {
        let is_served = matches!(
            session.discovery.serving(kind.id, kind.api_version),
            Serving::Served(_)
        );
        let is_awaited_definition = kind.api_version.is_some() && session.discovery.awaits(kind.id);
        is_awaited_definition || (!is_served && is_due(kind, state, now))
    };
    if !session.is_discovery_fresh && kinds.iter().any(is_lacking) {
        session.rediscover().await?;
    }

    // The aggregated list may call an API stale long after it is back.
    let is_unavailable = |kind: &&WantedKind<'_>| {
        matches!(
            session.discovery.serving(kind.id, kind.api_version),
            Serving::Unavailable
        )
    };
    let unavailable = kinds
        .iter()
        .filter(is_unavailable)
        .filter(|kind| is_due(kind, state, now));
    let versions: BTreeSet<&str> = unavailable
        .map(|kind| kind.last_api_version)
        .filter(|version| !version.is_empty())
        .collect();
    if !versions.is_empty() {
        let discovery = Arc::make_mut(&mut session.discovery);
        session
            .cluster
            .discover_each(&Vec::from_iter(versions), discovery)
            .await;
    }
    Ok(())
}

/// While an object lacks its CRD or its Namespace, watches for those to arrive.
pub(crate) async fn follow_arrivals(session: &mut Session, is_awaited: bool) {
    let namespaces = Resource::new("v1", "Namespace", "namespaces", false);
    for (topic, resource) in [
        (Topic::Definitions, Resource::definitions()),
        (Topic::Namespaces, namespaces),
    ] {
        if is_awaited {
            let query = Query {
                metadata_only: true,
                ..Query::all(resource.into())
            };
            let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
            // Without the watch, the next resync tries the object again.
            let _ = session.others.follow(topic, query, version).await;
        } else {
            session.others.unfollow(&topic);
        }
    }
}

struct WantedKind<'a> {
    addon: &'a Arc<str>,
    id: &'a ObjectId,
    /// `None` for an object of the inventory, which can be read in any version.
    api_version: Option<&'a str>,
    last_api_version: &'a str,
}

fn wanted_kinds<'a>(addons: &'a Addons, state: &'a State) -> Vec<WantedKind<'a>> {
    let mut kinds = Vec::new();
    for addon in addons.values().filter(|addon| addon.is_active()) {
        kinds.extend(addon.rendered.objects.iter().map(|manifest| WantedKind {
            addon: &addon.name,
            id: &manifest.id,
            api_version: Some(&manifest.api_version),
            last_api_version: &manifest.api_version,
        }));
    }
    let inventory = state.memory.objects.owned_by(addons.keys()).into_iter();
    kinds.extend(inventory.map(|(id, tracked)| WantedKind {
        addon: &tracked.owner,
        id,
        api_version: None,
        last_api_version: &tracked.api_version,
    }));
    kinds
}

fn is_due(kind: &WantedKind<'_>, state: &State, now: Instant) -> bool {
    let retries = &state.retries;
    let has_its_turn = |key: &RetryKey| retries.get(key).is_none() || retries.is_due(key, now);
    let has_held_change = state
        .memory
        .addon(kind.addon)
        .is_some_and(|memory| memory.held_change.is_some());
    // Without its kind it is not known whether the object has a namespace.
    let spellings =
        [kind.id.clone(), kind.id.scoped(true), kind.id.scoped(false)].map(RetryKey::Object);
    spellings.iter().all(has_its_turn)
        || (has_held_change && has_its_turn(&RetryKey::Change(Arc::clone(kind.addon))))
}
