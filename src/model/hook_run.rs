//! How far the hooks of one change have got. The cluster keeps it in a Secret, so that it is the
//! same for all nodes, outlives their stores, and is out of the reach of version 0.1.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::helm_hook::HookEvent;
use crate::object::{Hash, ObjectId};
use crate::record::record_name;
use crate::report::SourceKind;

/// By the identity of their Secrets.
pub(crate) type HookRuns = BTreeMap<ObjectId, Arc<HookRun>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HookRun {
    /// The Secret's. Both are empty while it does not exist.
    #[serde(skip)]
    pub(crate) uid: String,
    #[serde(skip)]
    pub(crate) resource_version: String,
    pub(crate) addon: Arc<str>,
    /// `None` for the hooks that the addon's file declares itself.
    pub(crate) chart: Option<String>,
    /// Of the objects and the hooks.
    pub(crate) hash: Hash,
    /// Of a chart's objects and of all that the operator has given. Unlike `hash`, it stays the same
    /// if the chart gives a hook a random name or value each time that it is rendered.
    pub(crate) source: Option<Hash>,
    /// The `hash` of the change before this one. Going back to it runs no hook.
    pub(crate) in_force: Option<Hash>,
    /// Counts changes and retries, so that a hook's object of an earlier run is told from this one's.
    pub(crate) number: u32,
    pub(crate) pre: HookEvent,
    pub(crate) post: HookEvent,
    pub(crate) phase: HookPhase,
    /// The positions of the hooks of this phase that have succeeded.
    pub(crate) succeeded: Vec<usize>,
    pub(crate) current: Option<CurrentHook>,
    pub(crate) failure: Option<HookFailure>,
    /// What a removal needs once the file is gone.
    pub(crate) objects: Vec<ObjectId>,
    pub(crate) delete_hooks: Vec<Value>,
    pub(crate) sealed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum HookPhase {
    Pre,
    /// The objects are being written or deleted, and the post hooks wait for that.
    Objects,
    Post,
    Done,
}

/// The hook that a node has taken on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CurrentHook {
    pub(crate) id: ObjectId,
    pub(crate) node: String,
    /// `None` until the object has been created.
    pub(crate) uid: Option<String>,
    /// When it times out, in RFC 3339.
    pub(crate) deadline: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HookFailure {
    pub(crate) message: String,
    /// Otherwise the hook may yet be admitted, or finish late.
    pub(crate) is_final: bool,
}

impl HookRun {
    pub(crate) const NAMESPACE: &str = "kube-system";
    pub(crate) const LABEL: &str = "manifestd.io/hooks";

    pub(crate) fn id_of(addon: &str, chart: Option<&str>) -> ObjectId {
        // No file name has a NUL in it, so no addon gets the name of another one's chart.
        let owner = chart.map_or_else(|| addon.into(), |chart| format!("{addon}\0{chart}"));
        let name = format!("manifestd-hooks-{}", record_name(&owner, SourceKind::File));
        ObjectId::new("", "Secret", Self::NAMESPACE, &name)
    }

    pub(crate) fn id(&self) -> ObjectId {
        Self::id_of(&self.addon, self.chart.as_deref())
    }

    /// `None` if the Secret holds no run, or is a copy under another name.
    pub(crate) fn from_secret(secret: &Value) -> Option<Self> {
        let json = BASE64_STANDARD.decode(secret["data"]["run"].as_str()?);
        let mut run: Self = serde_json::from_slice(&json.ok()?).ok()?;
        let metadata = &secret["metadata"];
        run.uid = metadata["uid"].as_str()?.into();
        run.resource_version = metadata["resourceVersion"].as_str()?.into();
        (metadata["name"] == run.id().name()).then_some(run)
    }

    /// Without preconditions.
    pub(crate) fn to_secret(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": Self::LABEL,
            "metadata": {
                "namespace": Self::NAMESPACE,
                "name": self.id().name(),
                "labels": {Self::LABEL: "true"},
            },
            "data": {"run": BASE64_STANDARD.encode(json!(self).to_string())},
        })
    }

    /// The event whose hooks are running.
    pub(crate) fn event(&self) -> Option<HookEvent> {
        match self.phase {
            HookPhase::Pre => Some(self.pre),
            HookPhase::Post => Some(self.post),
            HookPhase::Objects | HookPhase::Done => None,
        }
    }

    pub(crate) fn is_removal(&self) -> bool {
        self.pre.is_delete()
    }

    pub(crate) fn has_failed_for_good(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|failure| failure.is_final)
    }

    /// The Job or Pod that has been created, and has neither ended nor timed out.
    pub(crate) fn running_hook(&self) -> Option<&CurrentHook> {
        let current = self.current.as_ref()?;
        (current.uid.is_some() && self.failure.is_none()).then_some(current)
    }
}

impl CurrentHook {
    pub(crate) fn is_overdue(&self, now: SystemTime) -> bool {
        !humantime::parse_rfc3339(&self.deadline).is_ok_and(|deadline| now <= deadline)
    }
}
