//! Comparing the real cluster, `history` and `status` with what the model expects of a pass.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::objects::{FINALIZER, Id, all_objects};
use super::promises::{Effects, Saved, Write, after_pass};
use super::state::{Addon, Model};
use crate::support::Node;

pub(super) type Uids = BTreeMap<Id, Value>;

/// A pass that has gone as the model says.
pub(super) struct Agreement {
    pub(super) model: Model,
    pub(super) effects: Effects,
    pub(super) uids: Uids,
}

/// Compares the cluster with what a pass makes of `model`, in which the objects had `old_uids`.
/// The error describes the first object that differs.
pub(super) fn compare(node: &Node, model: &Model, old_uids: &Uids) -> Result<Agreement, String> {
    let mut objects = BTreeMap::new();
    let mut terminating = BTreeSet::new();
    let mut seen = BTreeMap::new();
    let mut uids = Uids::new();
    for id in all_objects() {
        let Some(object) = node.try_get(&id.reference()) else {
            continue;
        };
        if object["metadata"]["deletionTimestamp"].is_string() {
            terminating.insert(id);
        } else {
            seen.insert(id, id.read(&object));
            uids.insert(id, object["metadata"]["uid"].clone());
        }
        objects.insert(id, object);
    }

    let (next, effects) = after_pass(model, &seen);
    for id in all_objects() {
        let is_created = matches!(
            effects.writes.get(&id),
            Some(Write::Create | Write::Recreate)
        );
        let has_new_uid = uids.contains_key(&id) && uids.get(&id) != old_uids.get(&id);
        let expected = (next.live(id), is_created, next.is_terminating(id));
        let found = (seen.get(&id), has_new_uid, terminating.contains(&id));
        if found != expected {
            return Err(format!(
                "{id:?} (fields, new uid, terminating)\nexpected {expected:?}\n   found {found:?}\n\
                 declared {:?}\n  before {:?}\nrollbacks {:?}\n{}",
                model.declared.get(&id),
                model.applied.get(&id),
                model.rollbacks,
                objects.get(&id).unwrap_or(&Value::Null)
            ));
        }
    }
    Ok(Agreement {
        model: next,
        effects,
        uids,
    })
}

/// Fails unless each value is in the history of one of the nodes.
pub(super) fn assert_saved(nodes: &[&Node], values: &[Saved]) {
    let mut histories = BTreeMap::new();
    for value in values {
        let copies = histories
            .entry(value.addon)
            .or_insert_with(|| saved_copies(nodes, value.addon));
        assert!(
            copies.iter().any(|copy| holds(copy, value)),
            "{value:?} is not in the history: {}",
            Value::from(copies.clone())
        );
    }
}

fn saved_copies(nodes: &[&Node], addon: Addon) -> Vec<Value> {
    let mut copies = Vec::new();
    for node in nodes {
        let history = node.run(&format!("history {addon} -o json")).ok().json();
        for revision in items(&history["revisions"]) {
            copies.extend_from_slice(items(&revision["saved"]));
        }
    }
    copies
}

fn holds(copy: &Value, value: &Saved) -> bool {
    if copy["name"] != value.id.name() {
        return false;
    }
    let shows = |live: &Value| match value.field.value(value.number) {
        Value::String(text) => live.to_string().contains(&text),
        count => *live == count,
    };
    items(&copy["values"])
        .iter()
        .any(|edit| shows(&edit["live"]))
        || value.id.read(&copy["body"]).get(&value.field) == Some(&value.number)
}

/// Fails unless the output of `status` calls the object terminating and names its finalizer.
pub(super) fn assert_terminating(status: &Value, name: &str) {
    let mut objects = items(&status["addons"])
        .iter()
        .flat_map(|addon| items(&addon["objects"]));
    let is_shown = objects.any(|object| {
        object["name"] == name
            && object["state"] == "terminating"
            && object.to_string().contains(FINALIZER)
    });
    assert!(is_shown, "{name} is not shown as terminating: {status}");
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
