//! A dropped object that stands in the way of the change that drops it goes first.

use serde_json::{Value, json};

use super::site::{
    Site, await_quota_usage, change, claim, node_port_service, quota, saved_body, secret, service,
    stands, with_daemon_and_commands,
};
use crate::support::Node;
use crate::support::fixtures::{annotated, config_map, with};

fn fixed_address(name: &str) -> Value {
    service(name, json!({"clusterIP": "10.43.0.77"}))
}

with_daemon_and_commands!(a_service_with_a_fixed_port_or_address_is_renamed_in_one_run);
fn a_service_with_a_fixed_port_or_address_is_renamed_in_one_run(site: &Site) {
    site.declare("port.yaml", &[node_port_service("old-port", 30080)]);
    site.declare(
        "address.yaml",
        &[fixed_address("old-address"), secret("key", "1")],
    );
    site.until_healthy();
    site.patch(
        "svc/old-port",
        json!({"metadata": {"labels": {"team": "mine"}}}),
    );

    site.declare("port.yaml", &[node_port_service("new-port", 30080)]);
    site.declare(
        "address.yaml",
        &[fixed_address("new-address"), secret("key", "2")],
    );
    site.in_one_run("both are renamed", || {
        site.exists("svc/new-port") && site.exists("svc/new-address")
    });
    assert!(!site.exists("svc/old-port") && !site.exists("svc/old-address"));
    let saved = saved_body(site, "port.yaml", "Service", "old-port");
    assert_eq!(saved["metadata"]["labels"]["team"], "mine");
    site.until_healthy();
}

with_daemon_and_commands!(an_object_is_renamed_under_a_full_quota);
fn an_object_is_renamed_under_a_full_quota(site: &Site) {
    site.create(&quota("secrets", 1));
    await_quota_usage(site, "secrets", 0);
    site.declare("app.yaml", &[secret("old", "x")]);
    site.until_healthy();

    site.declare("app.yaml", &[secret("new", "x")]);
    site.in_one_run("it is renamed", || site.exists("secret/new"));
    assert!(saved_body(site, "app.yaml", "Secret", "old").is_object());
}

#[test]
fn the_plan_shows_both_steps_and_a_lost_store_or_a_renamed_file_is_no_obstacle() {
    let node = Node::new();
    node.declare("app.yaml", &[node_port_service("first", 30080)])
        .apply();
    node.lose_store()
        .declare("app.yaml", &[node_port_service("second", 30080)]);
    let plan = node.run("plan -o json").exits(1).json();
    assert_eq!(change(&plan, "first")["action"], "delete");
    assert_eq!(change(&plan, "second")["action"], "create");
    node.apply();
    assert!(node.exists("svc/second"));

    node.remove("app.yaml")
        .declare("other.yaml", &[node_port_service("third", 30080)]);
    node.run("plan").exits(1);
    node.apply();
    assert!(node.exists("svc/third"));
}

#[test]
fn nothing_makes_way_for_a_change_that_would_fail_anyway() {
    let node = Node::new();
    node.create(&node_port_service("theirs", 30090));
    node.declare("app.yaml", &[node_port_service("old", 30080)])
        .apply();

    let invalid = with(
        node_port_service("new", 30080),
        json!({"spec": {"sessionAffinity": "Nonsense"}}),
    );
    let broken = with(config_map("broken", json!({})), json!({"dta": {}}));
    let changes = [
        vec![node_port_service("new", 30090)],
        vec![invalid],
        vec![node_port_service("new", 30080), broken],
    ];
    for objects in changes {
        node.declare("app.yaml", &objects).run("apply").exits(1);
        assert!(stands(&node, "svc/old"), "{objects:?}");
    }
}

#[test]
fn an_orphan_never_makes_way_and_prune_ends_the_wait() {
    let node = Node::with_controllers();
    node.create(&quota("persistentvolumeclaims", 1));
    await_quota_usage(&node, "persistentvolumeclaims", 0);
    let kept = annotated(
        node_port_service("kept", 30080),
        "manifestd.io/prune",
        "false",
    );
    node.declare("port.yaml", &[kept])
        .declare("data.yaml", &[claim("old")])
        .apply();

    node.declare("port.yaml", &[node_port_service("new", 30080)]);
    node.declare("data.yaml", &[claim("new")]);
    node.run("apply")
        .exits(1)
        .says("already allocated")
        .says("exceeded quota");
    assert!(stands(&node, "svc/kept") && stands(&node, "pvc/old"));

    node.run("prune --yes");
    await_quota_usage(&node, "persistentvolumeclaims", 0);
    node.apply();
    assert!(node.exists("svc/new") && node.exists("pvc/new"));
}
