//! Several nodes that share one cluster, and know of each other only through the `Addon` records.

use serde_json::json;

use super::{app, assert_mentions, colour, edit_colour, text};
use crate::support::fixtures::config_map;
use crate::support::{Cluster, Node, eventually};

/// Nodes that have each applied the same `app.yaml` and the first release of `demo`.
fn equal_nodes<const N: usize>() -> [Node; N] {
    let cluster = Cluster::lease();
    std::array::from_fn(|index| {
        let node = Node::on(&cluster, ["node-a", "node-b", "node-c"][index]);
        node.switch_bundle("v1")
            .declare("app.yaml", &[app("red")])
            .apply();
        node
    })
}

fn release(node: &Node) -> String {
    text(&node.field("cm/demo", "/data/release"))
}

#[test]
fn equal_nodes_write_nothing() {
    let [a, b] = equal_nodes();
    a.assert_settled();
    b.assert_settled();

    a.declare("app.yaml", &[app("blue")]).apply();
    let audit = a.audit();
    b.declare("app.yaml", &[app("blue")]).apply();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(b.addon("app.yaml")["state"], "applied");
    assert_eq!(a.record("app.yaml").unwrap()["spec"]["revision"], 2);
}

#[test]
fn nothing_goes_back_when_nodes_restart_and_one_is_behind() {
    let nodes = equal_nodes::<3>();
    for node in &nodes[..2] {
        node.switch_bundle("v2")
            .declare("app.yaml", &[app("blue")])
            .apply();
    }
    let behind = &nodes[2];
    let audit = behind.audit();
    for node in nodes.iter().chain([behind]) {
        let daemon = node.start();
        node.apply();
        daemon.stop();
    }
    behind.lose_store().apply();

    assert_eq!(audit.object_writes(), []);
    assert_eq!(colour(behind), "blue");
    assert_eq!(release(behind), "2");
    for addon in ["app.yaml", "demo"] {
        assert_eq!(behind.addon(addon)["state"], "superseded");
        assert_mentions(&text(&behind.addon(addon)["message"]), &["node-"]);
    }
}

#[test]
fn a_superseded_copy_applies_when_it_changes() {
    let [a, b] = equal_nodes();
    a.declare("app.yaml", &[app("blue")]).apply();
    b.apply();
    b.declare("app.yaml", &[app("green")]).apply();
    a.apply();
    assert_eq!(colour(&a), "green");
    assert_eq!(a.addon("app.yaml")["state"], "superseded");
}

#[test]
fn a_drop_in_on_one_node_is_not_undone_by_another() {
    let [a, b] = equal_nodes();
    a.write(
        "demo.yaml.d/greeting.yaml",
        "kind: ConfigMap\nmetadata: {name: demo}\ndata: {greeting: moin}\n",
    )
    .apply();
    b.apply();
    assert_eq!(b.addon("demo")["state"], "superseded");
    b.switch_bundle("v2").apply();
    assert_eq!(
        a.field("cm/demo", "/data/greeting"),
        "moin",
        "a default never beats a person"
    );
}

#[test]
fn an_edit_survives_an_upgrade_by_another_node() {
    let [a, b] = equal_nodes();
    a.patch("cm/demo", json!({"data": {"release": "mine"}}));
    edit_colour(&a, "mine");
    b.switch_bundle("v2").apply();
    a.switch_bundle("v2").apply();
    assert_eq!(colour(&a), "mine");
    assert_eq!(release(&a), "mine");
    assert_eq!(a.container("deploy/demo", "demo")["image"], "demo:2");
}

#[test]
fn a_joining_nodes_other_copy_waits_for_apply_yes() {
    let [a] = equal_nodes();
    let joining = Node::on(&a, "node-b");
    joining.declare("app.yaml", &[app("stale")]).apply();
    assert_eq!(colour(&a), "red");
    assert_eq!(joining.addon("app.yaml")["state"], "superseded");
    assert_mentions(
        &text(&joining.addon("app.yaml")["message"]),
        &["apply", "--yes"],
    );

    joining.run("apply --yes").ok();
    a.apply();
    assert_eq!(colour(&a), "stale");
}

