//! Files are pushed under the marker at the top of the directory.

use serde_json::json;

use super::{app, assert_mentions, data, edit_data, image, workload};
use crate::support::fixtures::{config_map, yaml};
use crate::support::{Node, eventually};

#[test]
fn a_push_beats_the_edits_that_were_seen_before_the_marker() {
    let node = Node::new();
    let release = |number: u32| {
        let keys = format!(
            "{{early: v{number}, removed: v{number}, late: v{number}, again: v{number}, other: v1}}"
        );
        node.declare(
            "app.yaml",
            &[app(&keys), workload("web", &format!("web:{number}"), "{}")],
        );
    };
    release(1);
    let daemon = node.start();
    node.apply();
    edit_data(&node, "{early: fix, removed: null, again: fix, other: fix}");
    node.kubectl("set image deploy/web web=web:fix");
    daemon.wait_for_log("data.early appeared");
    daemon.wait_for_log("image appeared");

    node.write(".skip", "");
    eventually("the marker is seen", || {
        node.addon("app.yaml")["state"] == "skipped"
    });
    release(2);
    edit_data(&node, "{late: fix, again: second}");
    node.apply();
    node.remove(".skip");

    eventually("the push is applied", || {
        image(&node, "web") == "web:2" && data(&node)["early"] == "v2"
    });
    assert_eq!(
        data(&node),
        yaml("{early: v2, removed: v2, late: fix, again: second, other: fix}")
    );
    node.run("history app.yaml").says("web:fix");
    node.assert_settled();
    assert_mentions(node.warnings("app.yaml"), &["data.late", "data.again"]);
}

#[test]
fn without_a_daemon_an_edit_is_seen_by_apply() {
    let node = Node::with_bundle("v1");
    node.declare("app.yaml", &[app("{seen: v1, unseen: v1}")])
        .apply();
    edit_data(&node, "{seen: fix}");
    node.patch(
        "cm/demo",
        json!({"data": {"greeting": "fix", "release": "fix"}}),
    );
    node.apply();

    node.write(".skip", "").apply();
    edit_data(&node, "{unseen: fix}");
    node.declare("app.yaml", &[app("{seen: v2, unseen: v2}")])
        .declare(
            "demo.yaml.d/10.yaml",
            &[config_map("demo", json!({"greeting": "moin"}))],
        )
        .switch_bundle("v2")
        .apply();
    node.remove(".skip").apply();

    assert_eq!(data(&node), yaml("{seen: v2, unseen: fix}"));
    // The drop-in is a person's word, and the bundle's release is only a default.
    assert_eq!(
        node.field("cm/demo", "/data"),
        yaml("{greeting: moin, release: fix}")
    );
}

#[test]
fn wait_fails_while_a_forgotten_marker_holds_back_a_change() {
    let node = Node::new();
    let first = [app("{tax: '19'}")];
    let other = [config_map("other", json!({}))];
    node.declare("app.yaml", &first)
        .declare("other.yaml", &other)
        .apply();
    let passes = || node.run("wait --timeout 0s").ok();
    let fails_for = |addon: &str| {
        node.run("wait --timeout 0s")
            .exits(1)
            .says(addon)
            .says(".skip")
    };

    node.write(".skip", "");
    passes();
    node.declare("app.yaml", &[app("{tax: '7'}")]);
    fails_for("app.yaml");
    node.write("app.yaml", "data: [");
    fails_for("app.yaml");
    node.declare("app.yaml", &first)
        .declare("new.yaml", &[config_map("new", json!({}))]);
    fails_for("new.yaml");
    node.remove("new.yaml").remove("other.yaml");
    fails_for("other.yaml");
    node.declare("other.yaml", &other).lose_store();
    passes();

    node.declare("app.yaml", &[app("{tax: '7'}")]);
    let _daemon = node.start();
    fails_for("app.yaml");
    // A marker for one addon is meant to stay.
    node.rename(".skip", "app.yaml.skip");
    passes();
}
