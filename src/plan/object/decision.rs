//! The planner's answers about one object, and what it may ask for.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::subject::Subject;
use crate::merge;
use crate::model::{SavedObject, Tracked};
use crate::object::{Hash, Rejection, Schema};
use crate::plan::outcome::Outcome;
use crate::report::{Change, Edit, EditSummary, ObjectState, Saved};

#[derive(Debug)]
pub(crate) enum Decision {
    Need(Need),
    Settle(Box<Settled>),
    Write(Box<Write>),
    Fail(Rejection),
}

#[derive(Debug)]
pub(crate) enum Need {
    Live,
    Schema,
    /// The manifest with this hash, from the history of this addon.
    Base {
        hash: Hash,
        addon: Arc<str>,
    },
    /// The answer to a dry run of this apply.
    Normal(Bytes),
    /// What has been saved of the object, under its addon and under the one that it returns from.
    Saved,
}

/// What has been fetched so far. `None` means that it has not been asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fetched {
    pub(crate) live: Option<Live>,
    pub(crate) schema: Option<Schema>,
    /// Each base that was asked for, with `None` if it is lost.
    pub(crate) bases: Vec<(Hash, Option<Arc<[u8]>>)>,
    pub(crate) normal: Option<Option<Bytes>>,
    pub(crate) saved: Option<Vec<SavedObject>>,
    pub(crate) saved_by_last_owner: Vec<SavedObject>,
    /// The field for which the server has refused an update.
    pub(crate) immutable: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Live {
    Absent,
    Present(Bytes),
}

#[derive(Debug)]
pub(crate) struct Settled {
    pub(crate) outcome: Outcome,
    pub(crate) tracked: Tracked,
    pub(crate) inspection: Inspection,
}

/// The live edits of one object.
#[derive(Debug, Default)]
pub(crate) struct Inspection {
    /// Secret values are hidden.
    pub(crate) edits: Vec<Edit>,
    /// Earlier edits that someone has set back to the declared value, with who did that.
    pub(crate) ended: Vec<EditSummary>,
    /// The object as declared, and with the edits that stay.
    pub(crate) captured: Option<Box<(Value, Value)>>,
    /// What a write that is blocked would change, in the clear.
    pub(crate) changes: Vec<merge::Change>,
}

#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) change: Change,
    /// The last owner, if that is all that changes.
    pub(crate) moved_from: Option<String>,
    /// To be made durable before anything is sent.
    pub(crate) saved: Option<Box<Saved>>,
    pub(crate) prelude: Prelude,
    /// The body of the apply.
    pub(crate) body: Bytes,
    /// What to remember once it has gone through, but for the uid and the fingerprint.
    pub(crate) tracked: Tracked,
    pub(crate) inspection: Inspection,
}

/// What is sent before the apply. `live` is the metadata of the object that the write is made for.
#[derive(Debug)]
pub(crate) enum Prelude {
    None,
    /// New `managedFields`, because an apply removes only what is ours alone.
    Claim {
        live: Value,
        managed_fields: Value,
    },
    /// The whole object as an update, for a change that an apply cannot make.
    Replace(Bytes),
    Delete {
        live: Value,
    },
}

impl Fetched {
    /// The manifest with that hash, or `None` if it is lost.
    pub(super) fn base(&self, hash: Hash, addon: &Arc<str>) -> Result<Option<Value>, Need> {
        match self.bases.iter().find(|(fetched, _)| *fetched == hash) {
            Some((_, json)) => Ok(json
                .as_ref()
                .and_then(|json| serde_json::from_slice(json).ok())),
            None => Err(Need::Base {
                hash,
                addon: Arc::clone(addon),
            }),
        }
    }
}

impl Decision {
    /// The object stays as it is, in a state other than applied.
    pub(super) fn leave(subject: &Subject, outcome: Outcome) -> Self {
        let mut tracked = subject.as_it_was();
        if matches!(outcome.state, ObjectState::Replaced | ObjectState::Deleted)
            && tracked.hash.is_none()
        {
            // The store was lost. From here on a change to the file can be told again.
            tracked = Tracked {
                uid: tracked.uid,
                ..subject.in_sync()
            };
        }
        // A block says nothing about whether the object's last write would still fail.
        if subject
            .block
            .as_ref()
            .is_none_or(|block| block.outcome() != outcome)
        {
            tracked.failure = None;
        }
        Self::settle(outcome, tracked)
    }

    pub(super) fn settle(outcome: Outcome, tracked: Tracked) -> Self {
        Self::Settle(Box::new(Settled {
            outcome,
            tracked,
            inspection: Inspection::default(),
        }))
    }
}

impl Write {
    /// Whether it changes one of the fields at these paths, or something inside one.
    pub(crate) fn changes_field(&self, paths: &[&str]) -> bool {
        self.change
            .fields
            .iter()
            .any(|field| paths.iter().any(|path| field.path.starts_with(path)))
    }
}
