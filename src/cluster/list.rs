//! Which objects to ask for, and listing them page by page.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::{Cluster, JSON, Request, escape};
use super::error::Error;
use crate::model::Resource;
use crate::object::ObjectId;

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(crate) resource: Arc<Resource>,
    /// Empty for all namespaces.
    pub(crate) namespace: String,
    pub(crate) name: Option<String>,
    pub(crate) labels: Option<String>,
    pub(crate) metadata_only: bool,
}

/// The objects stay text until each one's turn, because parsed JSON takes several times the memory.
#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    /// Empty on the last page.
    r#continue: String,
}

impl Query {
    /// Every object of a kind, with all of its fields.
    pub(crate) fn all(resource: Arc<Resource>) -> Self {
        Self {
            resource,
            namespace: String::new(),
            name: None,
            labels: None,
            metadata_only: false,
        }
    }

    pub(super) fn url(&self, parameters: &str) -> String {
        let collection = self.resource.collection_url(&self.namespace);
        let mut url = format!("{collection}?{parameters}");
        if let Some(labels) = &self.labels {
            url += &format!("&labelSelector={}", escape(labels));
        }
        if let Some(name) = &self.name {
            url += &format!("&fieldSelector=metadata.name%3D{}", escape(name));
        }
        url
    }

    pub(crate) fn id(&self, object: &Value) -> ObjectId {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        ObjectId::new(self.resource.group(), &self.resource.kind, namespace, name)
    }
}

impl Cluster {
    /// Calls `found` with each object, and returns the list's resource version.
    pub(crate) async fn list(
        &self,
        query: &Query,
        mut found: impl FnMut(Value),
    ) -> Result<String, Error> {
        let accept = if query.metadata_only {
            METADATA_LIST
        } else {
            JSON
        };
        let limit = if query.metadata_only { 2000 } else { 500 };
        let mut token = String::new();
        loop {
            let url = query.url(&format!("limit={limit}&continue={}", escape(&token)));
            let request = Request {
                accept,
                ..Request::get(url)
            };
            let bytes = self.send(request).await?;
            let page: Page = serde_json::from_slice(&bytes)?;
            for item in page.items.unwrap_or_default() {
                found(serde_json::from_str(item.get())?);
            }
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }
}
