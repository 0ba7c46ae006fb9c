//! RFC 6902 operations, with errors that name the path and never a value.

use json_patch::jsonptr::Pointer;
use json_patch::{PatchErrorKind, PatchOperation};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::suggest::did_you_mean;
use crate::yaml;

const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

/// `copy` can double an object with each operation.
const MAX_BYTES: usize = 8 << 20;

pub(super) fn read(patch: Option<&Value>) -> Result<Vec<PatchOperation>, String> {
    let items = match patch {
        Some(Value::Array(items)) => items,
        Some(Value::String(_)) => {
            return Err("patch is text, but must be a list; remove the | after `patch:`".into());
        }
        _ => {
            return Err(
                "patch must be a list of operations, such as {op: remove, path: /spec/replicas}"
                    .into(),
            );
        }
    };
    let mut operations = Vec::new();
    for (item, number) in items.iter().zip(1..) {
        match PatchOperation::deserialize(item) {
            Ok(operation) => operations.push(operation),
            Err(_) => return Err(format!("operation {number} {}", fault(item))),
        }
    }
    Ok(operations)
}

fn fault(item: &Value) -> String {
    let is_pointer = |key: &str| {
        item[key]
            .as_str()
            .is_some_and(|path| Pointer::parse(path).is_ok())
    };
    match item["op"].as_str().unwrap_or_default() {
        op if !OPERATIONS.contains(&op) => {
            format!(
                "needs an op, one of {}{}",
                OPERATIONS.join(", "),
                did_you_mean(op, OPERATIONS)
            )
        }
        _ if !is_pointer("path") => {
            "needs a path such as /spec/replicas, with ~1 for a / inside a key".into()
        }
        "move" | "copy" => "needs a from, such as /spec/replicas".into(),
        _ => "needs a value".into(),
    }
}

pub(super) fn apply(object: &Value, operations: &[PatchOperation]) -> Result<Value, String> {
    let mut object = object.clone();
    for (operation, number) in operations.iter().zip(1..) {
        if depth_after(&object, operation) > yaml::DEPTH {
            return Err(format!("operation {number}: {}", yaml::too_deep()));
        }
        json_patch::patch(&mut object, std::slice::from_ref(operation)).map_err(|error| {
            let cause = match (error.kind, operation) {
                (PatchErrorKind::TestFailed, _) => format!("the test of {} fails", error.path),
                (PatchErrorKind::InvalidFromPointer, PatchOperation::Move(op)) => {
                    missing(&object, &op.from)
                }
                (PatchErrorKind::InvalidFromPointer, PatchOperation::Copy(op)) => {
                    missing(&object, &op.from)
                }
                (PatchErrorKind::InvalidPointer, _) => missing(&object, &error.path),
                (kind, _) => format!("{}: {kind}", error.path),
            };
            format!("operation {number}: {cause}")
        })?;
        if matches!(operation, PatchOperation::Copy(_)) && object.to_string().len() > MAX_BYTES {
            return Err(format!(
                "operation {number}: the object grows past {} MiB",
                MAX_BYTES >> 20
            ));
        }
    }
    Ok(object)
}

/// How deep the value that `operation` puts in place will reach.
fn depth_after(object: &Value, operation: &PatchOperation) -> usize {
    fn depth(value: &Value) -> usize {
        let children = value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_object().into_iter().flat_map(Map::values));
        children.map(|child| 1 + depth(child)).max().unwrap_or(0)
    }
    let value = match operation {
        PatchOperation::Add(op) => Some(&op.value),
        PatchOperation::Replace(op) => Some(&op.value),
        PatchOperation::Copy(op) => object.pointer(op.from.as_str()),
        PatchOperation::Move(op) => object.pointer(op.from.as_str()),
        PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
    };
    value.map_or(0, |value| operation.path().count() + depth(value))
}

/// Names the first step of `path` that leads nowhere.
fn missing(object: &Value, path: &Pointer) -> String {
    let mut value = object;
    let mut walked = String::new();
    for token in path.tokens() {
        let step = format!("/{}", token.encoded());
        walked.push_str(&step);
        let Some(child) = value.pointer(&step) else {
            let hint = match value {
                Value::Object(map) => {
                    did_you_mean(&token.decoded(), map.keys().map(String::as_str))
                }
                Value::Array(items) => format!(" (the list has {}, counted from 0)", items.len()),
                _ => String::new(),
            };
            return format!("there is no {walked}{hint}");
        };
        value = child;
    }
    format!("{path} cannot be changed")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn copies_cannot_nest_an_object_without_end() {
        let doubling = (0..17).map(
            |round| json!({"op": "copy", "from": "/x", "path": "/x".repeat((1 << round) + 1)}),
        );
        let operations = read(Some(&doubling.collect())).unwrap();
        assert!(
            apply(&json!({"x": {}}), &operations)
                .unwrap_err()
                .contains("limit of 100 levels")
        );
    }
}
