//! An object is the same object wherever, and in whichever API version, it is declared.

use serde_json::json;

use super::{app, assert_mentions, colour, edit_colour, node_with, object_status, ship};
use crate::support::fixtures::{config_map, crd, custom, with};
use crate::support::{Node, eventually};

fn owner(node: &Node) -> serde_json::Value {
    node.field("cm/app", "/metadata/annotations/manifestd.io~1owner")
}

#[test]
fn moves_and_renames_change_only_the_owner() {
    let other = [config_map("other", json!({}))];
    let node = node_with(&[app("red"), other[0].clone()]);
    edit_colour(&node, "mine");
    let uid = node.uid("cm/app");
    let audit = node.audit();

    let applied = node
        .declare("app.yaml", &other)
        .declare("web/a.yaml", &[app("red")])
        .apply();
    assert_eq!(applied["changes"], json!([]));
    assert_eq!(applied["moves"][0]["to"], "web/a.yaml");
    node.rename("web/a.yaml", "web/b.yaml").apply();
    assert_eq!(owner(&node), "web/b.yaml");
    node.lose_store().rename("web", "shop").apply();
    assert_eq!(owner(&node), "shop/b.yaml");

    assert_eq!(node.uid("cm/app"), uid);
    assert_eq!(colour(&node), "mine");
    assert!(
        audit
            .object_writes()
            .iter()
            .all(|write| write.verb != "delete")
    );
    assert!(node.record("web/a.yaml").is_none() && node.record("web/b.yaml").is_none());
}

#[test]
fn a_move_in_two_steps_deletes_nothing() {
    let node = node_with(&[app("red")]);
    let uid = node.uid("cm/app");
    let _daemon = node.set("pruneAfter", "1h").start();
    node.apply();

    node.remove("app.yaml")
        .declare("seen.yaml", &[config_map("seen", json!({}))]);
    eventually("a pass has seen the removal", || node.exists("cm/seen"));
    node.declare("later.yaml", &[app("red")]);
    eventually("the new file owns it", || owner(&node) == "later.yaml");
    node.apply();
    assert_eq!(node.uid("cm/app"), uid);
}

#[test]
fn another_api_version_is_the_same_object() {
    let scaler = json!({
        "apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "app"},
        "spec": {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}},
    });
    let widget = custom("Widget", "app", json!({"size": 1}));
    let node = node_with(&[crd("Widget"), scaler.clone(), widget.clone()]);
    let uids = || [node.uid("hpa/app"), node.uid("widget/app")];
    let before = uids();

    let scaler = with(
        scaler,
        json!({"apiVersion": "autoscaling/v2", "spec": {"maxReplicas": 4}}),
    );
    let widget = with(
        widget,
        json!({"apiVersion": "example.com/v2", "spec": {"size": 2}}),
    );
    node.declare("app.yaml", &[crd("Widget"), scaler, widget])
        .apply();
    assert_eq!(uids(), before);
    assert_eq!(node.field("hpa/app", "/spec/maxReplicas"), 4);
    assert_eq!(node.field("widget/app", "/spec/size"), 2);
    assert!(node.edits("app.yaml").is_empty());
    node.assert_settled();
}

#[test]
fn of_two_files_the_present_owner_keeps_the_object() {
    let node = Node::new();
    node.declare("b.yaml", &[app("from b")]).apply();
    node.declare("a.yaml", &[app("from a")]).apply();
    assert_eq!(colour(&node), "from b");
    assert_eq!(object_status(&node, "a.yaml", "app")["state"], "duplicate");
    assert_mentions(&node.warnings("a.yaml"), &["a.yaml", "b.yaml"]);
    node.assert_settled();
    node.lose_store().apply();
    assert_eq!(colour(&node), "from b");

    let uid = node.uid("cm/app");
    node.remove("b.yaml").apply();
    assert_eq!(colour(&node), "from a");
    assert_eq!(node.uid("cm/app"), uid);
}

#[test]
fn of_two_new_files_the_first_by_name_gets_the_object() {
    let node = Node::new();
    node.declare("b.yaml", &[app("from b")])
        .declare("a.yaml", &[app("from a")])
        .apply();
    assert_eq!(colour(&node), "from a");
}

#[test]
fn a_file_takes_one_object_from_a_bundled_addon_and_gives_it_back() {
    let node = Node::new();
    ship(&node, 1, &[app("red"), config_map("rest", json!({}))]).apply();
    let uid = node.uid("cm/app");

    node.declare("own.yaml", &[app("from the file")]).apply();
    assert_eq!(colour(&node), "from the file");
    assert_eq!(owner(&node), "own.yaml");
    assert!(node.exists("cm/rest"));
    node.assert_settled();

    node.remove("own.yaml").apply();
    assert_eq!(colour(&node), "red");
    assert_eq!(node.uid("cm/app"), uid);
}
