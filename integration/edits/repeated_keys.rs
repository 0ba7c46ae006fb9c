//! A list that has one key twice, in the cluster or in a file.

use serde_json::{Value, json};

use super::{assert_mentions, node_with, saved, with_container};
use crate::support::Node;
use crate::support::fixtures::yaml;

fn append(node: &Node, list: &str, item: &str) {
    let path = format!("/spec/template/spec/containers/0/{list}/-");
    node.patch(
        "deploy/app",
        json!([{"op": "add", "path": path, "value": yaml(item)}]),
    );
}

fn container(node: &Node) -> Value {
    node.container("deploy/app", "app")
}

#[test]
fn live_items_that_share_a_key_stay_until_the_file_changes_that_item() {
    let release = |image: &str, value: &str| {
        with_container(&format!(
            "{{image: '{image}', env: [{{name: A, value: {value}}}, {{name: B, value: b}}],
              ports: [{{name: {value}, containerPort: 80}}]}}"
        ))
    };
    let node = node_with(&[release("app:1", "one")]);
    append(&node, "env", "{name: A, value: mine}");
    append(&node, "ports", "{name: second, containerPort: 80}");
    let edited = container(&node);

    node.declare("app.yaml", &[release("app:2", "one")]).apply();
    node.lose_store()
        .declare("app.yaml", &[release("app:3", "one")])
        .apply();
    assert_eq!(container(&node)["image"], "app:3");
    assert_eq!(container(&node)["env"], edited["env"]);
    assert_eq!(container(&node)["ports"], edited["ports"]);
    assert_eq!(node.edits("app.yaml").len(), 2);
    node.assert_settled();

    node.declare("app.yaml", &[release("app:3", "two")]).apply();
    assert_eq!(
        container(&node)["env"],
        yaml("[{name: A, value: two}, {name: B, value: b}]")
    );
    assert_eq!(
        container(&node)["ports"],
        yaml("[{name: two, containerPort: 80, protocol: TCP}]")
    );
    assert_mentions(&saved(&node, "app.yaml"), &["mine", "second"]);
    node.assert_settled();
}

#[test]
fn live_items_that_share_a_key_outlast_the_declared_one_until_a_reset() {
    let node = node_with(&[with_container("{env: [{name: A, value: one}]}")]);
    append(&node, "env", "{name: A, value: mine}");
    let edited = container(&node);
    node.declare("app.yaml", &[with_container("{image: 'app:2'}")])
        .apply();
    assert_eq!(container(&node)["env"], edited["env"]);

    node.run("reset app.yaml --yes").ok();
    assert_eq!(container(&node)["env"], Value::Null);
    assert_mentions(&saved(&node, "app.yaml"), &["one", "mine"]);
}

fn with_name_twice(last: &str) -> Value {
    with_container(&format!(
        "{{env: [{{name: A, value: first}}, {{name: A, value: {last}}}]}}"
    ))
}

#[test]
fn a_file_with_an_env_name_twice_applies_and_updates() {
    let node = node_with(&[with_name_twice("second")]);
    assert_eq!(container(&node)["env"], yaml("[{name: A, value: second}]"));
    node.assert_settled();

    node.declare("app.yaml", &[with_name_twice("$(A)-third")])
        .apply();
    assert_eq!(
        container(&node)["env"],
        yaml("[{name: A, value: first-third}]")
    );
    assert_eq!(node.edits("app.yaml"), [""; 0]);
    node.assert_settled();
}

#[test]
fn taking_over_an_object_with_an_env_name_twice_restarts_nothing() {
    let node = Node::new();
    let created = node.create(&with_name_twice("second"));
    node.declare("app.yaml", &[with_name_twice("second")])
        .apply();
    assert_eq!(node.field("deploy/app", "/spec"), created["spec"]);
    assert_eq!(node.edits("app.yaml"), [""; 0]);
    node.assert_settled();

    node.declare("app.yaml", &[with_name_twice("third")])
        .apply();
    assert_eq!(container(&node)["env"], yaml("[{name: A, value: third}]"));
}
