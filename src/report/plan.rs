//! The answer of `plan`, `apply` and every command that takes `--yes`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Edit, ObjectName, Orphan};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan {
    /// Sorted by addon.
    pub(crate) changes: Vec<Change>,
    /// How many of the changes were made. Absent from a preview.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed: Option<usize>,
    /// One sentence for each addon that has changes, on why.
    pub(crate) reasons: Vec<Note>,
    /// Objects that only get another owner.
    pub(crate) moves: Vec<Move>,
    /// Workloads whose pods are replaced because their configuration changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) restarts: Vec<Restarted>,
    /// The Helm hooks that run, each addon's in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) hooks: Vec<RanHook>,
    pub(crate) orphaned: Vec<Orphan>,
    /// Why an addon is left alone, and what else the command does.
    pub(crate) notes: Vec<Note>,
    /// Those of `notes` that are about the changes, and that a later pass does not repeat.
    #[serde(skip)]
    pub(crate) remarks: Vec<Note>,
    pub(crate) warnings: Vec<Note>,
    pub(crate) failures: Vec<Note>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Note {
    /// Empty if it is about the node as a whole.
    pub(crate) addon: String,
    pub(crate) message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) action: Action,
    pub(crate) causes: Vec<Cause>,
    /// `fields` as text, a line each.
    pub(crate) diff: String,
    pub(crate) fields: Vec<FieldChange>,
    /// Edits that stay.
    pub(crate) kept: Vec<Edit>,
    /// Values of other people's that go, and are saved first.
    pub(crate) displaced: Vec<Edit>,
    /// Why the change is not made at once. Only a preview lists changes that wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) waits: Option<String>,
    /// What the cluster deletes together with the object.
    #[serde(default, rename = "takesAlong", skip_serializing_if = "Vec::is_empty")]
    pub(crate) takes_along: Vec<ObjectName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Create,
    Update,
    Recreate,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    File,
    DropIn,
    Settings,
    Bundle,
    KubernetesVersion,
    Missing,
    Drift,
    Rollback,
    Reset,
    Adopt,
    Prune,
}

/// `None` means that the field is absent on that side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FieldChange {
    pub(crate) path: String,
    pub(crate) from: Option<Value>,
    pub(crate) to: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Move {
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) from: String,
    pub(crate) to: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Restarted {
    /// The addon that owns `configuration`.
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) workload: ObjectName,
    pub(crate) configuration: ObjectName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RanHook {
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    /// Such as `pre-upgrade`.
    pub(crate) event: String,
}
