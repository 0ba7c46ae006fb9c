//! The reverse of a drop-in: from an object and its edited self, the smallest drop-in that makes the edit.

use json_patch::jsonptr::PointerBuf;
use serde_json::{Map, Value, json};

use super::apply::apply;
use super::drop_in::DropIn;
use super::kinds::{ListMerge, list_merge};
use super::select::{COREFILE, has_corefile};
use super::strategic::{DIRECTIVE, position};
use super::target::Target;
use crate::corefile;
use crate::object::{ObjectId, Origin, Provenance, is_transient_annotation};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Capture {
    /// The documents of the YAML drop-in.
    pub(crate) documents: Vec<Value>,
    /// The content of the `.corefile` drop-in.
    pub(crate) fragment: Option<String>,
}

/// `edits` pairs each object as declared with the same as edited; `addon` is all objects of their addon.
pub(crate) fn capture(edits: &[(Value, Value)], addon: &[Value]) -> Capture {
    let one_corefile = addon.iter().filter(|object| has_corefile(object)).count() == 1;
    let mut capture = Capture::default();
    for (declared, edited) in edits {
        let edited = &without_transient_edits(declared, edited);
        let mut declared = declared.clone();
        if one_corefile && has_corefile(&declared) {
            capture.fragment = take_corefile_edit(&mut declared, edited);
        }
        if declared != *edited {
            let partial = partial_object(&declared, edited)
                .filter(|partial| gives(&declared, partial, edited));
            capture
                .documents
                .push(partial.unwrap_or_else(|| operations(&declared, edited)));
        }
    }
    capture
}

/// `edited` without its edits of transient annotations, such as that of `kubectl rollout restart`.
/// They stay live edits, so no apply undoes them.
fn without_transient_edits(declared: &Value, edited: &Value) -> Value {
    let Value::Object(fields) = edited else {
        return edited.clone();
    };
    let mut lasting = Map::new();
    for (name, value) in fields {
        let kept = match value {
            Value::Object(annotations) if name == "annotations" => {
                lasting_annotations(&declared[name], annotations)
            }
            _ => without_transient_edits(&declared[name], value),
        };
        let held_nothing_else = kept == json!({}) && kept != *value && declared.get(name).is_none();
        if !held_nothing_else {
            lasting.insert(name.clone(), kept);
        }
    }
    lasting.into()
}

/// The transient annotations as they are declared, and all others as they are edited.
fn lasting_annotations(declared: &Value, edited: &Map<String, Value>) -> Value {
    let declared = declared.as_object().into_iter().flatten();
    let transient = declared.filter(|(key, _)| is_transient_annotation(key));
    let others = edited
        .iter()
        .filter(|(key, _)| !is_transient_annotation(key));
    transient
        .chain(others)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Moves `declared` on to the edited Corefile, if a fragment can do that.
fn take_corefile_edit(declared: &mut Value, edited: &Value) -> Option<String> {
    let from = declared.pointer_mut(COREFILE)?;
    let to = edited.pointer(COREFILE)?;
    if from == to {
        return None;
    }
    let fragment = corefile::fragment_between(from.as_str()?, to.as_str()?)?;
    *from = to.clone();
    Some(fragment)
}

/// Whether `document`, as a drop-in, turns `declared` into `edited`.
fn gives(declared: &Value, document: &Value, edited: &Value) -> bool {
    let mut objects = vec![Target {
        value: declared.clone(),
        origin: Origin::default(),
        provenance: Provenance::default(),
    }];
    DropIn::from_document(document.clone(), Origin::default())
        .is_ok_and(|drop_in| apply(&mut objects, &[drop_in]).is_ok())
        && objects.pop().is_some_and(|object| {
            without_empty_maps(object.value) == without_empty_maps(edited.clone())
        })
}

/// An empty map of labels or annotations is the same as none.
fn without_empty_maps(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, entries| !entries.as_object().is_some_and(Map::is_empty));
    }
    object
}

fn partial_object(declared: &Value, edited: &Value) -> Option<Value> {
    let id = ObjectId::of(declared)?;
    // If the last label was removed, the drop-in removes that label and not the whole map, so that
    // a label that the addon gains later still arrives.
    let mut edited = edited.clone();
    for section in ["labels", "annotations"]
        .into_iter()
        .filter(|section| declared["metadata"][section].is_object())
    {
        edited
            .get_mut("metadata")?
            .as_object_mut()?
            .entry(section)
            .or_insert(json!({}));
    }
    let mut partial = map_between(declared.as_object()?, edited.as_object()?, id.group(), "");
    partial.extend(["apiVersion", "kind"].map(|key| (key.to_owned(), declared[key].clone())));
    partial
        .entry("metadata")
        .or_insert(json!({}))
        .as_object_mut()?
        .extend(name_of(declared));
    Some(partial.into())
}

