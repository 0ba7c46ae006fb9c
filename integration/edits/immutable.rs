//! Changes that the server takes only as a new object, or only as a patch.

use serde_json::{Value, json};

use super::{assert_mentions, node_with, saved, ship};
use crate::support::Node;
use crate::support::fixtures::{annotated, deployment, with};

fn binding(role: &str) -> Value {
    let group = "rbac.authorization.k8s.io";
    json!({
        "apiVersion": format!("{group}/v1"), "kind": "RoleBinding", "metadata": {"name": "app"},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": "default"}],
    })
}

fn class(disk: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "app"},
        "provisioner": "example.com/disks", "parameters": {"disk": disk},
    })
}

fn job(image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "app"}, "spec": {"template": {"spec": pod}}})
}

fn selecting(label: &str) -> Value {
    let labels = json!({"app": label});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    with(deployment("app", "app:1"), json!({"spec": spec}))
}

#[test]
fn bindings_classes_and_jobs_are_re_created_with_their_edits() {
    let node = node_with(&[binding("view"), class("slow"), job("app:1")]);
    let objects = ["rolebinding/app", "sc/app", "job/app"];
    let uids = objects.map(|object| {
        node.patch(object, json!({"metadata": {"labels": {"team": "mine"}}}));
        node.uid(object)
    });

    let applied = node
        .declare("app.yaml", &[binding("edit"), class("fast"), job("app:2")])
        .apply();
    let actions: Vec<_> = applied["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| &change["action"])
        .collect();
    assert_eq!(actions, ["recreate"; 3]);
    assert_eq!(node.field("rolebinding/app", "/roleRef/name"), "edit");
    assert_eq!(node.field("sc/app", "/parameters/disk"), "fast");
    assert_eq!(node.container("job/app", "app")["image"], "app:2");
    for (object, uid) in objects.into_iter().zip(uids) {
        assert_ne!(node.uid(object), uid);
        assert_eq!(
            node.field(object, "/metadata/labels/team"),
            "mine",
            "{object}"
        );
    }
    assert_mentions(&saved(&node, "app.yaml"), &["slow"]);
    node.assert_settled();
}

#[test]
fn a_changed_selector_fails_until_the_annotation_allows_re_creating() {
    let node = node_with(&[selecting("old")]);
    let uid = node.uid("deploy/app");
    node.kubectl("scale deploy/app --replicas 5");

    node.declare("app.yaml", &[selecting("new")]);
    node.run("apply")
        .exits(1)
        .says("spec.selector")
        .says("manifestd.io/recreate");
    assert_eq!(node.uid("deploy/app"), uid);

    node.declare(
        "app.yaml",
        &[annotated(selecting("new"), "manifestd.io/recreate", "true")],
    )
    .apply();
    assert_eq!(
        node.field("deploy/app", "/spec/selector/matchLabels/app"),
        "new"
    );
    assert_eq!(node.field("deploy/app", "/spec/replicas"), 5);

    node.lose_store()
        .declare("app.yaml", &[selecting("new")])
        .apply();
    assert_eq!(
        node.field("deploy/app", "/spec/replicas"),
        5,
        "what was carried over is still an edit"
    );
}

#[test]
fn the_old_object_stays_if_the_new_one_is_invalid() {
    let node = node_with(&[class("slow")]);
    let uid = node.uid("sc/app");
    node.declare(
        "app.yaml",
        &[with(class("fast"), json!({"reclaimPolicy": "Shred"}))],
    );
    node.run("apply").exits(1).says("Shred");
    assert_eq!(node.uid("sc/app"), uid);
}

#[test]
fn a_defaulted_strategy_can_become_recreate() {
    let node = node_with(&[deployment("app", "app:1")]);
    let uid = node.uid("deploy/app");
    let recreating = with(
        deployment("app", "app:1"),
        json!({"spec": {"strategy": {"type": "Recreate"}}}),
    );
    node.declare("app.yaml", &[recreating]).apply();

    assert_eq!(
        node.field("deploy/app", "/spec/strategy"),
        json!({"type": "Recreate"})
    );
    assert_eq!(node.uid("deploy/app"), uid);
    assert!(node.edits("app.yaml").is_empty());
    node.assert_settled();
}

#[test]
fn an_indexed_job_and_a_pod_with_another_container_are_re_created() {
    let indexed = |count: u32| {
        with(
            job("app:1"),
            json!({"spec": {"completionMode": "Indexed", "completions": count}}),
        )
    };
    let pod = |names: &[&str]| {
        let containers: Vec<_> = names
            .iter()
            .map(|name| json!({"name": name, "image": "app:1"}))
            .collect();
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": containers}});
        annotated(pod, "manifestd.io/recreate", "true")
    };
    let node = node_with(&[indexed(2), pod(&["a"])]);
    let applied = node
        .declare("app.yaml", &[indexed(3), pod(&["a", "b"])])
        .apply();
    assert_eq!(
        [
            &applied["changes"][0]["action"],
            &applied["changes"][1]["action"]
        ],
        ["recreate"; 2]
    );
}

#[test]
fn an_edit_that_was_carried_over_and_then_removed_is_no_edit() {
    let node = Node::new();
    let team = |name: Value| json!({"metadata": {"labels": {"team": name}}});
    ship(&node, 1, &[binding("view")]).apply();
    node.patch("rolebinding/app", team("mine".into()));
    ship(&node, 2, &[binding("edit")]).apply();
    node.patch("rolebinding/app", team(Value::Null));

    ship(&node, 3, &[with(binding("edit"), team("default".into()))]).apply();
    assert_eq!(
        node.field("rolebinding/app", "/metadata/labels/team"),
        "default"
    );
}
