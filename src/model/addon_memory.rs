//! What a node remembers of one addon.

use std::collections::BTreeSet;
use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::overlay::Baselines;
use crate::object::{Digest, Hash, ObjectId};
use crate::release::ReleaseId;
use crate::report::{Cause, EditEvent, SourceKind, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AddonMemory {
    pub(crate) source: SourceKind,
    /// Oldest first.
    pub(crate) revisions: Vec<RevisionHead>,
    pub(crate) pin: Option<Pin>,
    /// The healthy revision that `rollback: auto` would go back to.
    pub(crate) fallback: Option<u32>,
    /// The addon has been skipped. The next pass hands this on to the objects that have changed.
    pub(crate) was_skipped: bool,
    /// Our copy, while it is superseded. Deleting the `Addon` record must not make that copy count.
    pub(crate) superseded: Option<Hash>,
    /// Counts up as addons are removed, so that the history of the oldest can be dropped.
    pub(crate) removed: Option<u64>,
    /// The last status, which is shown while the cluster is away.
    pub(crate) state: State,
    pub(crate) message: String,
    pub(crate) warnings: Vec<String>,
    /// The last cause of ill health that an Event has told of, until the addon is healthy again.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) trouble: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) held_change: Option<HeldChange>,
    /// The addons that it depended on last. Their objects are pruned after its own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) depends_on: BTreeSet<Arc<str>>,
    /// When live edits appeared and ended, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) edit_log: Vec<LoggedEdit>,
    /// For each field that a drop-in overrides: the value under it when the drop-in got its own.
    #[serde(skip_serializing_if = "Baselines::is_empty")]
    pub(crate) overridden: Baselines,
    pub(crate) former_hash: FormerHash,
}

/// Whether an addon still goes by the hash that version 0.1 gave it, which left out every null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum FormerHash {
    /// No later version has seen the addon's input yet.
    #[default]
    Unchecked,
    /// It does, for as long as its input has this hash.
    KeptFor(Hash),
    Unused,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RevisionHead {
    pub(crate) revision: u32,
    pub(crate) time: String,
    pub(crate) version: String,
    pub(crate) causes: Vec<Cause>,
    pub(crate) description: String,
    pub(crate) hash: Hash,
    /// The revision has not been applied whole yet, so a rollback passes over it.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) unapplied: bool,
    /// Digest of what is stored, if that is encrypted. A new key changes this and not `hash`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ciphertext: Option<Digest>,
    /// The release that was in force, if the addon's file came from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<ReleaseId>,
}

/// A rollback to `revision`, which holds for as long as the addon's input renders to `input`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) revision: u32,
    /// The version of that revision.
    pub(crate) version: String,
    pub(crate) input: Hash,
}

/// A change of which nothing is written, because one of its objects did not pass the dry run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HeldChange {
    /// Hash of all that the addon declares with the change.
    pub(crate) hash: Hash,
    pub(crate) object: ObjectId,
    /// The fingerprint that the object had. `None` if it did not exist.
    pub(crate) fingerprint: Option<Digest>,
    pub(crate) message: String,
    /// The server refused the object. Otherwise the fault may pass.
    pub(crate) is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LoggedEdit {
    /// The revision that was the newest at the time.
    pub(crate) revision: u32,
    pub(crate) event: EditEvent,
}

impl AddonMemory {
    /// Whether the input that this node has seen last goes by `former`, its hash in version 0.1.
    pub(crate) fn knows_input(&self, former: Hash) -> bool {
        matches!(self.former_hash, FormerHash::KeptFor(_))
            || self.superseded == Some(former)
            || self
                .revisions
                .last()
                .is_some_and(|head| head.hash == former)
            || self.pin.as_ref().is_some_and(|pin| pin.input == former)
    }

    /// A rollback to `revision`, unless that is not kept or equals `input`.
    pub(crate) fn pin_at(&self, revision: u32, input: Hash) -> Option<Pin> {
        let head = self
            .revisions
            .iter()
            .find(|head| head.revision == revision && head.hash != input)?;
        Some(Pin {
            revision,
            version: head.version.clone(),
            input,
        })
    }
}
