//! Where the rules of particular bundled addons meet a pass.

mod catalogue;
mod coredns;
mod default_class;
mod facts;
mod node_hosts;
mod provider;

use serde_json::Value;

use super::pass::Pass;
use crate::cluster::{self, Query, Resource};
use crate::model::Facts;
use crate::object::ObjectId;
use crate::plan::{Addon, Advice};

pub(super) use facts::facts;

/// Why a bundled addon that has never been applied must stand back, beyond its objects being there.
pub(super) async fn foreign(
    pass: &mut Pass<'_>,
    addon: &Addon,
    facts: &Facts,
) -> Result<Option<String>, cluster::Error> {
    let name = &addon.name;
    let is_shipped = addon
        .bundle
        .as_ref()
        .is_some_and(|it| it.now.bundle.is_shipped_by_distribution(facts));
    let is_asked_for = pass
        .tools
        .settings
        .enable
        .iter()
        .any(|enabled| *enabled == **name);
    if let Some(distribution) = facts
        .distribution
        .as_ref()
        .filter(|_| is_shipped && !is_asked_for)
    {
        // Only k3s keeps its addons as plain manifests, and Traefik is a Helm chart even there.
        let remedy = match (distribution.as_str(), &**name) {
            ("k3s", name) if name != "traefik" => "take it over with `manifestd import k3s`".into(),
            _ => format!(
                "to use this one instead, turn it off there and name {name} in the setting `enable`"
            ),
        };
        return Ok(Some(format!(
            "{distribution} ships its own {name}, which keeps running; {remedy}"
        )));
    }
    default_class::foreign(pass, addon).await
}

/// Runs before anything is written, in previews too.
pub(super) async fn advise(pass: &mut Pass<'_>) -> Result<Advice, cluster::Error> {
    if pass.orders.is_narrow() {
        return Ok(Advice::default());
    }
    catalogue::warn_of_unknown(pass);
    node_hosts::set_apart(pass);
    provider::keep_the_old_one(pass);
    default_class::advise(pass).await?;
    coredns::advise(pass).await;
    Ok(std::mem::take(&mut pass.advice))
}

/// Runs after the objects of a pass have been written.
pub(super) async fn follow_up(pass: &mut Pass<'_>) {
    if !pass.orders.is_narrow() {
        node_hosts::keep_current(pass).await;
    }
}

/// Whether these rules read such an object, so that a file that declares it is never taken by itself.
pub(super) fn bears_on_advice(id: &ObjectId) -> bool {
    id.group_kind() == "storage.k8s.io/StorageClass"
        || (id.namespace() == "kube-system"
            && matches!(id.name(), "coredns" | "coredns-custom" | "kube-dns"))
}

fn config_map(name: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", "kube-system", name)
}

fn deployment(name: &str) -> ObjectId {
    ObjectId::new("apps", "Deployment", "kube-system", name)
}

fn config_maps() -> Resource {
    Resource::new("v1", "ConfigMap", "configmaps", true)
}

/// Each object of `query`, reduced by `project`. The daemon asks once, and then watches.
async fn list(
    pass: &mut Pass<'_>,
    key: &'static str,
    query: Query,
    project: fn(&Value) -> Value,
) -> Result<Vec<(ObjectId, Value)>, cluster::Error> {
    let all = pass.session.follow(key, query, project).await?.all();
    if !pass.session.watches() {
        pass.session.unfollow(key);
    }
    Ok(all
        .into_iter()
        .map(|(id, item)| (id, Value::clone(&item)))
        .collect())
}

/// One object, ours or not; `Null` if it is absent. With `fresh`, a watch that may lag is not trusted.
async fn read(
    pass: &mut Pass<'_>,
    key: &'static str,
    resource: Resource,
    id: &ObjectId,
    fresh: bool,
) -> Result<Value, cluster::Error> {
    if pass.session.watches() {
        let query = Query {
            namespace: id.namespace().into(),
            name: Some(id.name().into()),
            ..Query::all(resource.clone().into())
        };
        let watched = pass.session.follow(key, query, Value::clone).await?.get(id);
        if !fresh && !pass.orders.at_once() {
            return Ok(watched.as_deref().cloned().unwrap_or_default());
        }
    }
    get(&pass.session.cluster, &resource, id).await
}

/// `Null` if it is absent.
async fn get(
    cluster: &cluster::Cluster,
    resource: &Resource,
    id: &ObjectId,
) -> Result<Value, cluster::Error> {
    Ok(cluster
        .get(resource, id)
        .await?
        .map(|json| serde_json::from_slice(&json))
        .transpose()?
        .unwrap_or_default())
}
