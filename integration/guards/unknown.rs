//! What cannot be read is unknown, and that must not be taken for empty.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::app;
use crate::support::Node;
use crate::support::fixtures::{config_map, crd, custom, documents, namespace, with};

#[test]
fn a_namespace_or_crd_is_not_pruned_from_under_a_broken_or_skipped_addon() {
    let node = Node::new();
    node.declare("definitions.yaml", &[crd("Widget"), namespace("shop")]);
    node.declare("widget.yaml", &[custom("Widget", "widget", json!({}))]);
    node.declare(
        "app.yaml",
        &[with(app("red"), json!({"metadata": {"namespace": "shop"}}))],
    )
    .apply();

    node.remove("definitions.yaml")
        .write("widget.yaml", "a: [")
        .rename("app.yaml", "app.yaml.skip");
    assert_eq!(node.json("prune --yes")["changes"], json!([]));
    assert!(node.exists("widget/widget"));
    assert!(
        node.field("ns/shop", "/metadata/deletionTimestamp")
            .is_null()
    );
}

#[test]
fn nothing_is_pruned_that_may_have_moved_to_where_it_cannot_be_seen() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")]).apply();
    let stays = |why: &str| {
        node.run("apply").says(why);
        assert!(node.exists("cm/app"));
    };

    node.rename("app.yaml", "apps/app.yaml");
    fs::set_permissions(node.dir().join("apps"), fs::Permissions::from_mode(0o777)).unwrap();
    stays("apps cannot be read, and may declare it");

    node.remove("apps");
    fs::File::create(node.dir().join("huge.yaml"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    stays("huge.yaml cannot be read, and may declare it");

    node.remove("huge.yaml")
        .write("b.yaml.skip", "")
        .write("b.yaml", documents(&[app("red")]) + "---\na: [");
    stays("b.yaml cannot be read, and mentions it");

    node.remove("b.yaml").apply();
    assert!(!node.exists("cm/app"));
}

#[test]
fn apply_yes_on_one_addon_leaves_the_others_guarded_against_a_failed_mount() {
    let node = Node::with_bundle("v1");
    node.declare("app.yaml", &[app("red")]).apply();
    fs::rename(node.dir(), node.path("unmounted")).unwrap();

    node.switch_bundle("v2").run("apply demo --yes").ok();
    assert_eq!(node.field("cm/demo", "/data/release"), "2");
    node.run("apply").says("may be a failed mount");
    assert!(node.exists("cm/app"));
}

#[test]
fn an_upgrade_without_a_catalogue_applies_no_file() {
    let node = Node::with_bundle("v1").applied();
    node.put(&node.bundle_dir().join("demo/addon.yaml"), "version: [");
    node.declare("app.yaml", &[config_map("app", json!({}))]);

    node.run("upgrade --yes").exits(1).says("addon.yaml");
    assert!(!node.exists("cm/app"));
}
