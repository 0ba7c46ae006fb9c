//! The ways in which the rules of a bundled addon can bend a pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::object::{Manifest, ObjectId, Path};
use crate::plan::outcome::Outcome;

#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    /// Manifests to apply in place of the rendered ones. Such a change never beats an edit.
    pub(crate) amended: BTreeMap<ObjectId, Manifest>,
    /// Values to write over the live ones. The old value is saved, and the new one is an edit.
    pub(crate) rewrites: BTreeMap<ObjectId, Vec<(Path, Value)>>,
    /// Objects that must not be written, with the reason. The addon still counts as applied.
    pub(crate) held: BTreeMap<ObjectId, String>,
    /// Objects that must not be written and count as failed, with the whole message.
    pub(crate) refused: BTreeMap<ObjectId, String>,
    /// Entries of maps that are kept up by other means. They are never an edit, and never reset.
    pub(crate) outside: BTreeMap<ObjectId, Vec<Path>>,
    /// Objects that are written only once another object, of an earlier stage, has been.
    pub(crate) after: BTreeMap<ObjectId, ObjectId>,
    /// Objects that are not pruned yet, with the reason.
    pub(crate) kept: BTreeMap<ObjectId, String>,
    /// Addons of which nothing may be written, because their rules could not be checked.
    pub(crate) blocked: BTreeMap<Arc<str>, Outcome>,
    pub(crate) warnings: BTreeMap<Arc<str>, String>,
    /// Why an addon's `amended` objects have changed, where nothing else explains a write.
    pub(crate) reasons: BTreeMap<Arc<str>, String>,
    /// Why an addon's pods would not come up again. Such edits are not fit to be captured.
    pub(crate) unfit: BTreeMap<Arc<str>, String>,
    /// Why an addon does not do its job, though each of its objects may be ready.
    pub(crate) unhealthy: BTreeMap<Arc<str>, String>,
}

impl Overrides {
    /// The manifest to apply for a declared object.
    pub(crate) fn manifest<'a>(&'a self, id: &ObjectId, declared: &'a Manifest) -> &'a Manifest {
        self.amended.get(id).unwrap_or(declared)
    }
}
