//! What keeps a declared object from being written in this pass.

use std::sync::Arc;

use crate::model::HeldChange;
use crate::object::ObjectId;
use crate::plan::outcome::Outcome;
use crate::report::ObjectState;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum BlockReason {
    /// The addon that its own depends on is not healthy.
    Dependency(Arc<str>),
    /// Helm is still rendering this addon, which changes with the same release.
    ChartOfRelease(Arc<str>),
    /// This node's claim could not be written to the record that it shares with other nodes.
    ClaimNotPublished,
    /// A directory may be a failed mount. A file that is new can still be applied.
    FailedMount { allows_first_creation: bool },
    /// Its Namespace or CRD is still being written.
    Definition,
    /// Something has undone its enforcement again and again.
    Fight,
    /// Its change waits for another object's, or has been refused in the dry run.
    ChangeHeld(Outcome),
    /// The pass only inspects.
    NotAppliedYet,
    /// The rule of a bundled addon keeps it as it is, or could not be checked.
    Override(Outcome),
    /// Something is wrong that the operator must mend. The message names the object or the addon.
    Fault(String),
}

impl BlockReason {
    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Dependency(addon) => {
                Outcome::pending(format!("it waits for {addon} to be healthy"))
            }
            Self::ChartOfRelease(addon) => Outcome::pending(format!(
                "it waits until Helm has rendered {addon}, which is in the same release"
            )),
            Self::ClaimNotPublished => Outcome::pending(
                "it waits until its Addon record is updated, which informs the other nodes",
            ),
            Self::FailedMount { .. } => {
                Outcome::pending("it is not changed, because the directory may be a failed mount")
            }
            Self::Definition => {
                Outcome::pending("it waits for its namespace or CRD, which is slow to be written")
            }
            Self::Fight => Outcome::pending(
                "another client keeps changing it, so manifestd waits longer before each \
                 correction; stop that client, or remove manifestd.io/mode: enforce",
            ),
            Self::NotAppliedYet => Outcome::pending("it is not applied yet"),
            Self::ChangeHeld(outcome) | Self::Override(outcome) => outcome.clone(),
            Self::Fault(message) => Outcome::new(ObjectState::Failed, message),
        }
    }

    pub(crate) fn allows_first_creation(&self) -> bool {
        *self
            == Self::FailedMount {
                allows_first_creation: true,
            }
    }
}

/// The outcome of one object of a change that is held back.
pub(crate) fn held_outcome(held: &HeldChange, id: &ObjectId) -> Outcome {
    let message = &held.message;
    match (held.object == *id, held.is_final) {
        (true, true) => Outcome::failed(format!(
            "{message}\nnothing of this change has been written, and the last revision stays in force"
        )),
        (true, false) => {
            let cause = message
                .split_once(&format!("{id}: "))
                .map_or(message.as_str(), |(_, cause)| cause);
            Outcome::pending(format!(
                "its dry run has not passed yet, so nothing of this change is written: {cause}"
            ))
        }
        (false, _) => waiting_for(&held.object),
    }
}

/// The outcome of an object whose change is held back by that of `other`.
pub(crate) fn waiting_for(other: &ObjectId) -> Outcome {
    Outcome::pending(format!("its change waits for {other}"))
}
