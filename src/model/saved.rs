//! What was saved before it was overwritten or deleted.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::ObjectId;
use crate::report::Saved;

/// The `reason` of values that a change to the files, drop-ins or settings has displaced.
pub(crate) const OVERWRITTEN: &str = "overwritten";
/// The `reason` of an object that was deleted because nothing declared it any more.
pub(crate) const PRUNED: &str = "pruned";

/// Saved values as they are stored, in the clear.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedObject {
    pub(crate) id: ObjectId,
    /// The addon's newest revision at the time.
    pub(crate) revision: u32,
    /// The object's file is encrypted.
    pub(crate) sealed: bool,
    pub(crate) saved: Saved,
    /// The metadata of a pruned object that may have had edits. Its field managers and its
    /// ledger tell which values of the saved body those were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) metadata: Option<Value>,
}
