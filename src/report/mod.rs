//! What commands answer: the one set of types that the socket, `-o json` and the text all use.
//! Secret values are hidden before they get here.

mod health;
mod history;
mod plan;
mod status;

pub(crate) use health::*;
pub(crate) use history::*;
pub(crate) use plan::*;
pub(crate) use status::*;

use serde::{Deserialize, Serialize};

use crate::object::ObjectId;

/// Stands in for a value that must not be shown.
pub(crate) const HIDDEN: &str = "(hidden)";

/// An object's identity as JSON fields. A cluster-scoped one has the namespace `""`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ObjectName {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl From<&ObjectId> for ObjectName {
    fn from(id: &ObjectId) -> Self {
        Self {
            kind: id.kind().into(),
            namespace: id.namespace().into(),
            name: id.name().into(),
        }
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        ObjectId::new("", &self.kind, &self.namespace, &self.name).fmt(f)
    }
}
