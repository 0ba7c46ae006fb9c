//! Duplicate nodes: two machines of one name, and one machine that only looks like two.

use std::time::Duration;

use serde_json::json;

use super::app;
use crate::support::fixtures::config_map;
use crate::support::{Cluster, Node, eventually, throughout};

#[test]
fn two_nodes_of_one_name_do_not_fight() {
    let cluster = Cluster::lease();
    let first = Node::on(&cluster, "clone");
    let second = Node::on(&cluster, "clone");
    let daemon = first.declare("app.yaml", &[app("red")]).start();
    eventually("the first has applied", || {
        first.record("app.yaml").is_some()
    });

    second.declare("app.yaml", &[app("blue")]).apply();
    daemon.wait_for_log("also calls itself clone");
    eventually("the newer copy stands", || {
        second.apply();
        second.field("cm/app", "/data/colour") == "blue"
    });
    assert_eq!(second.record("app.yaml").unwrap()["spec"]["revision"], 2);
}

#[test]
fn two_nodes_of_one_name_do_not_fight_over_a_bundle() {
    let cluster = Cluster::lease();
    let first = Node::on(&cluster, "clone");
    let second = Node::on(&cluster, "clone");
    let daemon = first.switch_bundle("v1").start();
    first.apply();

    second.switch_bundle("v2").apply();
    daemon.wait_for_log("also calls itself clone");
    second.apply();
    assert_eq!(cluster.field("cm/demo", "/data/release"), "2");
}

#[test]
fn two_nodes_of_one_name_do_not_prune_each_others_addons() {
    let cluster = Cluster::lease();
    let first = Node::on(&cluster, "clone");
    let second = Node::on(&cluster, "clone");
    for node in [&first, &second] {
        node.switch_bundle("v1")
            .declare("common.yaml", &[config_map("common", json!({}))]);
    }
    first.declare("app.yaml", &[app("red")]).apply();

    second
        .set("disable", ["demo"])
        .run("apply")
        .ok()
        .says("another machine also calls itself clone");
    second.write(".skip", "").apply();
    second.remove(".skip").apply();
    assert!(cluster.exists("cm/app") && cluster.exists("cm/demo"));
    first.assert_settled();

    second
        .run("apply --yes")
        .ok()
        .says("another machine also calls itself clone");
    assert!(!cluster.exists("cm/app") && !cluster.exists("cm/demo"));
}

#[test]
fn two_nodes_of_one_name_do_not_fight_over_a_marker() {
    let cluster = Cluster::lease();
    let first = Node::on(&cluster, "clone");
    let second = Node::on(&cluster, "clone");
    let _daemons = [&first, &second].map(|node| {
        node.declare("app.yaml", &[app("red")]).apply();
        node.start()
    });

    second.write("app.yaml.skip", "").apply();
    let generation = || {
        first.record("app.yaml").unwrap()["metadata"]["generation"]
            .as_u64()
            .unwrap()
    };
    throughout(
        Duration::from_secs(2),
        "the nodes do not take turns at writing the record",
        || generation() < 8,
    );
}

#[test]
fn a_new_state_directory_is_no_duplicate_node() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")])
        .declare("old.yaml", &[config_map("old", json!({}))])
        .apply();

    node.set("stateDir", node.path("elsewhere"))
        .remove("old.yaml")
        .apply();
    assert!(!node.exists("cm/old"));
}

#[test]
fn a_replacement_applies_a_renamed_file_and_prunes_once_told() {
    let cluster = Cluster::lease();
    let old = Node::on(&cluster, "edge");
    let new = Node::on(&cluster, "edge");
    for node in [&old, &new] {
        node.declare("common.yaml", &[config_map("common", json!({}))]);
    }
    old.declare("app.yaml", &[app("red"), config_map("old", json!({}))])
        .apply();

    new.declare("renamed.yaml", &[app("blue")])
        .run("apply")
        .ok()
        .says("if this machine replaces the other");
    assert_eq!(cluster.field("cm/app", "/data/colour"), "blue");
    assert!(cluster.exists("cm/old"));
    new.assert_settled();

    new.run("apply --yes").ok();
    assert!(cluster.exists("cm/app") && !cluster.exists("cm/old"));
}

#[test]
fn a_replacement_with_an_empty_directory_suspects_its_mount() {
    let cluster = Cluster::lease();
    let old = Node::on(&cluster, "edge");
    let new = Node::on(&cluster, "edge");
    old.declare("app.yaml", &[app("red")]).apply();

    let output = new.run("apply").says("may be a failed mount");
    assert!(!output.text().contains("another machine"));
    assert!(cluster.exists("cm/app"));
}

#[test]
fn a_moved_directory_with_the_same_store_is_no_duplicate_node() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")])
        .write("empty.yaml", "# nothing yet")
        .apply();

    node.remove("empty.yaml");
    std::fs::rename(node.dir(), node.path("moved")).unwrap();
    let output = node.set("dir", node.path("moved")).run("apply").ok();
    assert!(!output.text().contains("another machine"));
    assert_eq!(node.record("empty.yaml"), None);
}
