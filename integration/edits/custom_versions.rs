//! A custom resource keeps its edits and takes its changes while its CRD's versions come and go.

use serde_json::{Value, json};

use super::widget_crd;
use crate::support::fixtures::{custom, with, yaml};
use crate::support::{Node, eventually};

const V1: (&str, &str) = (
    "v1",
    "{type: object, properties: {size: {type: integer}, colour: {type: string}, shape: {type: string}}}",
);
const V2: (&str, &str) = (
    "v2",
    "{type: object, properties: {size: {type: integer}, colour: {type: string}, shape: {type: string},
      mode: {type: string, default: auto}}}",
);
const CRD: &str = "crd/widgets.example.com";

fn url(version: &str) -> String {
    format!("/apis/example.com/{version}/namespaces/default/widgets/app")
}

fn widget_spec(node: &Node, version: &str) -> Value {
    let (_, widget) = node.request("GET", &url(version), "application/json", &Value::Null);
    widget["spec"].clone()
}

/// The HTTP status of reading the widget in this version.
fn status_of_get(node: &Node, version: &str) -> u16 {
    let (status, _) = node.request("GET", &url(version), "application/json", &Value::Null);
    status
}

fn edit(node: &Node, version: &str, spec: &str) {
    let url = format!("{}?fieldManager=kubectl-edit", url(version));
    let patch = json!({"spec": yaml(spec)});
    let (status, reply) = node.request("PATCH", &url, "application/merge-patch+json", &patch);
    assert_eq!(status, 200, "{reply}");
}

fn declare(node: &Node, version: &str, size: u32) {
    let widget = custom(
        "Widget",
        "app",
        json!({"size": size, "colour": "red", "shape": "round"}),
    );
    let api_version = format!("example.com/{version}");
    node.declare(
        "app.yaml",
        &[with(widget, json!({"apiVersion": api_version}))],
    );
}

/// A widget that was applied and edited in `v1`, whose CRD has gained `v2` since.
fn node_with_two_versions() -> Node {
    let node = Node::new();
    declare(&node, "v1", 1);
    node.declare("crd.yaml", &[widget_crd(&[V1])]).apply();
    edit(&node, "v1", "colour: mine");
    node.declare("crd.yaml", &[widget_crd(&[V1, V2])]).apply();
    eventually("v2 is served", || status_of_get(&node, "v2") == 200);
    node
}

fn stop_serving_v1(node: &Node) {
    let mut definition = widget_crd(&[V1, V2]);
    definition["spec"]["versions"][0]["served"] = false.into();
    node.declare("crd.yaml", &[definition])
        .run("apply crd.yaml")
        .ok();
    eventually("v1 is not served", || status_of_get(node, "v1") == 404);
}

fn remove_v1(node: &Node) {
    // Any write stores the object as `v2`, as a storage migration does.
    edit(node, "v2", "{}");
    node.set_status(CRD, json!({"storedVersions": ["v2"]}));
    node.declare("crd.yaml", &[widget_crd(&[V2])])
        .run("apply crd.yaml")
        .ok();
    eventually("v1 is gone", || status_of_get(node, "v1") == 404);
}

#[track_caller]
fn assert_updates(node: &Node, size: u32, shape: &str) {
    declare(node, "v2", size);
    node.run("plan").exits(1);
    node.apply();
    let expected = json!({"size": size, "colour": "mine", "shape": shape, "mode": "auto"});
    assert_eq!(widget_spec(node, "v2"), expected);
    node.assert_settled();
}

#[test]
fn the_file_moves_on_at_once() {
    let node = node_with_two_versions();
    assert_updates(&node, 2, "round");
    stop_serving_v1(&node);
    assert_updates(&node, 3, "round");
    remove_v1(&node);
    assert_updates(&node, 4, "round");
    assert_eq!(node.edits("app.yaml"), ["spec.colour"]);
}

#[test]
fn the_file_moves_on_once_the_old_version_is_gone() {
    let node = node_with_two_versions();
    stop_serving_v1(&node);
    remove_v1(&node);
    assert_updates(&node, 2, "round");
    assert_eq!(node.edits("app.yaml"), ["spec.colour"]);
}

#[test]
fn an_edit_through_the_new_version_stays_though_the_server_records_no_owner() {
    let node = node_with_two_versions();
    edit(&node, "v2", "shape: square");
    declare(&node, "v1", 2);
    node.apply();
    assert_eq!(widget_spec(&node, "v2")["shape"], "square");
    assert_updates(&node, 3, "square");
    assert_updates(&node, 4, "square");
    assert_eq!(node.edits("app.yaml"), ["spec.colour", "spec.shape"]);
}
