//! The desired object with its edits in it, for `capture` and for re-creating an object.

use serde_json::Value;

use super::change::Edit;
use super::place::{Place, assemble};
use crate::object::Schema;

pub(crate) fn with_edits(schema: &Schema, desired: &Value, live: &Value, edits: &[Edit]) -> Value {
    edited(&Place::root(schema, desired, live), edits).unwrap_or_default()
}

fn edited(place: &Place<'_>, edits: &[Edit]) -> Option<Value> {
    let is_here = |edit: &&Edit| edit.path == place.path && !edit.is_order;
    if let Some(edit) = edits.iter().find(is_here) {
        return Some(place.shape.without_defaults(edited_value(place, edit)?));
    }
    if !edits.iter().any(|edit| edit.path.starts_with(&place.path)) {
        return place.desired.cloned();
    }

    let children = place.children();
    let mut parts: Vec<_> = children
        .iter()
        .filter_map(|child| Some((child, edited(child, edits)?)))
        .collect();
    if place.live.is_some_and(Value::is_array) {
        let live = place.steps_in(place.live);
        parts.sort_by_key(|(child, _)| {
            let position = live.iter().rposition(|step| Some(step) == child.step());
            position.unwrap_or(usize::MAX)
        });
    }
    if parts.is_empty() && place.shape.is_collection() {
        return None;
    }
    Some(assemble(place.desired.or(place.live)?, parts))
}

/// An apply can hold only one item of each key. In `env` that is the last, which counts.
fn edited_value<'a>(place: &Place<'a>, edit: &'a Edit) -> Option<&'a Value> {
    if !place.is_repeated() {
        edit.live.as_ref()
    } else if place.is_item_of("env") {
        place.live
    } else {
        place.desired.or(place.live)
    }
}
