//! Nodes of one cluster that get a release at different times.

use serde_json::json;

use super::shop_chart::*;
use super::site::*;
use crate::support::*;

fn two_nodes() -> (Node, Node) {
    let a = Node::new();
    let b = Node::on(&a, "node-b");
    for node in [&a, &b] {
        ship(node, 1, &shop(1));
        node.apply();
    }
    (a, b)
}

#[test]
fn a_node_that_lags_changes_nothing_even_with_a_version_that_the_other_skipped() {
    let (a, b) = two_nodes();
    ship(&a, 3, &shop(3));
    a.apply();
    let audit = a.audit();
    b.apply();
    ship(&b, 2, &shop(2));
    b.apply();
    b.run("status")
        .ok()
        .says("node node-a has the release site 3");
    a.apply();
    ship(&b, 3, &shop(3));
    b.apply();
    assert_eq!(audit.object_writes(), []);
    assert!(runs_shop(&a, 3));
    assert_eq!([standing(&a), standing(&b)], ["3 applied", "3 applied"]);
    a.assert_settled();
    b.assert_settled();
}

#[test]
fn a_rollback_on_one_node_is_not_undone_by_the_other() {
    let (a, b) = two_nodes();
    for node in [&a, &b] {
        ship(node, 2, &shop(2));
        node.apply();
    }
    assert!(runs_shop(&a, 2));
    a.run("rollback --release site --yes").ok();
    let audit = a.audit();
    b.apply();
    a.apply();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(a.field("cm/web", "/data/version"), "1");
    assert!(a.exists("cm/odd"));
    b.run("rollback --release site --yes").ok();
    assert!(runs_shop(&a, 1));
}

#[test]
fn a_node_that_lags_runs_no_hook_and_makes_no_password_of_its_own() {
    let a = Node::with_controllers();
    let b = Node::on(&a, "node-b");
    ship(&a, 1, &shop_with_chart(1, json!({})));
    roll_out(&a);
    let first_password = password(&a);
    ship(&a, 3, &shop_with_chart(3, json!({})));
    roll_out(&a);

    let audit = a.audit();
    for version in [2, 3] {
        ship(&b, version, &shop_with_chart(version, json!({})));
        b.apply();
        a.apply();
    }
    assert_eq!(audit.object_writes(), []);
    assert!(runs_shop_with_chart(&a, 3));
    assert_eq!(password(&a), first_password);
    assert_eq!([standing(&a), standing(&b)], ["3 applied", "3 applied"]);
}

#[test]
fn a_version_that_one_node_has_rolled_back_changes_nothing_when_it_reaches_the_other() {
    let (a, b) = two_nodes();
    ship(&a, 2, &shop(2));
    a.apply();
    a.run("rollback --release site --yes").ok();
    let audit = a.audit();
    ship(&b, 2, &shop(2));
    b.apply();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(standing(&b), "2 pending");
    b.run("wait --timeout 0s")
        .exits(1)
        .says("node node-a has rolled the release site 2 back");
}

#[test]
fn a_node_that_lags_does_not_overwrite_the_drop_ins_of_a_newer_release() {
    let a = Node::new().embedded();
    let b = Node::on(&a, "node-b").embedded();
    let deliver = |node: &Node, version: u32| {
        let drop_in = node.path("site/coredns.yaml.d/cache.corefile");
        node.put(&drop_in, format!("cache 10{version}\n"));
        node.run(&format!(
            "pack site manifests/site.release --version {version}"
        ))
        .ok();
        node.apply();
    };
    deliver(&a, 1);
    deliver(&b, 1);
    deliver(&a, 3);
    let audit = a.audit();
    deliver(&b, 2);
    assert_eq!(audit.object_writes(), []);
    assert!(
        a.get("cm/kube-system/coredns")
            .to_string()
            .contains("cache 103")
    );
}
