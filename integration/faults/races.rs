//! Someone else writes at the worst moment.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::proxy::{Proxy, Treatment};
use crate::support::fixtures::{annotated, config_map, deployment};
use crate::support::{Cluster, Node, eventually};

/// Runs `apply`, with `intrude` between its reading of an object and its first write to it.
fn apply_with_intruder(
    node: &Node,
    object: &'static str,
    intrude: impl FnOnce(&Cluster) + Send + 'static,
) {
    let proxy = Proxy::before(node);
    let cluster = node.cluster().clone();
    let mut intrude = Some(intrude);
    proxy.treat(move |request| {
        if request.is_write()
            && request.uri.contains(object)
            && let Some(intrude) = intrude.take()
        {
            intrude(&cluster);
        }
        Treatment::Pass
    });
    node.apply();
    node.assert_settled();
    proxy.heal();
    node.set("kubeconfig", node.kubeconfig());
}

#[test]
fn an_edit_just_before_an_upgrade_stays() {
    let node = Node::with_bundle("v1").applied();
    node.switch_bundle("v2");
    apply_with_intruder(&node, "/configmaps/demo", |cluster| {
        cluster.patch("cm/demo", json!({"data": {"greeting": null}}));
    });
    assert_eq!(node.field("cm/demo", "/data"), json!({"release": "2"}));
}

#[test]
fn an_edit_just_before_an_overwrite_is_saved() {
    let node = Node::new();
    node.declare("a.yaml", &[config_map("raced", json!({"key": "1"}))])
        .apply();
    node.declare("a.yaml", &[config_map("raced", json!({"key": "2"}))]);
    apply_with_intruder(&node, "/configmaps/raced", |cluster| {
        cluster.patch("cm/raced", json!({"data": {"key": "at the last moment"}}));
    });
    assert_eq!(node.field("cm/raced", "/data/key"), "2");
    node.run("history a.yaml -o json")
        .says("at the last moment");
}

#[test]
fn an_edit_just_before_a_prune_is_saved() {
    let node = Node::new();
    node.declare(
        "a.yaml",
        &[
            config_map("raced", json!({})),
            config_map("other", json!({})),
        ],
    )
    .apply();
    node.declare("a.yaml", &[config_map("other", json!({}))]);
    apply_with_intruder(&node, "/configmaps/raced", |cluster| {
        cluster.patch("cm/raced", json!({"data": {"key": "at the last moment"}}));
    });
    assert!(!node.exists("cm/raced"));
    node.run("history a.yaml -o json")
        .says("at the last moment");
}

#[test]
fn an_object_replaced_just_before_a_prune_stays() {
    let node = Node::new();
    node.declare(
        "a.yaml",
        &[
            config_map("raced", json!({})),
            config_map("other", json!({})),
        ],
    )
    .apply();
    node.declare("a.yaml", &[config_map("other", json!({}))]);
    apply_with_intruder(&node, "/configmaps/raced", |cluster| {
        cluster.delete("cm/raced");
        cluster.create(&config_map("raced", json!({"key": "theirs"})));
    });
    assert_eq!(node.field("cm/raced", "/data/key"), "theirs");
}

#[test]
fn nothing_is_pruned_for_a_copy_that_another_node_has_just_replaced() {
    let node = Node::new();
    let second = Node::on(&node, "node-b");
    let changed = |release: &str| config_map("changed", json!({"release": release}));
    let kept = config_map("kept", json!({}));
    for node in [&node, &second] {
        node.declare("a.yaml", &[changed("1"), kept.clone()])
            .apply();
    }
    let uid = node.uid("cm/kept");

    // The other node's newer copy arrives after this node's write, and before its deletion.
    node.declare("a.yaml", &[changed("2")]);
    second.declare("a.yaml", &[changed("3"), kept]);
    let mut overtake = second.command("apply");
    let mut has_written = false;
    let mut has_overtaken = false;
    let proxy = Proxy::before(&node);
    proxy.treat(move |request| {
        if has_written && !has_overtaken {
            has_overtaken = overtake.output().unwrap().status.success();
        }
        has_written |= request.is_write() && request.uri.contains("/configmaps/changed");
        Treatment::Pass
    });
    node.run("apply");

    assert_eq!(node.field("cm/changed", "/data/release"), "3");
    assert_eq!(node.uid("cm/kept"), uid);
    assert_eq!(node.addon("a.yaml")["state"], "superseded");
}

#[test]
fn an_object_made_just_before_our_create_has_its_values_saved() {
    let node = Node::new();
    node.declare("a.yaml", &[config_map("raced", json!({"key": "ours"}))]);
    apply_with_intruder(&node, "/configmaps/raced", |cluster| {
        cluster.create(&config_map(
            "raced",
            json!({"key": "at the last moment", "more": "theirs"}),
        ));
    });
    assert_eq!(
        node.field("cm/raced", "/data"),
        json!({"key": "ours", "more": "theirs"})
    );
    node.run("history a.yaml -o json")
        .says("at the last moment");
}

#[test]
fn a_fight_over_an_enforced_object_slows_down() {
    let node = Node::new();
    let _daemon = node
        .declare(
            "a.yaml",
            &[annotated(
                deployment("web", "web:1"),
                "manifestd.io/mode",
                "enforce",
            )],
        )
        .start();
    node.apply();
    let is_ours = || node.field("deploy/web", "/spec/replicas") == 1;
    let audit = node.audit();
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(10) {
        if is_ours() {
            node.patch_as("autoscaler", "deploy/web", json!({"spec": {"replicas": 3}}));
        }
        sleep(Duration::from_millis(20));
    }
    eventually("manifestd has the last word", is_ours);
    let writes = audit.object_writes().len();
    assert!(writes <= 15, "{writes} writes in a fight of 10 seconds");
    node.run("history a.yaml -o json").says("autoscaler");
}
