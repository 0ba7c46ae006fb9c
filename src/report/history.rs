//! The answer of `history`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cause, Edit, EditSummary, ObjectName};
use crate::object::Digest;
use crate::release::ReleaseId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) addon: String,
    /// Oldest first. Only the one asked for, if one was.
    pub(crate) revisions: Vec<Revision>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub(crate) revision: u32,
    /// RFC 3339.
    pub(crate) time: String,
    pub(crate) version: String,
    pub(crate) causes: Vec<Cause>,
    pub(crate) description: String,
    /// The release that brought the addon's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<ReleaseId>,
    /// What was overwritten or deleted while this revision was the newest.
    pub(crate) saved: Vec<Saved>,
    /// The live edits that appeared or ended while this revision was the newest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<EditEvent>,
    /// The objects that it declared, when one revision was asked for.
    pub(crate) objects: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Saved {
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    /// RFC 3339.
    pub(crate) time: String,
    /// Such as `reset` or `pruned`.
    pub(crate) reason: String,
    /// `live` is the value that went, `declared` the one that took its place.
    pub(crate) values: Vec<Edit>,
    /// The whole object, if it was deleted.
    pub(crate) body: Option<Value>,
    /// For each of `values`, a digest of the declared value that it was an edit of. Only the store has this.
    #[serde(default, rename = "madeOn", skip_serializing_if = "Vec::is_empty")]
    pub(crate) made_on: Vec<Digest>,
}

/// A live edit has appeared or ended. The manager and the time are those of that write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EditEvent {
    pub(crate) event: EditChange,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    #[serde(flatten)]
    pub(crate) edit: EditSummary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EditChange {
    Appeared,
    Ended,
}
