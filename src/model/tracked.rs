//! What a node remembers of one object of its inventory.

use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::{Digest, Hash, Manifest, Provenance};
use crate::report::EditSummary;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tracked {
    pub(crate) owner: Arc<str>,
    pub(crate) api_version: Arc<str>,
    /// `None` while we only intend to create the object.
    pub(crate) uid: Option<Box<str>>,
    /// Hash of the manifest that the object was last brought in sync with.
    pub(crate) hash: Option<Hash>,
    /// The hash on the object, where it is older because a change needed no write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mark: Option<Hash>,
    pub(crate) provenance: Provenance,
    /// Digest of the bundle and the Kubernetes version that the object came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bundle: Option<Digest>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) preexisting: bool,
    /// The object's file is encrypted.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) sealed: bool,
    /// The object's file forbids pruning it.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) protected: bool,
    /// The manifest changed while its addon was skipped, so a live edit may be newer than it.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) was_skipped: bool,
    /// The fingerprint that the object had when `edits` were found.
    pub(crate) inspected: Digest,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<EditSummary>,
    /// Digest of the path and the value of each of `edits`, to recognise the same edit later.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) known_edits: Vec<Digest>,
    /// The paths among `edits` that have kept out a change of ours.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) contested: Vec<String>,
    /// We lacked the merge base, and have left the edits for another node to merge.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) left_unmerged: bool,
    /// The edited paths that we own, in case the object loses its ledger.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) carried: Vec<Digest>,
    /// The hash of a manifest that could not be written, and the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Box<(Hash, String)>>,
    /// The merge base, where an override made it differ from every revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) amended: Option<Box<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replacement: Option<Box<Replacement>>,
    /// We have deleted the object, and it is still terminating.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) pruned: bool,
    /// Why the object is an orphan, if the reason is what its deletion would take along.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) takes_along: Option<Box<str>>,
}

/// The successor of an object that is being re-created. It is stored before the old one is deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replacement {
    pub(crate) hash: Hash,
    /// The object with its marks, and with the old object's edits.
    pub(crate) body: Value,
}

impl Tracked {
    /// An object that we are about to write for the first time.
    pub(crate) fn intended(addon: &Arc<str>, manifest: &Manifest) -> Self {
        Self {
            owner: Arc::clone(addon),
            api_version: Arc::clone(&manifest.api_version),
            ..Self::default()
        }
    }

    /// An object that is in sync with `manifest`.
    pub(crate) fn in_sync(addon: &Arc<str>, manifest: &Manifest) -> Self {
        Self {
            hash: Some(manifest.hash),
            provenance: manifest.provenance,
            protected: manifest.directive("prune") == Some("false"),
            ..Self::intended(addon, manifest)
        }
    }

    /// Why the manifest with this hash could not be written, if it could not.
    pub(crate) fn failure_of(&self, hash: Hash) -> Option<&str> {
        let (failed, reason) = self.failure.as_deref()?;
        (*failed == hash).then_some(reason)
    }
}
