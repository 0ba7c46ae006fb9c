//! A node that has missed a revision lacks the merge base, and must let every edit stand. It notes
//! on the object which edits those were, so that a node that has the base can finish the merge.

use serde::{Deserialize, Serialize};

use crate::merge::Edit;
use crate::object::{Digest, Hash};

/// If no node has a base any more, its note would stay for as long as its edits do.
const MOST_NOTED: usize = 8;

/// The value of the annotation `manifestd.io/unmerged`: the merges left undone, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Unmerged(Vec<Missed>);

/// One write that was made without its merge base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Missed {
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
    /// What cannot be read counts as no note, so every edit stays.
    pub(super) fn parse(annotation: &str) -> Self {
        let mut unmerged: Self = serde_json::from_str(annotation).unwrap_or_default();
        unmerged.drop_oldest();
        unmerged
    }

    /// `None` if there is nothing to note.
    pub(super) fn annotation(&self) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        serde_json::to_string(self).ok()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn missed(&self) -> &[Missed] {
        &self.0
    }

    pub(super) fn add(&mut self, missed: Missed) {
        self.remove(missed.base);
        self.0.push(missed);
        self.drop_oldest();
    }

    pub(super) fn remove(&mut self, base: Hash) {
        self.0.retain(|missed| missed.base != base);
    }

    /// Forgets the edits that have ended or changed, and the merges that have no others.
    pub(super) fn retain_edits(&mut self, standing: &[Digest]) {
        for missed in &mut self.0 {
            missed.edits.retain(|edit| standing.contains(edit));
        }
        self.0.retain(|missed| !missed.edits.is_empty());
    }

    fn drop_oldest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MOST_NOTED));
    }
}
