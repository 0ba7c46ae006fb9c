//! What drop-ins override, and what a node remembers of that in order to notice a masked change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::object::{Digest, Hash, ObjectId, Path};

/// What one drop-in does to its object. The hashes may be of secret values, and are never stored.
#[derive(Clone, Debug)]
pub(crate) struct Overlay {
    /// The drop-in's file.
    pub(crate) file: Arc<str>,
    /// Hash of the drop-in.
    pub(crate) content: Hash,
    pub(crate) object: ObjectId,
    /// The fields that would have another value without the drop-in.
    pub(crate) fields: Vec<OverriddenField>,
}

#[derive(Clone, Debug)]
pub(crate) struct OverriddenField {
    pub(crate) path: Path,
    /// Hash of the value that the file, the bundle or an earlier drop-in gives the field.
    pub(crate) under: Hash,
    /// Hash of the value that this drop-in gives it.
    pub(crate) own: Hash,
}

/// What lay under an addon's drop-ins when they got their values. Every digest is salted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Baselines {
    /// A digest of each drop-in's file, object and content.
    pub(crate) drop_ins: BTreeSet<Digest>,
    /// By a digest of the drop-in's file, the object and the field's path.
    pub(crate) fields: BTreeMap<Digest, Baseline>,
}

/// The two values of an [`OverriddenField`] at the time when the drop-in got its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub(crate) under: Digest,
    pub(crate) own: Digest,
}

impl Baselines {
    pub(crate) fn is_empty(&self) -> bool {
        self.drop_ins.is_empty()
    }
}
