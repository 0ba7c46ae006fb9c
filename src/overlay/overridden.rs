//! Which fields a drop-in overrides, found by comparing its object before and after.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::drop_in::{DropIn, Patch};
use super::kinds::{ListMerge, list_merge};
use super::select::COREFILE;
use crate::model::OverriddenField;
use crate::object::{Hash, Path, Step};

pub(super) fn overridden_fields(
    drop_in: &DropIn,
    group: &str,
    before: &Value,
    after: &Value,
) -> Vec<OverriddenField> {
    if let Patch::Corefile(_) = drop_in.patch {
        return Vec::from_iter(overridden_directives(drop_in, before, after));
    }
    let mut comparison = Comparison {
        group,
        has_indexes: matches!(drop_in.patch, Patch::Operations(..)),
        fields: Vec::new(),
    };
    comparison.compare(&Path::default(), before, after);
    comparison.fields
}

/// A fragment overrides only the lines that it takes out. Changes to the others still arrive.
fn overridden_directives(
    drop_in: &DropIn,
    before: &Value,
    after: &Value,
) -> Option<OverriddenField> {
    let mut taken_out: Vec<&str> = before
        .pointer(COREFILE)?
        .as_str()?
        .lines()
        .map(str::trim)
        .collect();
    for line in after.pointer(COREFILE)?.as_str()?.lines() {
        if let Some(index) = taken_out.iter().position(|old| *old == line.trim()) {
            taken_out.remove(index);
        }
    }
    if taken_out.is_empty() {
        return None;
    }
    Some(OverriddenField {
        path: Path::of(&["data", "Corefile"]),
        under: Hash::of_json(&taken_out),
        own: drop_in.hash(),
    })
}

struct Comparison<'a> {
    group: &'a str,
    /// The drop-in is a JSON patch, which can change one item of any list.
    has_indexes: bool,
    fields: Vec<OverriddenField>,
}

/// The fields of a map, or the items of a list.
type Parts<'a> = BTreeMap<Step, &'a Value>;

impl Comparison<'_> {
    /// An absent value is `Null`.
    fn compare(&mut self, path: &Path, before: &Value, after: &Value) {
        if before == after {
            return;
        }
        let has_same_length = before.as_array().map(Vec::len) == after.as_array().map(Vec::len);
        let by_index = self.has_indexes && has_same_length;
        let (Some(old), Some(new)) = (
            self.parts(path, before, by_index),
            self.parts(path, after, by_index),
        ) else {
            return self.fields.push(OverriddenField {
                path: path.clone(),
                under: Hash::of_json(before),
                own: Hash::of_json(after),
            });
        };
        let item_key = path
            .steps()
            .last()
            .and_then(Step::item_key)
            .unwrap_or_default();
        let steps: BTreeSet<&Step> = old.keys().chain(new.keys()).collect();
        for step in steps {
            // The key of a list item is part of its path already.
            if item_key.get(step.name()).is_none() {
                let before = old.get(step).unwrap_or(&&Value::Null);
                let after = new.get(step).unwrap_or(&&Value::Null);
                self.compare(&path.join(step), before, after);
            }
        }
    }

    /// `None` for a value that a drop-in can only replace as a whole.
    fn parts<'v>(&self, path: &Path, value: &'v Value, by_index: bool) -> Option<Parts<'v>> {
        let items = match value {
            Value::Null => return Some(Parts::new()),
            Value::Object(fields) => {
                let parts = fields
                    .iter()
                    .map(|(name, value)| (Step::Field(name.clone()), value));
                return Some(parts.collect());
            }
            Value::Array(items) => items,
            _ => return None,
        };
        let above = path.steps().iter().rev().skip(1);
        let parent = above.map(Step::name).find(|name| !name.is_empty());
        match list_merge(self.group, parent.unwrap_or_default(), path.name()) {
            ListMerge::ByKey { key, second } => Some(
                items
                    .iter()
                    .map(|item| (item_step(item, key, second), item))
                    .collect(),
            ),
            _ if by_index => {
                let numbered = items.iter().enumerate();
                Some(
                    numbered
                        .map(|(index, item)| (Step::Member(index.to_string()), item))
                        .collect(),
                )
            }
            ListMerge::Replace | ListMerge::Union => None,
        }
    }
}

/// See [`ListMerge::ByKey`] for `key` and `second`.
fn item_step(item: &Value, key: &str, second: Option<(&str, &str)>) -> Step {
    let mut keys = Map::new();
    keys.insert(key.into(), item[key].clone());
    if let Some((field, default)) = second {
        keys.insert(field.into(), item[field].as_str().unwrap_or(default).into());
    }
    Step::Item(Value::from(keys).to_string())
}
