//! A field that an apply changes.

use serde_json::{Value, json};

use crate::object::{Path, Step};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub(crate) path: Path,
    pub(crate) from: Option<Value>,
    pub(crate) to: Option<Value>,
}

impl Change {
    /// `object` with this self. One inside a list item that is not there is left out.
    pub(crate) fn made_to(&self, mut object: Value) -> Value {
        let target = self
            .path
            .steps()
            .iter()
            .try_fold(&mut object, |value, step| match step {
                Step::Field(_) => {
                    if value.is_null() {
                        *value = json!({});
                    }
                    Some(
                        value
                            .as_object_mut()?
                            .entry(step.name())
                            .or_insert(Value::Null),
                    )
                }
                Step::Item(_) | Step::Member(_) => {
                    let key = step.item_key()?;
                    let fits = |item: &&mut Value| {
                        key.as_object()
                            .into_iter()
                            .flatten()
                            .all(|(name, part)| item[name] == *part)
                    };
                    value.as_array_mut()?.iter_mut().find(fits)
                }
            });
        if let Some(target) = target {
            *target = self.to.clone().unwrap_or_default();
        }
        object
    }
}
