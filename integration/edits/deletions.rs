//! Objects that someone deletes, or deletes and makes anew.

use std::time::Duration;

use serde_json::json;

use super::{app, assert_mentions, colour, node_with, object_status, saved};
use crate::support::fixtures::{config_map, with, yaml};
use crate::support::{Node, eventually, throughout};

#[test]
fn a_deleted_object_comes_back_with_an_event_that_names_the_marker() {
    let node = node_with(&[app("red")]);
    let _daemon = node.set("recreateAfter", "300ms").start();
    node.apply();
    node.delete("cm/app");
    eventually("it comes back", || colour(&node) == "red");
    eventually("an Event says how to stop that", || {
        node.events("Restored").concat().contains("app.yaml.skip")
    });
}

#[test]
fn a_deleted_object_waits_for_its_time_or_for_apply_or_a_start() {
    let node = node_with(&[app("red")]);
    let daemon = node.set("recreateAfter", "1h").start();
    node.apply();
    node.delete("cm/app");
    eventually("status says so", || {
        object_status(&node, "app.yaml", "app")["state"] == "deleted"
    });
    throughout(Duration::from_millis(500), "it stays away", || {
        !node.exists("cm/app")
    });
    node.apply();
    assert_eq!(colour(&node), "red");

    daemon.stop();
    node.delete("cm/app");
    let _daemon = node.start();
    eventually("a start brings it back", || node.exists("cm/app"));
}

#[test]
fn a_job_or_pod_that_ran_once_does_not_come_back() {
    let pod = yaml("{restartPolicy: Never, containers: [{name: once, image: 'once:1'}]}");
    let named = |version: &str, kind: &str| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "once"}});
    let job = with(
        named("batch/v1", "Job"),
        json!({"spec": {"template": {"spec": pod}}}),
    );
    let node = node_with(&[job, with(named("v1", "Pod"), json!({"spec": pod}))]);
    node.delete("job/once");
    node.delete("pod/once");

    node.apply();
    node.lose_store().apply();
    assert!(!node.exists("job/once") && !node.exists("pod/once"));
}

fn node_with_a_replaced_object() -> Node {
    let node = node_with(&[app("red"), config_map("other", json!({}))]);
    node.delete("cm/app");
    node.create(&app("mine"));
    node.apply();
    assert_eq!(colour(&node), "mine");
    assert_eq!(object_status(&node, "app.yaml", "app")["state"], "replaced");
    node
}

#[test]
fn a_replaced_object_is_neither_written_nor_pruned() {
    let node = node_with_a_replaced_object();
    let theirs = node.get("cm/app");
    node.lose_store().apply();
    node.remove("app.yaml").apply();
    assert_eq!(node.get("cm/app"), theirs);
    assert!(!node.exists("cm/other"));
}

#[test]
fn a_replaced_object_is_ours_again_when_its_file_changes_it() {
    let node = node_with_a_replaced_object();
    node.declare("app.yaml", &[app("blue")]).apply();
    assert_eq!(colour(&node), "blue");
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
}

#[test]
fn a_replaced_object_is_ours_again_after_adopt() {
    let node = node_with_a_replaced_object();
    node.run("adopt app.yaml --yes").ok();
    assert_eq!(object_status(&node, "app.yaml", "app")["state"], "applied");
    assert_eq!(colour(&node), "mine");
    assert_eq!(node.edits("app.yaml"), ["data.colour"]);
}

#[test]
fn an_object_restored_from_a_backup_is_still_ours_with_its_edit() {
    let both = |size: &str| config_map("app", json!({"colour": "red", "size": size}));
    let node = node_with(&[both("1")]);
    super::edit_colour(&node, "mine");
    let server_fields =
        json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
    let backup = with(node.get("cm/app"), server_fields);
    node.delete("cm/app");
    node.create(&backup);

    node.declare("app.yaml", &[both("2")]).apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "size": "2"})
    );
    node.remove("app.yaml").apply();
    assert!(!node.exists("cm/app"));
}
