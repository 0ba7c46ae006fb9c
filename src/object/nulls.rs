//! Where a null is data, and where it only means that a field is not set.
//!
//! In a map of strings, such as a ConfigMap's `data`, the server stores a null as `""`. In a custom
//! resource it stores the null itself, wherever the schema is free-form or says `nullable`.

use serde_json::{Map, Value};

use super::id::ObjectId;
use super::kinds::is_built_in;
use super::schema::Shape;

/// The fields that are maps of strings in every built-in kind that has them.
const STRING_MAPS: [&str; 5] = [
    "annotations",
    "labels",
    "matchLabels",
    "nodeSelector",
    "volumeAttributes",
];

/// Settles each null that needs no schema. Those in the body of a custom resource stay.
pub(super) fn settle(object: &mut Map<String, Value>, id: &ObjectId) {
    for (name, value) in &mut *object {
        match (id.group_kind(), name.as_str()) {
            ("/ConfigMap" | "/Secret", "data" | "binaryData")
            | ("storage.k8s.io/StorageClass", "parameters") => blank_entries(value),
            ("/Service", "spec") => {
                if let Some(selector) = value.get_mut("selector") {
                    blank_entries(selector);
                }
            }
            _ => {}
        }
        if name != "metadata" && !is_built_in(id.group()) {
            continue;
        }
        // In a CRD's schema, `labels` and the like are the names of properties.
        if name == "metadata" || !id.is_definition() {
            blank_string_maps(value);
        }
        drop_all(value);
    }
    if is_built_in(id.group()) {
        object.retain(|_, value| !value.is_null());
    }
}

/// Drops each field whose value is a null that the server would not store.
pub(crate) fn drop_unstored_nulls(shape: Shape<'_>, value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|name, child| {
            let shape = shape.field(name);
            drop_unstored_nulls(shape, child);
            !child.is_null() || shape.stores_null()
        }),
        Value::Array(items) => {
            for item in items {
                drop_unstored_nulls(shape.item(), item);
            }
        }
        _ => {}
    }
}

/// Whether any field at or below `value` is null.
pub(super) fn has_any(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(|child| child.is_null() || has_any(child)),
        Value::Array(items) => items.iter().any(has_any),
        _ => false,
    }
}

pub(super) fn drop_all(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, child| !child.is_null());
            map.values_mut().for_each(drop_all);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_all),
        _ => {}
    }
}

fn blank_string_maps(value: &mut Value) {
    match value {
        Value::Object(map) => {
            for (name, child) in map {
                if STRING_MAPS.contains(&name.as_str()) {
                    blank_entries(child);
                }
                blank_string_maps(child);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(blank_string_maps),
        _ => {}
    }
}

fn blank_entries(map: &mut Value) {
    for (key, value) in map.as_object_mut().into_iter().flatten() {
        // One of our own annotations without a value is not set.
        if value.is_null() && !key.starts_with("manifestd.io/") {
            *value = "".into();
        }
    }
}
