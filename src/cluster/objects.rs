//! Requests for one object.

use bytes::Bytes;
use http::Method;
use serde_json::{Value, json};

use super::client::{Cluster, JSON, Request, escape};
use super::error::Error;
use crate::model::Resource;
use crate::object::{ObjectId, Propagation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Run {
    Real,
    Dry,
}

impl Run {
    fn parameter(self) -> &'static str {
        if self == Self::Dry { "&dryRun=All" } else { "" }
    }
}

impl Cluster {
    /// Returns `None` if the object does not exist.
    pub(crate) async fn get(
        &self,
        resource: &Resource,
        id: &ObjectId,
    ) -> Result<Option<Bytes>, Error> {
        match self.send(Request::get(resource.url(id))).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// `Null` if the object does not exist.
    pub(crate) async fn get_value(
        &self,
        resource: &Resource,
        id: &ObjectId,
    ) -> Result<Value, Error> {
        match self.get(resource, id).await? {
            Some(json) => Ok(serde_json::from_slice(&json)?),
            None => Ok(Value::Null),
        }
    }

    /// A forced server-side apply. Preconditions are part of `body`.
    pub(crate) async fn apply(
        &self,
        resource: &Resource,
        id: &ObjectId,
        manager: &str,
        body: Bytes,
        run: Run,
    ) -> Result<Bytes, Error> {
        // An apply refuses unknown fields anyway. Validation would parse the body again, only to warn of duplicates.
        let url = resource.url(id);
        let manager = escape(manager);
        let url = format!(
            "{url}?fieldManager={manager}&force=true&fieldValidation=Ignore{}",
            run.parameter()
        );
        self.write(Method::PATCH, url, "application/apply-patch+yaml", body)
            .await
    }

    pub(crate) async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        body: Bytes,
        run: Run,
    ) -> Result<Bytes, Error> {
        let url = format!(
            "{}?fieldManager={}{}",
            resource.collection_url(namespace),
            crate::object::MANAGER,
            run.parameter()
        );
        self.write(Method::POST, url, JSON, body).await
    }

    pub(crate) async fn merge_patch(
        &self,
        resource: &Resource,
        id: &ObjectId,
        manager: &str,
        patch: &Value,
    ) -> Result<Bytes, Error> {
        let url = format!("{}?fieldManager={}", resource.url(id), escape(manager));
        self.write(
            Method::PATCH,
            url,
            "application/merge-patch+json",
            patch.to_string().into(),
        )
        .await
    }

    /// Deletes the object only if it still has the uid and the resource version in `metadata`.
    pub(crate) async fn delete(
        &self,
        resource: &Resource,
        id: &ObjectId,
        metadata: &Value,
        propagation: Propagation,
    ) -> Result<(), Error> {
        let preconditions =
            json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        // Without a policy a Job would leave its pods behind.
        let options = json!({"preconditions": preconditions, "propagationPolicy": propagation});
        let body = options.to_string().into();
        match self
            .write(Method::DELETE, resource.url(id), JSON, body)
            .await
        {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    async fn write(
        &self,
        method: Method,
        url: String,
        content_type: &str,
        body: Bytes,
    ) -> Result<Bytes, Error> {
        self.send(Request {
            method,
            body: Some((content_type, body)),
            ..Request::get(url)
        })
        .await
    }
}
