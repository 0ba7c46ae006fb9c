//! The answers of `status` and `diff`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ObjectName;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) node: String,
    /// Why the cluster is away. The rest is then what the store last knew.
    pub(crate) unreachable: Option<String>,
    /// About the node as a whole: a failed mount, a damaged store.
    pub(crate) warnings: Vec<String>,
    pub(crate) addons: Vec<AddonStatus>,
    pub(crate) orphaned: Vec<Orphan>,
    pub(crate) ignored: Vec<Ignored>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AddonStatus {
    pub(crate) name: String,
    pub(crate) source: SourceKind,
    /// A bundled addon's version, or the start of a file's hash.
    pub(crate) version: String,
    /// This node's newest revision; 0 before the first.
    pub(crate) revision: u32,
    pub(crate) state: State,
    pub(crate) health: Health,
    /// Why it is not applied or not healthy, with the next step; else empty.
    pub(crate) message: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) objects: Vec<ObjectStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SourceKind {
    Bundle,
    #[default]
    File,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Applied,
    /// What is on disk is not yet in the cluster.
    #[default]
    Pending,
    Failed,
    Skipped,
    Disabled,
    Foreign,
    Superseded,
    /// A newer bundle waits for `upgrade`, or a rollback holds.
    Held,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Healthy,
    Unhealthy,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ObjectStatus {
    pub(crate) api_version: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) state: ObjectState,
    pub(crate) health: Health,
    pub(crate) message: String,
    pub(crate) edits: Vec<EditSummary>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ObjectState {
    Applied,
    #[default]
    Pending,
    Failed,
    /// Someone deleted it, and it has not come back.
    Deleted,
    Terminating,
    /// Another deployer's.
    Foreign,
    /// Deleted and made anew by someone.
    Replaced,
    /// Another addon declares it too, and owns it.
    Duplicate,
    /// Left as it is, for the reason in the message.
    Held,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EditSummary {
    /// As people write it: `spec.template.spec.containers[coredns].image`.
    pub(crate) path: String,
    /// Empty where the server does not record it, as for a removed field.
    pub(crate) manager: String,
    /// RFC 3339.
    pub(crate) time: Option<String>,
}

/// A field with two values. `None` means that the field is absent on that side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    #[serde(flatten)]
    pub(crate) summary: EditSummary,
    pub(crate) declared: Option<Value>,
    pub(crate) live: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Orphan {
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ignored {
    pub(crate) path: String,
    pub(crate) reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub(crate) objects: Vec<EditedObject>,
    pub(crate) failures: Vec<super::Note>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EditedObject {
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) edits: Vec<Edit>,
}

/// What `capture` turns into drop-ins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Captured {
    pub(crate) source: SourceKind,
    /// Each edited object as declared, and the same with its edits.
    pub(crate) objects: Vec<(Value, Value)>,
    /// Edited objects whose values must not be written out.
    pub(crate) secrets: Vec<ObjectName>,
}

impl AddonStatus {
    pub(crate) fn edits(&self) -> usize {
        self.objects.iter().map(|object| object.edits.len()).sum()
    }
}

impl Edit {
    /// Its values are secret, and are not shown.
    pub(crate) fn is_hidden(&self) -> bool {
        [&self.declared, &self.live]
            .into_iter()
            .flatten()
            .any(|value| value == super::HIDDEN)
    }
}
