//! Reading a list that an object may lack.

use serde_json::Value;

/// The items of `list`. Anything but a list has none.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
