//! OpenAPI schemas, fetched only when a write needs one, and then only once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use super::client::{Cluster, Request};
use super::discovery::api_url;
use super::error::Error;
use crate::model::Resource;
use crate::object::{ObjectId, OpenApi, Schema, is_built_in};

#[derive(Default)]
pub(crate) struct Schemas {
    /// The documents of built-in groups, by API version. They change only with the server's version.
    built_in: Cells<Arc<OpenApi>>,
    /// The schemas of all other kinds, by API version and kind.
    custom: Cells<Schema>,
}

type Cells<T> = Mutex<HashMap<String, Arc<OnceCell<T>>>>;

impl Schemas {
    pub(crate) async fn get(
        &self,
        cluster: &Cluster,
        resource: &Resource,
    ) -> Result<Schema, Error> {
        if is_built_in(resource.group()) {
            let cell = cell(&self.built_in, resource.api_version.clone());
            return Ok(Schema::of_kind(
                cell.get_or_try_init(|| cluster.open_api(resource)).await?,
                &resource.kind,
            ));
        }
        let cell = cell(
            &self.custom,
            format!("{}/{}", resource.api_version, resource.kind),
        );
        cell.get_or_try_init(|| cluster.custom_schema(resource))
            .await
            .cloned()
    }

    /// A CRD may change at any time, and its schema can be large.
    pub(crate) fn forget_custom(&self) {
        self.custom
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
    }
}

fn cell<T>(cells: &Cells<T>, key: String) -> Arc<OnceCell<T>> {
    Arc::clone(
        cells
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default(),
    )
}

impl Cluster {
    async fn open_api(&self, resource: &Resource) -> Result<Arc<OpenApi>, Error> {
        self.fetch(Request::get(format!(
            "/openapi/v3{}",
            api_url(&resource.api_version)
        )))
        .await
    }

    /// Reads the schema from the CRD itself, because the server publishes a new one's OpenAPI only later.
    async fn custom_schema(&self, resource: &Resource) -> Result<Schema, Error> {
        let (group, version) = resource.api_version.split_once('/').unwrap_or_default();
        let definitions = Resource::definitions();
        let id = ObjectId::new(
            definitions.group(),
            &definitions.kind,
            "",
            &format!("{}.{group}", resource.plural),
        );
        if let Some(definition) = self.get(&definitions, &id).await? {
            return Ok(Schema::of_definition(&definition, version)?);
        }
        match self.open_api(resource).await {
            // An aggregated API need not publish a schema.
            Err(error) if error.code() == Some(404) => Ok(Schema::default()),
            document => Ok(Schema::of_kind(&document?, &resource.kind)),
        }
    }
}
