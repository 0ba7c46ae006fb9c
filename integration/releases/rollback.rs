//! A release goes back whole, by hand or by itself.

use std::time::Duration;

use serde_json::json;

use super::site::*;
use crate::support::{fixtures::*, *};

#[test]
fn a_rollback_brings_back_addons_and_hot_fixes_and_holds_until_another_release() {
    let node = Node::new();
    ship(&node, 1, &shop(1));
    node.apply();
    node.run("rollback --release site --yes")
        .exits(2)
        .says("no earlier version");
    node.patch("cm/web", json!({"data": {"version": "hot fix"}}));
    node.patch("cm/odd", json!({"data": {"greeting": "mine"}}));
    node.apply();
    ship(&node, 2, &shop(2));
    node.apply();
    assert!(runs_shop(&node, 2));
    node.patch("cm/config", json!({"data": {"greeting": "mine"}}));

    let audit = node.audit();
    node.run("rollback --release site")
        .ok()
        .says("release site 2 → 1")
        .says("- ConfigMap default/even");
    node.run("rollback --release site 7 --yes")
        .exits(2)
        .says("it keeps 1");
    node.run("rollback --release sitte --yes")
        .exits(2)
        .says("did you mean");
    audit.assert_no_writes();
    assert_eq!(standing(&node), "2 applied");

    node.run("rollback --release site --yes").ok();
    assert!(!node.exists("cm/even"));
    assert_eq!(
        node.field("cm/config", "/data"),
        json!({"version": "1", "greeting": "mine"})
    );
    assert_eq!(node.field("cm/web", "/data/version"), "hot fix");
    assert_eq!(node.field("cm/odd", "/data/greeting"), "mine");
    assert_eq!(
        (standing(&node).as_str(), &release(&node)["offered"]),
        ("1 held", &json!("2"))
    );
    node.assert_settled();
    node.run("wait --timeout 0s")
        .ok()
        .says("the release site is held");
    node.run("wait --release site")
        .exits(1)
        .says("has been rolled back");
    node.run("rollback site").exits(2).says("--release");
    node.run("wait --release sitte --timeout 0s")
        .exits(2)
        .says("did you mean");

    ship(&node, 4, &shop(4));
    node.apply();
    assert!(runs_shop(&node, 4));
    node.run("rollback --release site 2 --yes").ok();
    assert!(runs_shop(&node, 2));
    assert_eq!(standing(&node), "2 held");
}

#[test]
fn a_hot_fix_comes_back_although_its_object_has_moved_to_another_file() {
    let node = Node::new();
    ship(&node, 1, &vec![file("a.yaml", &[stamped("web", 1)])]);
    node.apply();
    node.patch("cm/web", json!({"data": {"version": "hot fix"}}));
    node.apply();
    ship(&node, 2, &vec![file("b.yaml", &[stamped("web", 2)])]);
    node.apply();
    assert_eq!(node.field("cm/web", "/data/version"), "2");
    node.run("rollback --release site --yes").ok();
    assert_eq!(node.field("cm/web", "/data/version"), "hot fix");
}

#[test]
fn a_rollback_goes_to_a_lower_version_and_only_to_one_that_is_still_whole() {
    let node = Node::new();
    let mut digests = Vec::new();
    for version in [1, 2, 3, 2] {
        ship(&node, version, &shop(version));
        node.apply();
        digests.push(release(&node)["digest"].as_str().unwrap().to_owned());
    }
    node.run("rollback --release site")
        .ok()
        .says("release site 2 → 1");

    std::fs::remove_file(
        node.state_dir()
            .join(format!("releases/{}.release", digests[0])),
    )
    .unwrap();
    node.run("rollback --release site --yes")
        .exits(2)
        .says("cannot go back");
    assert_eq!(standing(&node), "2 applied");
}

fn with_web(version: u32, image: &str) -> Files {
    [
        shop(version),
        vec![file("app.yaml", &[deployment("app", image)])],
    ]
    .concat()
}

fn with_automatic_rollback(timeout: &str) -> (Node, Daemon) {
    let node = Node::with_controllers();
    node.set("pruneAfter", "300ms");
    ship(&node, 1, &with_web(1, "app:1"));
    node.apply();
    node.run("wait --timeout 2m").ok();
    node.apply();
    node.set("rollback", "auto").set("rolloutTimeout", timeout);
    let daemon = node.start();
    (node, daemon)
}

#[test]
fn the_daemon_takes_an_unhealthy_release_back_once() {
    let (node, daemon) = with_automatic_rollback("3s");
    let kept = node.uid("cm/odd");
    ship(&node, 2, &with_web(2, "app:crashing"));
    until_standing(&node, "1 held");
    eventually("version 1 runs", || runs_shop(&node, 1));
    assert_eq!(node.container("deploy/app", "app")["image"], "app:1");
    assert_eq!(node.uid("cm/odd"), kept);
    node.run("status")
        .ok()
        .says("version 2 was not healthy within 3s");
    eventually("an Event tells of it", || {
        node.events("RolledBack").len() == 1
    });

    daemon.stop();
    node.set("rolloutTimeout", "10m");
    let _daemon = node.start();
    throughout(Duration::from_secs(2), "the rollback holds", || {
        runs_shop(&node, 1)
    });
    ship(&node, 4, &with_web(4, "app:4"));
    eventually("version 4 runs", || runs_shop(&node, 4));
    until_standing(&node, "4 applied");
}

#[test]
fn the_daemon_takes_a_release_back_that_is_refused_halfway() {
    let (node, _daemon) = with_automatic_rollback("1h");
    let client = serve_admission(|request| {
        let is_refused = request["dryRun"] != true && request["object"]["data"]["version"] == "2";
        Some(
            json!({"allowed": !(is_refused && request["name"] == "web"), "status": {"message": "not today"}}),
        )
    });
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
    node.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "gate"},
        "webhooks": [{
            "name": "gate.example.com", "clientConfig": client, "rules": [rule],
            "sideEffects": "NoneOnDryRun", "admissionReviewVersions": ["v1"],
        }],
    }));
    ship(&node, 2, &with_web(2, "app:2"));
    until_standing(&node, "1 held");
    eventually("version 1 runs", || runs_shop(&node, 1));
    node.run("status")
        .ok()
        .says("refused halfway")
        .says("not today");
}

#[test]
fn the_daemon_does_not_go_back_to_a_version_with_a_path_that_another_release_has_taken() {
    let node = Node::with_controllers();
    ship(&node, 1, &with_web(1, "app:1"));
    node.apply();
    ship(&node, 2, &with_web(2, "app:crashing"));
    node.write(
        "other.release",
        pack("other", 1, &vec![file("odd.yaml", &[stamped("others", 0)])]),
    );
    node.apply();
    node.set("rollback", "auto").set("rolloutTimeout", "1s");
    let daemon = node.start();
    daemon.wait_for_log("both bring odd.yaml");
    assert_eq!(standing(&node), "2 applied");
    assert!(node.exists("cm/others"));
}
