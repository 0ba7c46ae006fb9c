//! The requests for the object of one hook.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Query, Run};
use crate::model::{Discovery, Resource, SavedObject, Serving};
use crate::object::{self, MANAGER, ObjectId, Propagation, Rejection};
use crate::plan::{self, HookWork, PlacedHook};
use crate::reconcile::execute::writer::Writer;
use crate::reconcile::prepare::Fault;
use crate::report::Saved;

/// How long a hook waits for its kind, which an earlier hook may have just defined.
const ESTABLISHING: Duration = Duration::from_secs(5);

pub(super) struct HookObject<'a> {
    writer: &'a Writer,
    resource: Arc<Resource>,
    pub(super) id: ObjectId,
}

impl<'a> HookObject<'a> {
    /// With `None`, the kind's preferred version will do.
    pub(super) async fn find(
        writer: &'a Writer,
        id: ObjectId,
        api_version: Option<&str>,
    ) -> Result<Self, Fault> {
        let is_served = |discovery: &Discovery| {
            matches!(discovery.serving(&id, api_version), Serving::Served(_))
        };
        let discovery = writer
            .definitions
            .wait(&writer.reader, ESTABLISHING, is_served)
            .await;
        match discovery.serving(&id, api_version) {
            Serving::Served(resource) => Ok(Self {
                writer,
                id: id.scoped(resource.namespaced),
                resource,
            }),
            Serving::Unavailable => Err(Fault::Unavailable(id.group().into())),
            Serving::NotServed(served) => Err(Fault::Rejected(Rejection::KindNotServed { served })),
        }
    }

    pub(super) async fn read(&self) -> Result<Option<Value>, Fault> {
        let live = self
            .writer
            .reader
            .cluster
            .get_value(&self.resource, &self.id)
            .await?;
        Ok((!live.is_null()).then_some(live))
    }

    /// Returns the new object.
    pub(super) async fn create(&self, body: &Value) -> Result<Value, Fault> {
        let body = body.to_string().into();
        let cluster = &self.writer.reader.cluster;
        let answer = cluster
            .apply(&self.resource, &self.id, MANAGER, body, Run::Real)
            .await?;
        Ok(serde_json::from_slice(&answer).unwrap_or_default())
    }

    /// Saves an object that is in the way of the hook.
    pub(super) async fn save(&self, work: &HookWork, live: &Value) -> Result<(), Fault> {
        let mut body = live.clone();
        object::clean(&mut body, false);
        let saved = SavedObject {
            id: self.id.clone(),
            revision: work.revision,
            sealed: work.run.sealed,
            saved: Saved {
                object: (&self.id).into(),
                reason: "replaced by a hook".into(),
                body: Some(plan::in_namespace(body, &self.id)),
                ..Saved::default()
            },
            metadata: None,
        };
        self.writer
            .save_whole(&work.run.addon, saved, work.sealed.clone())
            .await
    }

    /// Applies the hook's delete policy and its TTL, if this run has created the object.
    pub(super) async fn clean_up(&self, work: &HookWork, hook: &PlacedHook) -> Result<(), Fault> {
        let live = self.read().await?;
        let Some(live) = live.filter(|live| work.has_created(hook, live)) else {
            return Ok(());
        };
        if work.deletes(hook, &live) {
            // The controller may still write the status, so only the uid must be the same.
            let preconditions = serde_json::json!({"uid": live["metadata"]["uid"]});
            self.delete(&preconditions).await?;
        } else if let Some(patch) = hook.ttl_patch() {
            let cluster = &self.writer.reader.cluster;
            cluster
                .merge_patch(&self.resource, &self.id, MANAGER, &patch)
                .await?;
        }
        Ok(())
    }

    pub(super) async fn delete(&self, preconditions: &Value) -> Result<(), Fault> {
        let cluster = &self.writer.reader.cluster;
        Ok(cluster
            .delete(
                &self.resource,
                &self.id,
                preconditions,
                Propagation::Background,
            )
            .await?)
    }

    /// What is wrong with the pod of a Job or a Pod. A failure is reported without it if need be.
    pub(super) async fn pod_reason(&self, live: &Value) -> Option<String> {
        if self.id.group_kind() != "batch/Job" {
            return plan::pod_reason(std::slice::from_ref(live));
        }
        let query = Query {
            namespace: self.id.namespace().into(),
            labels: Some(format!("job-name={}", self.id.name())),
            ..Query::all(Resource::new("v1", "Pod", "pods", true).into())
        };
        let mut pods = Vec::new();
        self.writer
            .reader
            .cluster
            .list(&query, |pod| pods.push(pod))
            .await
            .ok()?;
        pods.retain(|pod| pod["metadata"]["ownerReferences"][0]["uid"] == live["metadata"]["uid"]);
        plan::pod_reason(&pods)
    }
}
