//! What became of one object, and when it is tried again.

use std::time::Duration;

use crate::object::{Digest, Hash, ObjectId};
use crate::report::ObjectState;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) state: ObjectState,
    /// The message of a failure names the object. Any other is shown after the object's name.
    pub(crate) message: String,
    /// The object has failed for a cause that may pass by itself.
    pub(crate) may_pass: bool,
}

/// When an object that is not in sync is tried again, if nothing about it changes before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Retry {
    #[default]
    OnResync,
    /// After a back-off, for ever. Objects that fail for the same cause share one back-off.
    Soon {
        cause: Digest,
        not_before: Option<Duration>,
    },
    /// When a CRD or a Namespace arrives.
    OnArrival { cause: Digest },
}

/// Why a request about one object did not go through.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: FailureKind,
    /// The server's own words. They may quote a Secret, so they are searched and never shown.
    pub(crate) words: String,
    pub(crate) outcome: Outcome,
    pub(crate) retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// The same request may well work in a moment.
    Passing,
    NoNamespace,
    KindNotServed,
    /// A permission, an account, a role, a class or a quota is lacking.
    Forbidden,
    /// A field cannot change in place.
    Immutable,
    /// Any other refusal.
    Invalid,
}

impl Outcome {
    pub(crate) fn new(state: ObjectState, message: impl Into<String>) -> Self {
        Self {
            state,
            message: message.into(),
            may_pass: false,
        }
    }

    pub(crate) fn pending(message: impl Into<String>) -> Self {
        Self::new(ObjectState::Pending, message)
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ObjectState::Failed, message)
    }

    /// Whether the object is still to be written.
    pub(crate) fn is_unapplied(&self) -> bool {
        matches!(self.state, ObjectState::Failed | ObjectState::Pending)
    }
}

impl Default for Outcome {
    fn default() -> Self {
        Self::new(ObjectState::Applied, "")
    }
}

impl Retry {
    /// For a cause that no other object shares.
    pub(crate) fn soon(id: &ObjectId) -> Self {
        Self::Soon {
            cause: Hash::of_json(id).short(),
            not_before: None,
        }
    }

    pub(crate) fn cause(self) -> Option<Digest> {
        match self {
            Self::OnResync => None,
            Self::Soon { cause, .. } | Self::OnArrival { cause } => Some(cause),
        }
    }
}

impl Failure {
    /// A wait that is no fault of the object's.
    pub(crate) fn waiting(message: impl Into<String>, retry: Retry) -> Self {
        Self {
            kind: FailureKind::Passing,
            words: String::new(),
            outcome: Outcome::pending(message),
            retry,
        }
    }

    /// Whether the server's words have `name` as a whole name, and not as a part of a longer one.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let is_in_name = |character: char| character.is_alphanumeric() || "-.".contains(character);
        self.words
            .split(|character| !is_in_name(character))
            .any(|word| word.trim_end_matches('.') == name)
    }

    /// Whether an admission webhook or policy had a part in it.
    pub(crate) fn is_from_admission(&self) -> bool {
        [
            "admission webhook",
            "failed calling webhook",
            "conversion webhook",
            "AdmissionPolicy",
        ]
        .iter()
        .any(|words| self.words.contains(words))
    }

    /// Another Service has the node port or the address.
    pub(crate) fn is_already_allocated(&self) -> bool {
        self.words.contains("already allocated")
    }

    pub(crate) fn exceeds_quota(&self) -> bool {
        self.words.contains("exceeded quota")
    }
}
