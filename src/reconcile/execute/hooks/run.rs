//! The Secret of a run. Each write is conditional on the last read, so that only one node moves a run on.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::cluster::{Cluster, Run};
use crate::model::{HookRun, Resource};
use crate::object::{MANAGER, ObjectId, Propagation};
use crate::reconcile::prepare::Fault;

pub(super) struct StoredRun<'a> {
    cluster: &'a Cluster,
    id: ObjectId,
    /// The last that a request has shown. A Secret that holds no run has a version all the same.
    pub(super) last: Option<Arc<HookRun>>,
    version: Option<String>,
}

impl<'a> StoredRun<'a> {
    pub(super) fn new(cluster: &'a Cluster, id: ObjectId, last: Option<Arc<HookRun>>) -> Self {
        Self {
            cluster,
            id,
            last,
            version: None,
        }
    }

    pub(super) async fn read(&mut self) -> Result<(), Fault> {
        let secret = self
            .cluster
            .get_value(&Resource::secrets(), &self.id)
            .await?;
        self.take(&secret);
        Ok(())
    }

    /// `run` gets the uid and the version of the answer.
    pub(super) async fn write(&mut self, run: &mut HookRun) -> Result<(), Fault> {
        let mut secret = run.to_secret();
        // No stored object has the version 1, and the server ignores the version when it creates.
        secret["metadata"]["resourceVersion"] = self.version.as_deref().unwrap_or("1").into();
        if !run.uid.is_empty() {
            secret["metadata"]["uid"] = run.uid.as_str().into();
        }
        let body = secret.to_string().into();
        let answer = self
            .cluster
            .apply(&Resource::secrets(), &self.id, MANAGER, body, Run::Real)
            .await?;
        self.take(&serde_json::from_slice(&answer).unwrap_or_default());
        if let Some(last) = &self.last {
            run.clone_from(last);
        }
        Ok(())
    }

    pub(super) async fn delete(&mut self, run: &HookRun) -> Result<(), Fault> {
        let preconditions = json!({"uid": run.uid, "resourceVersion": run.resource_version});
        self.cluster
            .delete(
                &Resource::secrets(),
                &self.id,
                &preconditions,
                Propagation::Background,
            )
            .await?;
        self.last = None;
        Ok(())
    }

    fn take(&mut self, secret: &Value) {
        let is_listed = secret["metadata"]["labels"][HookRun::LABEL].is_string();
        self.last = HookRun::from_secret(secret)
            .filter(|_| is_listed)
            .map(Arc::new);
        self.version = secret["metadata"]["resourceVersion"]
            .as_str()
            .map(String::from);
    }
}