#[test]
fn a_node_without_the_file_prunes_nothing() {
    let [a] = equal_nodes();
    let audit = a.audit();
    Node::on(&a, "node-b").apply();
    assert_eq!(audit.object_writes(), []);
}

#[test]
fn any_nodes_marker_holds_for_all() {
    let [a, b] = equal_nodes();
    a.write("app.yaml.skip", "").apply();
    a.delete("cm/app");
    b.apply();
    assert!(!b.exists("cm/app"));
    assert_eq!(b.addon("app.yaml")["state"], "skipped");
    assert_mentions(&text(&b.addon("app.yaml")["message"]), &["node-a"]);

    a.remove("app.yaml.skip").apply();
    assert!(a.exists("cm/app"));
}

#[test]
fn an_addon_is_pruned_when_the_last_node_drops_it() {
    let [a, b] = equal_nodes();
    a.remove("app.yaml").apply();
    assert!(a.exists("cm/app"));
    b.remove("app.yaml").apply();
    assert!(!a.exists("cm/app"));
}

#[test]
fn a_file_renamed_on_one_node_at_a_time_keeps_its_object() {
    let [a, b] = equal_nodes();
    let uid = a.uid("cm/app");
    a.rename("app.yaml", "renamed.yaml").apply();
    b.apply();
    a.apply();
    b.assert_settled();
    a.assert_settled();
    b.rename("app.yaml", "renamed.yaml").apply();
    a.apply();
    assert_eq!(a.uid("cm/app"), uid);
    assert_eq!(
        a.field("cm/app", "/metadata/annotations/manifestd.io~1owner"),
        "renamed.yaml"
    );
}

#[test]
fn forget_ends_a_dead_nodes_claims() {
    let [a, dead] = equal_nodes();
    dead.write("demo.yaml.skip", "").apply();
    a.remove("app.yaml").switch_bundle("v2").apply();
    assert_eq!(release(&a), "1");

    let audit = a.audit();
    a.run("forget node-b").says("--yes");
    audit.assert_no_writes();
    a.run("forget node-b --yes").ok();
    a.apply();
    assert!(!a.exists("cm/app"));
    assert_eq!(release(&a), "2");
}

#[test]
fn an_older_bundle_applies_once_every_node_has_gone_back_to_it() {
    let [a, b] = equal_nodes();
    a.switch_bundle("v2").apply();
    b.switch_bundle("v2").apply();
    a.switch_bundle("v1").apply();
    assert_eq!(release(&a), "2");
    b.switch_bundle("v1").apply();
    assert_eq!(release(&a), "1");
}

#[test]
fn daemons_that_start_at_the_same_instant_agree() {
    let cluster = Cluster::lease();
    let nodes = ["node-a", "node-b"].map(|name| Node::on(&cluster, name));
    for (node, colour) in nodes.iter().zip(["red", "blue"]) {
        node.declare("app.yaml", &[app(colour)])
            .declare("same.yaml", &[config_map("same", json!({}))]);
    }
    let daemons = std::thread::scope(|scope| {
        nodes
            .each_ref()
            .map(|node| scope.spawn(|| node.start()))
            .map(|thread| thread.join())
    });

    let states = |addon: &str| {
        nodes
            .each_ref()
            .map(|node| text(&node.addon(addon)["state"]))
    };
    eventually("one copy counts, and it is the live one", || {
        match text(&colour(&nodes[0])).as_str() {
            "red" => states("app.yaml") == ["applied", "superseded"],
            "blue" => states("app.yaml") == ["superseded", "applied"],
            _ => false,
        }
    });
    eventually("both have applied the equal file", || {
        states("same.yaml") == ["applied", "applied"]
    });
    for daemon in daemons {
        daemon.unwrap().stop();
    }
    for node in &nodes {
        let audit = node.audit();
        node.apply();
        assert_eq!(audit.object_writes(), []);
    }
}
