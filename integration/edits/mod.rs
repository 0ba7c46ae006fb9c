//! The two promises: no edit is lost, and nothing is deleted by accident.

mod adoption;
mod calm;
mod deletions;
mod false_edits;
mod health;
mod immutable;
pub(crate) mod matrix;
mod modes;
mod moves;
mod obstacles;
mod pruning;
mod record;
mod rules;
mod several_nodes;
mod webhook;

use serde_json::{Value, json};

use crate::support::Node;
use crate::support::fixtures::{config_map, documents};

/// `cm/app` with one key, the object of most tests here.
fn app(colour: &str) -> Value {
    config_map("app", json!({"colour": colour}))
}

/// Null if the object or the key is absent.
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
        .find(|it| it["name"] == name)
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
        .map(|it| text(&it["name"]))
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
