//! An object that may need a write, with all that the pass knows of it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::Value;

use super::author::Author;
use super::block::BlockReason;
use super::from_helm::FromHelm;
use crate::model::Tracked;
use crate::object::{Digest, Hash, Manifest, ObjectId, Path};
use crate::report::Cause;

#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) id: ObjectId,
    pub(crate) addon: Arc<str>,
    /// The revision that saved values are filed under.
    pub(crate) revision: u32,
    pub(crate) manifest: Manifest,
    pub(crate) tracked: Option<Arc<Tracked>>,
    /// The fingerprint of the live object, as the pass has observed it.
    pub(crate) fingerprint: Option<Digest>,
    /// The object is known not to exist, so it need not be read.
    pub(crate) is_absent: bool,
    /// The manifest is not what was last applied.
    pub(crate) is_change: bool,
    /// The object's last write has failed.
    pub(crate) failed_before: bool,
    pub(crate) causes: Vec<Cause>,
    pub(crate) author: Author,
    /// The manifest may have changed while its addon was skipped.
    pub(crate) was_skipped: bool,
    /// Other nodes have its addon too.
    pub(crate) is_shared: bool,
    /// See [`Tracked::bundle`].
    pub(crate) bundle: Option<Digest>,
    pub(crate) sealed: bool,
    /// `manifest` comes from an override, and is in no revision.
    pub(crate) is_amended: bool,
    /// See the fields of these names in [`crate::plan::Overrides`].
    pub(crate) rewrites: Vec<(Path, Value)>,
    pub(crate) outside: Vec<Path>,
    pub(crate) after: Option<ObjectId>,
    /// Its CRD, if the same plan writes that first.
    pub(crate) definition: Option<ObjectId>,
    /// In a rollback, the revisions whose displaced edits come back.
    pub(crate) undone_revisions: Option<RangeInclusive<u32>>,
    pub(crate) block: Option<BlockReason>,
    /// Why it may not come back yet, if someone has deleted it.
    pub(crate) stays_deleted: Option<String>,
    pub(crate) intent: Intent,
    /// Set while `adopt` takes it over from a Helm release.
    pub(crate) from_helm: Option<FromHelm>,
}

/// What a person has asked for this object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Apply,
    /// Takes it over, and keeps every difference as an edit.
    Adopt,
    /// Drops its edits.
    Reset,
    /// Makes a Job anew.
    RunAgain,
}

impl Subject {
    /// Digest of the requested write. A failed write is retried early when this changes.
    pub(crate) fn request_digest(&self) -> Digest {
        let block = self.block.as_ref().map(|block| block.outcome().message);
        let rewrites: Vec<&Value> = self.rewrites.iter().map(|(_, value)| value).collect();
        let is_rerun = self.intent == Intent::RunAgain;
        Hash::of_json(&(
            &self.addon,
            self.manifest.hash,
            block,
            &self.stays_deleted,
            rewrites,
            is_rerun,
        ))
        .short()
    }

    /// Whether the other objects of its addon's change must wait if this one cannot be written.
    pub(crate) fn holds_back_its_change(&self) -> bool {
        self.is_change && !self.failed_before
    }

    /// The live object still has the values of an encrypted file that has just been removed.
    pub(crate) fn is_or_was_sealed(&self) -> bool {
        self.sealed || self.tracked.as_ref().is_some_and(|tracked| tracked.sealed)
    }

    /// What is remembered of the object if nothing is done.
    pub(crate) fn as_it_was(&self) -> Tracked {
        match &self.tracked {
            Some(tracked) => Tracked::clone(tracked),
            None => Tracked::intended(&self.addon, &self.manifest),
        }
    }

    /// What is remembered of the object once it is in sync with the manifest.
    pub(super) fn in_sync(&self) -> Tracked {
        Tracked {
            bundle: self.bundle,
            sealed: self.sealed,
            amended: self.is_amended.then(|| Box::new(self.desired())),
            ..Tracked::in_sync(&self.addon, &self.manifest)
        }
    }

    /// The declared object, without a namespace.
    pub(super) fn desired(&self) -> Value {
        serde_json::from_slice(self.manifest.json()).unwrap_or_default()
    }

    /// The uid that the object had when we last wrote it, unless we have deleted it since.
    pub(super) fn our_uid(&self) -> Option<&str> {
        self.tracked
            .as_ref()
            .filter(|tracked| !tracked.pruned)?
            .uid
            .as_deref()
    }

    pub(super) fn last_hash(&self) -> Option<Hash> {
        self.tracked.as_ref()?.hash
    }

    pub(super) fn is_enforced(&self) -> bool {
        self.manifest.directive("mode") == Some("enforce")
    }

    pub(super) fn is_changed_by_operator(&self) -> bool {
        let by_operator = match &self.author {
            Author::Operator => self.manifest.hash,
            Author::Both(intent) => intent.hash,
            Author::Default => return false,
        };
        !self.was_skipped && self.last_hash().is_some_and(|hash| hash != by_operator)
    }
}
