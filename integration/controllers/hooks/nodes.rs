//! No hook runs twice: after a kill, without the store, on other nodes, or for what is there already.

use serde_json::json;

use super::{applied, applied_by, image, listed, runs, shop};
use crate::controllers::site::account;
use crate::support::fixtures::{annotated, with};
use crate::support::{Node, eventually};

#[test]
fn a_kill_in_the_middle_resumes_even_without_the_store_and_on_another_node() {
    let first = Node::with_controllers();
    let second = Node::on(&first, "node-b");
    let audit = first.audit();
    for (node, hook) in [(&first, "migrate"), (&second, "notify")] {
        first.hold_pods("notify:1");
        first.hold_pods(&format!("{hook}:1"));
        node.declare("shop.yaml", &shop(1));
        let daemon = node.start();
        let job = format!("job/{hook}");
        eventually("the hook runs", || node.exists(&job));
        daemon.kill();
        node.lose_store().release_pods(&format!("{hook}:1"));
        eventually("the hook has ended", || {
            node.field(&job, "/status/completionTime").is_string()
        });
    }
    first.apply();
    assert_eq!(applied(&audit), ["migrate", "web", "notify"]);

    first.delete(&format!(
        "addon/{}",
        first.record("shop.yaml").unwrap()["metadata"]["name"]
            .as_str()
            .unwrap()
    ));
    for node in [&first, &second] {
        assert!(applied_by(node.lose_store(), "apply").is_empty());
    }
}

#[test]
fn three_daemons_run_each_hook_once() {
    let first = Node::with_controllers();
    let (second, third) = (Node::on(&first, "node-b"), Node::on(&first, "node-c"));
    let nodes = [&first, &second, &third];
    let _daemons = nodes.map(Node::start);
    for version in 1..=3 {
        let audit = first.audit();
        for node in nodes {
            node.declare("shop.yaml", &shop(version));
        }
        for node in nodes {
            node.run("wait shop.yaml --timeout 2m").ok();
        }
        let mut hooks = applied(&audit);
        hooks.retain(|name| name != "web");
        assert_eq!(hooks, ["migrate", "notify"]);
        assert_eq!(image(&first), format!("web:{version}"));
    }
}

#[test]
fn what_is_installed_already_runs_no_install_hook_but_an_account_made_beforehand_does_not_count() {
    let node = Node::with_controllers();
    let file = |version| [shop(version), vec![account("web")]].concat();
    node.create(&account("web"));
    node.declare("shop.yaml", &file(1));
    assert_eq!(listed(&node, "plan").len(), 2);

    node.create(&shop(1)[0]);
    assert!(listed(&node, "plan").is_empty());
    assert_eq!(applied_by(&node, "apply"), ["web", "web"]);
    node.assert_settled_once_healthy();

    node.rename("shop.yaml", "store.yaml");
    assert!(listed(&node, "apply").is_empty());
    assert_eq!(runs(&node), 1);
    node.declare("store.yaml", &file(2));
    assert_eq!(
        listed(&node, "apply"),
        ["pre-upgrade migrate", "post-upgrade notify"]
    );
}

#[test]
fn the_objects_of_helm_run_no_hook_until_they_are_adopted_nor_then() {
    let node = Node::with_controllers();
    let installed = annotated(shop(1)[0].clone(), "meta.helm.sh/release-name", "shop");
    node.create(&with(installed, json!({"spec": {"replicas": 2}})));
    let audit = node.audit();
    node.declare("shop.yaml", &shop(2)).run("apply");
    node.declare("shop.yaml", &shop(1)).run("apply");
    assert_eq!(node.addon("shop.yaml")["state"], "foreign");
    node.run("adopt shop.yaml --yes").ok();
    node.assert_settled_once_healthy();
    assert!(applied(&audit).iter().all(|name| name == "web"));

    node.declare("shop.yaml", &shop(2));
    assert_eq!(applied_by(&node, "apply"), ["migrate", "web", "notify"]);
}