fn name_of(object: &Value) -> impl Iterator<Item = (String, Value)> {
    ["name", "namespace"]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), object["metadata"].get(key)?.clone())))
}

fn map_between(
    from: &Map<String, Value>,
    to: &Map<String, Value>,
    group: &str,
    field: &str,
) -> Map<String, Value> {
    let gone = from.keys().filter(|key| !to.contains_key(*key));
    let mut patch: Map<_, _> = gone.map(|key| (key.clone(), Value::Null)).collect();
    for (key, new) in to.iter().filter(|(key, new)| from.get(*key) != Some(new)) {
        let change = match (from.get(key), new) {
            (Some(Value::Object(old)), Value::Object(new)) => {
                map_between(old, new, group, key).into()
            }
            (Some(Value::Array(old)), Value::Array(new)) => {
                list_between(old, new, group, field, key).into()
            }
            _ => new.clone(),
        };
        patch.insert(key.clone(), change);
    }
    patch
}

fn list_between(from: &[Value], to: &[Value], group: &str, parent: &str, list: &str) -> Vec<Value> {
    let changes = match list_merge(group, parent, list) {
        ListMerge::Replace => Some(to.to_vec()),
        ListMerge::Union => to.strip_prefix(from).map(<[_]>::to_vec),
        ListMerge::ByKey { key, second } => {
            items_between(from, to, key, second, |a, b| map_between(a, b, group, list))
        }
    };
    changes.unwrap_or_else(|| {
        [json!({DIRECTIVE: "replace"})]
            .into_iter()
            .chain(to.iter().cloned())
            .collect()
    })
}

/// The patch of a keyed list. `None` if items changed places, which a merge by key cannot express.
fn items_between(
    from: &[Value],
    to: &[Value],
    key: &str,
    second: Option<(&str, &str)>,
    between: impl Fn(&Map<String, Value>, &Map<String, Value>) -> Map<String, Value>,
) -> Option<Vec<Value>> {
    let keys_of = |item: &Value| -> Map<String, Value> {
        let keys = [Some(key), second.map(|(field, _)| field)]
            .into_iter()
            .flatten();
        keys.filter_map(|key| Some((key.to_owned(), item.get(key)?.clone())))
            .collect()
    };
    // For each item of `to`, its index in `from`, or `None` if it is new.
    let sources: Vec<_> = to
        .iter()
        .map(|item| position(from, item, key, second))
        .collect();
    // A merge keeps the old items in their order, and puts the new ones last.
    let keeps_order = sources.is_sorted_by(|earlier, later| match (earlier, later) {
        (Some(earlier), Some(later)) => earlier < later,
        (None, Some(_)) => false,
        (_, None) => true,
    });
    if !keeps_order {
        return None;
    }
    let mut changes = Vec::new();
    for (index, old) in from.iter().enumerate() {
        if !sources.contains(&Some(index)) {
            let mut deletion = keys_of(old);
            deletion.insert(DIRECTIVE.to_owned(), "delete".into());
            changes.push(deletion.into());
        }
    }
    for (new, source) in to.iter().zip(sources) {
        match source.and_then(|index| from.get(index)) {
            Some(old) if old == new => {}
            Some(old) => {
                let mut change = keys_of(old);
                change.extend(between(old.as_object()?, new.as_object()?));
                changes.push(change.into());
            }
            None => changes.push(new.clone()),
        }
    }
    Some(changes)
}

/// A JSON patch can express any edit, even that of a key that is itself named `$patch`.
fn operations(declared: &Value, edited: &Value) -> Value {
    let mut target: Map<_, _> = name_of(declared).collect();
    target.extend(["apiVersion", "kind"].map(|key| (key.to_owned(), declared[key].clone())));
    json!({"target": target, "patch": operations_between(declared, edited, &PointerBuf::new())})
}

fn operations_between(from: &Value, to: &Value, path: &PointerBuf) -> Vec<Value> {
    let (Value::Object(from), Value::Object(to)) = (from, to) else {
        return if from == to {
            Vec::new()
        } else {
            vec![json!({"op": "replace", "path": path, "value": to})]
        };
    };
    let below = |key: &String| path.with_trailing_token(key.as_str());
    let gone = from
        .keys()
        .filter(|key| !to.contains_key(*key))
        .map(|key| json!({"op": "remove", "path": below(key)}));
    let set = to.iter().flat_map(|(key, new)| match from.get(key) {
        Some(old) => operations_between(old, new, &below(key)),
        None => vec![json!({"op": "add", "path": below(key), "value": new})],
    });
    gone.chain(set).collect()
}
