//! The result of a merge.

use serde_json::{Value, json};

use crate::object::{Path, Step};

#[derive(Debug, Default)]
pub(crate) struct Merged {
    /// The body of the apply, without our marks.
    pub(crate) send: Value,
    /// Paths in `send` whose value is someone's edit, though we will own it.
    pub(crate) carried: Vec<Path>,
    /// Paths to take from their owners first, because an apply removes only what is ours alone.
    pub(crate) claims: Vec<Path>,
    pub(crate) changes: Vec<Change>,
    /// The edits that stay.
    pub(crate) kept: Vec<Edit>,
    /// The edits that the apply overwrites or removes. They must be saved first.
    pub(crate) displaced: Vec<Edit>,
}

/// A field where someone has made the live object differ from the desired one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edit {
    pub(crate) path: Path,
    pub(crate) declared: Option<Value>,
    pub(crate) live: Option<Value>,
    /// The values are the names of a list's items, which someone put in another order.
    pub(crate) is_order: bool,
    /// Our side changed the field too, and the edit won.
    pub(crate) contested: bool,
}

/// A field that an apply changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub(crate) path: Path,
    pub(crate) from: Option<Value>,
    pub(crate) to: Option<Value>,
}

impl Change {
    /// `object` after this change. A change inside a list item that `object` lacks has no effect.
    pub(crate) fn made_to(&self, mut object: Value) -> Value {
        if let Some(target) = self.path.steps().iter().try_fold(&mut object, descend) {
            *target = self.to.clone().unwrap_or_default();
        }
        object
    }
}

/// The child of `value` at `step`. A missing field is created, and a missing list item is not.
fn descend<'a>(value: &'a mut Value, step: &Step) -> Option<&'a mut Value> {
    if let Step::Field(name) = step {
        if value.is_null() {
            *value = json!({});
        }
        return Some(value.as_object_mut()?.entry(name).or_insert(Value::Null));
    }
    let key = step.item_key()?;
    let key = key.as_object()?;
    let mut items = value.as_array_mut()?.iter_mut();
    items.find(|item| key.iter().all(|(name, part)| item[name] == *part))
}
