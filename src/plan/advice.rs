//! How the rules of particular bundled addons bend a pass, so that the planner need not know them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::object::{Manifest, ObjectId, Path};

#[derive(Clone, Debug, Default)]
pub(crate) struct Advice {
    /// Objects to declare in place of the rendered ones. Such a change never beats an edit.
    pub(crate) amended: BTreeMap<ObjectId, Manifest>,
    /// Values to write over the live ones. The old value is saved, and the new one is an edit.
    pub(crate) rewrites: BTreeMap<ObjectId, Vec<(Path, Value)>>,
    /// Objects that must not be written, with the reason. The addon still counts as applied.
    pub(crate) held: BTreeMap<ObjectId, String>,
    /// Objects that must not be written and count as failed, with the whole message.
    pub(crate) refused: BTreeMap<ObjectId, String>,
    /// Entries of maps that are kept up by other means: never an edit, never reset.
    pub(crate) outside: BTreeMap<ObjectId, Vec<Path>>,
    /// Objects that are written only once another, of an earlier stage, has been.
    pub(crate) after: BTreeMap<ObjectId, ObjectId>,
    /// Objects that are not pruned yet, with the reason.
    pub(crate) kept: BTreeMap<ObjectId, String>,
    /// Each with its addon's name.
    pub(crate) warnings: Vec<(String, String)>,
    /// Why `amended` has changed, where nothing else explains a write.
    pub(crate) reasons: Vec<(String, String)>,
    pub(crate) unhealthy: Vec<(String, String)>,
}
