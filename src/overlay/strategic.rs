//! Strategic merge: lays a partial object over a whole one.

use serde_json::{Map, Value};

use super::kinds::{ListMerge, list_merge};
use crate::object::ObjectId;
use crate::suggest::did_you_mean;

pub(super) const DIRECTIVE: &str = "$patch";

/// kubectl writes these directives into the patches that it computes. They are refused, because they
/// would otherwise become fields.
const UNSUPPORTED: [&str; 3] = [
    "$retainKeys",
    "$setElementOrder/",
    "$deleteFromPrimitiveList/",
];

type Fields = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Where in an object a merge stands.
struct Place<'a> {
    group: &'a str,
    /// The field that holds this value, or the list that it is an item of.
    field: &'a str,
    path: String,
}

/// Returns the patched object, or `None` if the patch deletes it.
pub(super) fn merge(
    object: &Value,
    patch: &Fields,
    id: &ObjectId,
) -> Result<Option<Value>, String> {
    let mut base = object.as_object().cloned().unwrap_or_default();
    if id.is_secret() {
        drop_other_spellings(&mut base, patch);
    }
    let place = Place {
        group: id.group(),
        field: "",
        path: String::new(),
    };
    let Some(mut merged) = merge_map(base, patch, &place)? else {
        return Ok(None);
    };
    // `$patch: replace` replaces content, not identity.
    for key in ["apiVersion", "kind"] {
        merged.insert(key.into(), object[key].clone());
    }
    if let Some(metadata) = merged
        .entry("metadata")
        .or_insert(Fields::new().into())
        .as_object_mut()
    {
        for key in ["name", "namespace"] {
            if let Some(value) = object["metadata"].get(key) {
                metadata.insert(key.into(), value.clone());
            }
        }
    }
    Ok(Some(merged.into()))
}

/// A Secret's key is one key, whether it stands under `data` or `stringData`.
fn drop_other_spellings(secret: &mut Fields, patch: &Fields) {
    for (patched, other) in [("data", "stringData"), ("stringData", "data")] {
        if let (Some(Value::Object(keys)), Some(Value::Object(entries))) =
            (patch.get(patched), secret.get_mut(other))
        {
            entries.retain(|key, _| !keys.contains_key(key));
        }
    }
}

fn merge_map(mut map: Fields, patch: &Fields, place: &Place) -> Result<Option<Fields>, String> {
    match directive(patch, place)? {
        Directive::Delete => return Ok(None),
        Directive::Replace => map.clear(),
        Directive::Merge => {}
    }
    for (key, change) in patch.iter().filter(|(key, _)| *key != DIRECTIVE) {
        let inner = Place {
            group: place.group,
            field: key,
            path: format!("{}.{key}", place.path),
        };
        if UNSUPPORTED.iter().any(|prefix| key.starts_with(prefix)) {
            return Err(format!(
                "{} is not supported; use `$patch: replace` on the map or list",
                inner.path
            ));
        }
        let merged = match (map.remove(key), change) {
            (_, Value::Null) => None,
            (Some(Value::Object(old)), Value::Object(change)) => {
                merge_map(old, change, &inner)?.map(Value::from)
            }
            (Some(Value::Array(_)), Value::Object(change)) if !change.contains_key(DIRECTIVE) => {
                return Err(format!(
                    "{} is a list; start each of its items with \"- \"",
                    inner.path
                ));
            }
            (_, Value::Object(change)) => {
                merge_map(Fields::new(), change, &inner)?.map(Value::from)
            }
            (old, Value::Array(changes)) => {
                let items = if let Some(Value::Array(items)) = old {
                    items
                } else {
                    Vec::new()
                };
                let how = list_merge(place.group, place.field, key);
                Some(merge_list(items, changes, how, &inner)?.into())
            }
            (_, scalar) => Some(scalar.clone()),
        };
        if let Some(value) = merged {
            map.insert(key.clone(), value);
        }
    }
    Ok(Some(map))
}

/// Items keep their places, and new ones go last: the order of `env` and `initContainers` has meaning.
fn merge_list(
    mut items: Vec<Value>,
    changes: &[Value],
    how: ListMerge,
    place: &Place,
) -> Result<Vec<Value>, String> {
    let is_marker = |item: &Value| {
        item.as_object().is_some_and(|item| item.len() == 1) && item[DIRECTIVE] == "replace"
    };
    let replace = how == ListMerge::Replace || changes.iter().any(is_marker);
    if replace {
        items.clear();
    }
    for change in changes.iter().filter(|change| !is_marker(change)) {
        match (how, change) {
            (ListMerge::ByKey { key, second }, _) if !replace => {
                merge_item(&mut items, change, key, second, place)?
            }
            (ListMerge::Union, _) if items.contains(change) => {}
            (_, Value::Object(fields)) => {
                let item = merge_map(Fields::new(), fields, place)?.ok_or_else(|| {
                    format!(
                        "{} is replaced as a whole, so list the items to keep, without `$patch`",
                        place.path
                    )
                })?;
                items.push(item.into());
            }
            _ => items.push(change.clone()),
        }
    }
    Ok(items)
}

fn merge_item(
    items: &mut Vec<Value>,
    change: &Value,
    key: &str,
    second: Option<(&str, &str)>,
    list: &Place,
) -> Result<(), String> {
    let needs_key = || {
        format!(
            "each item of {} needs its {key}, by which the list is merged",
            list.path
        )
    };
    let name = &change[key];
    let Some(fields) = change.as_object() else {
        return Err(needs_key());
    };
    if name.is_null() {
        return Err(needs_key());
    }
    let label = name
        .as_str()
        .map_or_else(|| name.to_string(), str::to_owned);
    let place = Place {
        path: format!("{}[{label}]", list.path),
        ..*list
    };
    let index = position(items, change, key, second);
    let old = index.and_then(|index| items.get(index)?.as_object().cloned());
    match (index, merge_map(old.unwrap_or_default(), fields, &place)?) {
        (Some(index), merged) => {
            items.splice(index..=index, merged.map(Value::from));
        }
        (None, Some(new))
            if matches!(list.field, "containers" | "initContainers")
                && !new.contains_key("image") =>
        {
            let hint = did_you_mean(&label, items.iter().filter_map(|item| item[key].as_str()));
            return Err(format!(
                "there is no container {label:?}{hint}; a new one needs an image"
            ));
        }
        (None, Some(new)) => items.push(new.into()),
        (None, None) => {}
    }
    Ok(())
}

/// The item that `change` is for. It may leave out the second key where the first is enough.
pub(super) fn position(
    items: &[Value],
    change: &Value,
    key: &str,
    second: Option<(&str, &str)>,
) -> Option<usize> {
    let mut candidates = items
        .iter()
        .enumerate()
        .filter(|(_, item)| item[key] == change[key]);
    let found = match second {
        Some((field, default)) if change.get(field).is_some() || candidates.clone().count() > 1 => {
            let wanted = change[field].as_str().unwrap_or(default);
            candidates.find(|(_, item)| item[field].as_str().unwrap_or(default) == wanted)
        }
        _ => candidates.next_back(),
    };
    found.map(|(index, _)| index)
}

fn directive(patch: &Fields, place: &Place) -> Result<Directive, String> {
    match patch.get(DIRECTIVE).map(Value::as_str) {
        None | Some(Some("merge")) => Ok(Directive::Merge),
        Some(Some("replace")) => Ok(Directive::Replace),
        Some(Some("delete")) => Ok(Directive::Delete),
        Some(_) => Err(format!(
            "{}.$patch must be delete, replace or merge",
            place.path
        )),
    }
}
