//! The desired object with its edits in it, for `capture` and for re-creating an object.

use serde_json::Value;

use super::{Edit, Place, assemble};
use crate::object::{Path, Schema, without_defaults};

pub(crate) fn with_edits(schema: &Schema, desired: &Value, live: &Value, edits: &[Edit]) -> Value {
    let (desired, live) = (Some(desired), Some(live));
    let root = Place {
        path: Path::default(),
        shape: schema.root(),
        desired,
        live,
        base: None,
        intent: None,
        normal: None,
    };
    edited(&root, edits).unwrap_or_default()
}

fn edited(place: &Place<'_>, edits: &[Edit]) -> Option<Value> {
    if let Some(edit) = edits
        .iter()
        .find(|edit| edit.path == place.path && !edit.is_order)
    {
        return edit
            .live
            .as_ref()
            .map(|live| without_defaults(place.shape, live));
    }
    if !edits.iter().any(|edit| edit.path.starts_with(&place.path)) {
        return place.desired.cloned();
    }
    let children = place.children();
    let mut parts: Vec<_> = children
        .iter()
        .filter_map(|child| Some((child, edited(child, edits)?)))
        .collect();
    if let Some(live) = place
        .live
        .filter(|live| live.is_array())
        .and_then(|live| place.shape.children(live))
    {
        parts.sort_by_key(|(child, _)| {
            live.iter()
                .position(|(step, _)| Some(step) == child.step())
                .unwrap_or(usize::MAX)
        });
    }
    let like = place.desired.or(place.live)?;
    (!parts.is_empty() || !place.shape.is_collection()).then(|| assemble(like, parts))
}
