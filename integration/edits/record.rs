//! The `Addon` record, and how it makes up for a lost store.

use serde_json::{Value, json};

use super::{app, assert_mentions, colour, edit_colour, node_with};
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment};

fn condition(node: &Node, addon: &str, kind: &str) -> Value {
    let record = node.record(addon).unwrap();
    record["status"]["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap()
        .clone()
}

#[test]
fn each_addon_has_a_record_that_counts_its_revisions() {
    let node = Node::with_bundle("v1");
    node.declare("Shop/My App.yaml", &[app("red")])
        .declare("shop/my-app.yaml", &[config_map("twin", json!({}))])
        .apply();
    assert_eq!(node.record("demo").unwrap()["metadata"]["name"], "demo");
    assert_eq!(
        node.list("addons").len(),
        3,
        "names with one slug do not collide"
    );

    let spec = || node.record("Shop/My App.yaml").unwrap()["spec"].clone();
    assert_eq!(spec()["revision"], 1);
    assert!(!spec()["nodes"]["node-a"].is_null());
    node.declare("Shop/My App.yaml", &[app("blue")]).apply();
    assert_eq!(spec()["revision"], 2);
    assert_mentions(&node.events("Applied").concat(), &["ConfigMap default/app"]);

    node.remove("Shop").apply();
    assert_eq!(node.record("Shop/My App.yaml"), None);
}

#[test]
fn the_conditions_follow_failures_and_health() {
    let node = node_with(&[deployment("app", "app:1")]);
    assert_eq!(condition(&node, "app.yaml", "Applied")["status"], "True");
    assert_eq!(condition(&node, "app.yaml", "Ready")["status"], "False");
    node.set_ready("deploy/app");
    node.apply();
    assert_eq!(condition(&node, "app.yaml", "Ready")["status"], "True");

    node.write("app.yaml", "kind: [").run("apply").exits(1);
    let applied = condition(&node, "app.yaml", "Applied");
    assert_eq!(applied["status"], "False");
    assert_mentions(&applied.to_string(), &["app.yaml:"]);
    assert_mentions(&node.events("Failed").concat(), &["app.yaml:"]);
}

#[test]
fn a_lost_store_is_rebuilt_without_a_write_to_any_object() {
    let node = node_with(&[app("red")]);
    node.declare("gone.yaml", &[config_map("gone", json!({}))])
        .apply();
    edit_colour(&node, "mine");

    let audit = node.audit();
    node.lose_store().apply();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(node.edits("app.yaml"), ["data.colour"]);

    node.lose_store().remove("gone.yaml").apply();
    assert!(!node.exists("cm/gone"));
    assert_eq!(colour(&node), "mine");
}

#[test]
fn with_the_store_lost_an_edit_wins_over_a_changed_file() {
    let both =
        |colour: &str, size: &str| config_map("app", json!({"colour": colour, "size": size}));
    let node = node_with(&[both("red", "1")]);
    edit_colour(&node, "mine");
    node.lose_store()
        .declare("app.yaml", &[both("blue", "2")])
        .apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "size": "2"})
    );
    assert_mentions(&node.warnings("app.yaml"), &["data.colour"]);
}

#[test]
fn deleting_a_record_or_its_crd_costs_no_object_and_no_edit() {
    let node = Node::with_bundle("v1").applied();
    node.kubectl("scale deploy/demo --replicas 4");
    let live = node.get("deploy/demo");
    assert_eq!(
        live["metadata"]["ownerReferences"],
        Value::Null,
        "garbage collection must have nothing to follow"
    );

    for target in ["addons.manifestd.io/demo", "crd/addons.manifestd.io"] {
        node.kubectl(&format!("delete {target}"));
        node.apply();
        assert_eq!(node.get("deploy/demo"), live);
        assert_eq!(node.addon("demo")["state"], "applied");
        assert!(node.record("demo").is_some());
    }

    node.kubectl("delete addons.manifestd.io/demo");
    node.lose_store().switch_bundle("v2").apply();
    assert_eq!(node.container("deploy/demo", "demo")["image"], "demo:2");
    assert_eq!(node.field("deploy/demo", "/spec/replicas"), 4);
}
