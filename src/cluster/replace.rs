//! An ordinary update of a whole object, for what server-side apply cannot do.

use bytes::Bytes;
use http::Method;

use super::client::{Cluster, JSON, Request};
use super::error::Error;
use super::objects::Run;
use crate::model::Resource;
use crate::object::{MANAGER, ObjectId};

impl Cluster {
    /// Preconditions are part of `body`. Unknown fields are refused, as they are in an apply.
    pub(crate) async fn replace(
        &self,
        resource: &Resource,
        id: &ObjectId,
        body: Bytes,
        run: Run,
    ) -> Result<Bytes, Error> {
        let mut url = format!(
            "{}?fieldManager={MANAGER}&fieldValidation=Strict",
            resource.url(id)
        );
        if run == Run::Dry {
            url += "&dryRun=All";
        }
        self.send(Request {
            method: Method::PUT,
            body: Some((JSON, body)),
            ..Request::get(url)
        })
        .await
    }
}
