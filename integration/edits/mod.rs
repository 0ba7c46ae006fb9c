//! The two promises: no edit is lost, and nothing is deleted by accident.

mod adoption;
mod aliases;
mod custom_versions;
mod deletions;
mod empty_values;
mod false_edits;
mod health;
mod immutable;
mod incremental;
pub(crate) mod matrix;
mod modes;
mod moves;
mod obstacles;
mod pruning;
mod record;
mod repeated_keys;
mod restarts;
mod rules;
mod several_nodes;
mod unions;
mod webhook;

use serde_json::{Value, json};

use crate::support::Node;
use crate::support::fixtures::{config_map, crd, deployment, documents, with, yaml};

/// `cm/app` with one key, the object of most tests here.
fn app(colour: &str) -> Value {
    config_map("app", json!({"colour": colour}))
}

/// `deploy/app` with these fields, given as YAML, in its pod's spec.
fn with_pod(fields: &str) -> Value {
    let patch = json!({"spec": {"template": {"spec": yaml(fields)}}});
    with(deployment("app", "app:1"), patch)
}

/// `deploy/app` with these fields, given as YAML, in its container.
fn with_container(fields: &str) -> Value {
    let container = with(json!({"name": "app", "image": "app:1"}), yaml(fields));
    with_pod(&json!({"containers": [container]}).to_string())
}

/// The CRD of `Widget`. Each version has a name and the schema of its `spec`, and the last is stored.
fn widget_crd(versions: &[(&str, &str)]) -> Value {
    let stored = versions.last().unwrap().0;
    let mut entries = Vec::new();
    for (name, spec) in versions {
        let schema = json!({"type": "object", "properties": {"spec": yaml(spec)}});
        entries.push(json!({"name": name, "served": true, "storage": *name == stored, "schema": {"openAPIV3Schema": schema}}));
    }
    with(crd("Widget"), json!({"spec": {"versions": entries}}))
}

/// The colour in `cm/app`, which is null if the object or the key is absent.
fn colour(node: &Node) -> Value {
    node.field("cm/app", "/data/colour")
}

fn edit_colour(node: &Node, colour: &str) {
    node.patch("cm/app", json!({"data": {"colour": colour}}));
}

/// A node that has applied `app.yaml`.
fn node_with(objects: &[Value]) -> Node {
    let node = Node::new();
    node.declare("app.yaml", objects).apply();
    node
}

/// Bundles these objects as that release of the addon `app`.
fn ship<'a>(node: &'a Node, release: u32, objects: &[Value]) -> &'a Node {
    node.bundle("app", &format!("{release}.0.0"), documents(objects))
}

/// All that `history` has saved of an addon, as JSON text.
fn saved(node: &Node, addon: &str) -> String {
    let history = node.json(&format!("history {addon}"));
    history["revisions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|revision| revision["saved"].to_string())
        .collect()
}

/// The entry in `status` of an addon's object.
fn object_status(node: &Node, addon: &str, name: &str) -> Value {
    let addon = node.addon(addon);
    addon["objects"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|object| object["name"] == name)
        .cloned()
        .unwrap_or_default()
}

/// The sorted names of the orphaned objects.
fn orphans(node: &Node) -> Vec<String> {
    let status = node.status();
    let mut names: Vec<_> = status["orphaned"]
        .as_array()
        .unwrap()
        .iter()
        .map(|orphan| text(&orphan["name"]))
        .collect();
    names.sort();
    names
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}
