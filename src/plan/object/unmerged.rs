//! A node that has missed a revision lacks the merge base, and must let every edit stand. It notes
//! on the object which edits those were, so that a node that has the base can finish the merge.

use std::fmt;

use crate::merge::Edit;
use crate::object::{Digest, Hash};

/// The value of the annotation `manifestd.io/unmerged`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unmerged {
    /// The manifest that the edits were made on.
    pub(super) base: Hash,
    /// See [`edit_digest`]. An edit that has changed since is newer than the missed change.
    pub(super) edits: Vec<Digest>,
}

/// Recognises an edit for as long as its value stays the same. The object's uid is hashed too, so
/// that the digest of a weak password cannot be looked up.
pub(super) fn edit_digest(edit: &Edit, uid: &str) -> Digest {
    Hash::of_json(&(uid, edit.path.digest(), &edit.live)).short()
}

impl Unmerged {
    pub(super) fn parse(annotation: &str) -> Option<Self> {
        let (base, edits) = annotation.split_once(':')?;
        Some(Self {
            base: Hash::parse(base)?,
            edits: serde_json::from_str(edits).ok()?,
        })
    }
}

impl fmt::Display for Unmerged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edits = serde_json::to_string(&self.edits).map_err(|_| fmt::Error)?;
        write!(f, "{}:{edits}", self.base)
    }
}
