//! Asks a cluster which kinds it serves, and knows their URLs.

use std::collections::BTreeMap;

use futures::future::{join_all, try_join};
use serde::Deserialize;

use super::client::{Cluster, Request, escape};
use super::error::Error;
use crate::model::{Discovery, Resource, group_of};
use crate::object::ObjectId;

/// One request for all groups, which an unavailable APIService cannot hold up.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// An aggregated API that takes longer than this to list its kinds counts as unavailable.
const ANSWER_DEADLINE: std::time::Duration = std::time::Duration::from_secs(2);

impl Resource {
    /// The collection in `namespace`, or in all of them if that is empty.
    pub(super) fn collection_url(&self, namespace: &str) -> String {
        match namespace {
            "" => format!("{}/{}", api_url(&self.api_version), self.plural),
            _ => format!(
                "{}/namespaces/{}/{}",
                api_url(&self.api_version),
                escape(namespace),
                self.plural
            ),
        }
    }

    pub(super) fn url(&self, id: &ObjectId) -> String {
        format!(
            "{}/{}",
            self.collection_url(id.namespace()),
            escape(id.name())
        )
    }
}

pub(super) fn api_url(api_version: &str) -> String {
    if group_of(api_version).is_empty() {
        format!("/api/{api_version}")
    } else {
        format!("/apis/{api_version}")
    }
}

impl Discovery {
    fn add_all(&mut self, api_version: &str, entries: &[Entry]) {
        for entry in entries {
            if let Some(resource) = entry.resource(api_version) {
                self.add(resource);
            }
        }
    }
}

/// The aggregated and the older form of `/apis` in one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Groups {
    items: Vec<Group>,
    groups: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: BTreeMap<String, Option<String>>,
    versions: Vec<GroupVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupVersion {
    version: String,
    group_version: String,
    freshness: String,
    resources: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    #[serde(alias = "name")]
    resource: String,
    response_kind: Option<BTreeMap<String, String>>,
    scope: String,
    kind: String,
    namespaced: bool,
    short_names: Vec<String>,
    verbs: Vec<String>,
}

impl Entry {
    /// Returns `None` for a subresource.
    fn resource(&self, api_version: &str) -> Option<Resource> {
        if self.resource.contains('/') {
            return None;
        }
        let kind = self
            .response_kind
            .as_ref()
            .and_then(|response| response.get("kind"))
            .unwrap_or(&self.kind);
        let namespaced = self.namespaced || self.scope == "Namespaced";
        Some(Resource {
            short_names: self.short_names.clone(),
            is_deletable: ["list", "delete"]
                .iter()
                .all(|verb| self.verbs.iter().any(|served| served == verb)),
            ..Resource::new(api_version, kind, &self.resource, namespaced)
        })
    }
}

impl Cluster {
    pub(crate) async fn discover(&self) -> Result<Discovery, Error> {
        let groups = |url: &str| {
            self.fetch::<Groups>(Request {
                accept: AGGREGATED,
                ..Request::get(url.into())
            })
        };
        let (core, named) = try_join(groups("/api"), groups("/apis")).await?;
        let mut discovery = Discovery::default();
        for group in core.items.iter().chain(&named.items) {
            let name = group
                .metadata
                .get("name")
                .cloned()
                .flatten()
                .unwrap_or_default();
            for version in &group.versions {
                let api_version = format!("{name}/{}", version.version);
                if version.freshness == "Stale" {
                    discovery.stale.insert(name.clone());
                    discovery.stale_versions.insert(api_version);
                    continue;
                }
                discovery.add_all(api_version.trim_start_matches('/'), &version.resources);
            }
        }
        // Servers before 1.27 have no aggregated discovery.
        if core.items.is_empty() {
            let named = named
                .groups
                .iter()
                .flat_map(|group| &group.versions)
                .map(|version| version.group_version.as_str());
            let mut versions = vec!["v1"];
            versions.extend(named);
            self.discover_each(&versions, &mut discovery).await;
        }
        Ok(discovery)
    }

    /// Asks each API version directly, because the aggregated list may call one stale long after it is back.
    pub(crate) async fn discover_each(&self, versions: &[&str], discovery: &mut Discovery) {
        let ask = |api_version: &&str| {
            tokio::time::timeout(
                ANSWER_DEADLINE,
                self.fetch::<GroupVersion>(Request::get(api_url(api_version))),
            )
        };
        for (api_version, answer) in versions
            .iter()
            .zip(join_all(versions.iter().map(ask)).await)
        {
            if let Ok(Ok(list)) = answer {
                discovery.add_all(api_version, &list.resources);
            } else {
                discovery.stale.insert(group_of(api_version).into());
                discovery.stale_versions.insert(api_version.to_string());
            }
        }
    }

    /// The server's `gitVersion`, such as `v1.34.3+k3s1`.
    pub(crate) async fn version(&self) -> Result<String, Error> {
        let version: serde_json::Value = self.fetch(Request::get("/version".into())).await?;
        Ok(version["gitVersion"].as_str().unwrap_or_default().into())
    }

    /// The uid of kube-system, which tells one cluster from another at the same address.
    pub(crate) async fn identity(&self) -> Result<String, Error> {
        let namespace: serde_json::Value = self
            .fetch(Request::get("/api/v1/namespaces/kube-system".into()))
            .await?;
        Ok(namespace["metadata"]["uid"]
            .as_str()
            .unwrap_or_default()
            .into())
    }
}
