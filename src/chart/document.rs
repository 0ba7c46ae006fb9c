//! One object that Helm has rendered.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::object::ObjectId;

/// The object is held as text, since the CRDs of a large chart take ten times as much as a tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Document {
    /// `None` for a hook with `generateName`, and for an object that is not well formed.
    pub(crate) id: Option<ObjectId>,
    /// A hook may share its name with an ordinary object.
    pub(crate) is_hook: bool,
    json: Box<RawValue>,
}

impl Document {
    pub(crate) fn new(object: &Value) -> Self {
        Self {
            id: ObjectId::of(object).map(|id| id.scoped_offline()),
            is_hook: object["metadata"]["annotations"]["helm.sh/hook"].is_string(),
            json: to_raw_value(object).unwrap_or_default(),
        }
    }

    pub(crate) fn value(&self) -> Value {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    /// The document in `others` that stands for the same object.
    pub(crate) fn twin_in<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        let is_twin = |other: &&Self| other.id == self.id && other.is_hook == self.is_hook;
        self.id.as_ref().and(others.iter().find(is_twin))
    }

    /// Whether it is a Secret or a ConfigMap.
    pub(crate) fn holds_data(&self) -> bool {
        let kind = self.id.as_ref().map(ObjectId::group_kind);
        matches!(kind, Some("/Secret" | "/ConfigMap"))
    }
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.json.get() == other.json.get()
    }
}
