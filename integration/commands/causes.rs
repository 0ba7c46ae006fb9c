//! A plan names the one thing that changed.

use std::path::Path;

use serde_json::json;

use super::{files_in, items};
use crate::support::fixtures::{annotated, config_map, demo, documents};
use crate::support::{Node, Output};

/// Fails unless there are changes, and `cause` is the only cause of each. Gives the plan's text.
#[track_caller]
fn assert_cause(node: &Node, command: &str, cause: &str) -> Output {
    let plan = node.json(command);
    assert!(!items(&plan["changes"]).is_empty(), "{plan:#}");
    for change in items(&plan["changes"]) {
        assert_eq!(change["causes"], json!([cause]), "{change:#}");
    }
    node.run(command).exits(1)
}

#[test]
fn an_upgrade_of_manifestd_is_named_with_both_versions_and_the_kept_edits() {
    let node = Node::new();
    let version = older_coredns(&node);
    node.apply();
    node.kubectl("-n kube-system set resources deploy/coredns --limits memory=300Mi");
    assert_cause(node.unset("bundleDir"), "plan coredns", "bundle")
        .says(&format!(
            "bundle 0.0.1 → {version}, because manifestd was upgraded; your files and settings did not change"
        ))
        .says("…/coredns:v1.13.2 → …/coredns:")
        .says("kept: containers[coredns].resources.limits.memory = 300Mi (kubectl-set, ")
        .says("1 to update, 1 edit kept.");
}

/// Gives the node the catalogue of an earlier manifestd, and returns today's version of its one addon.
fn older_coredns(node: &Node) -> String {
    let today = Node::offline().embedded();
    let image = today.run("images coredns").ok().stdout;
    let version = today.addon("coredns")["version"]
        .as_str()
        .unwrap()
        .to_owned();
    for (path, text) in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests/coredns")) {
        let text = String::from_utf8(text)
            .unwrap()
            .replace(image.trim(), "registry.k8s.io/coredns/coredns:v1.13.2");
        node.put(
            &node.bundle_dir().join("coredns").join(path),
            text.replace(&format!("version: {version}"), "version: 0.0.1"),
        );
    }
    version
}

#[test]
fn a_file_a_drop_in_and_a_setting_are_told_apart() {
    let node = Node::new();
    let declare = |size: &str| {
        node.declare(
            "app.yaml",
            &[config_map("app", json!({"size": size, "site": "%{SITE}%"}))],
        )
    };
    declare("1").set("vars.SITE", "north").apply();

    assert_cause(declare("2"), "plan", "file");
    node.apply();
    node.write(
        "app.yaml.d/10.yaml",
        "{kind: ConfigMap, metadata: {name: app}, data: {size: '3'}}",
    );
    assert_cause(&node, "plan", "drop-in").says("drop-in");
    node.apply();
    assert_cause(node.set("vars.SITE", "south"), "plan", "settings").says("north → south");
    node.apply();
    assert_cause(node.remove("app.yaml.d"), "plan", "drop-in");
}

#[test]
fn settings_and_drop_ins_of_a_bundle_are_not_blamed_on_the_bundle() {
    let node = Node::new().embedded().applied();
    assert_cause(node.set("registry", "registry.example"), "plan", "settings").says("settings");
    node.unset("registry");
    assert_cause(&node, "plan --disable metrics-server", "settings");
    assert_cause(&node, "plan --enable limit-range", "settings");
    assert_cause(
        node.write("coredns.yaml.d/10.corefile", "log\n"),
        "plan",
        "drop-in",
    )
    .says("+    log");
}

#[test]
fn an_object_that_changes_for_two_causes_names_both() {
    let node = Node::with_bundle("v1").applied();
    node.switch_bundle("v2").write(
        "demo.yaml.d/10.yaml",
        "{kind: ConfigMap, metadata: {name: demo}, data: {a: b}}",
    );
    let plan = node.json("plan");
    let causes = |kind: &str| {
        items(&plan["changes"])
            .iter()
            .find(|change| change["kind"] == kind)
            .unwrap()["causes"]
            .clone()
    };
    assert_eq!(causes("ConfigMap"), json!(["drop-in", "bundle"]));
    assert_eq!(causes("Deployment"), json!(["bundle"]));
    assert!(!node.run("plan").stdout.contains("did not change"));
}

#[test]
fn a_deleted_object_is_missing_and_an_edit_under_enforce_is_drift() {
    let node = Node::new();
    let app = annotated(
        config_map("app", json!({"a": "1"})),
        "manifestd.io/mode",
        "enforce",
    );
    node.declare("app.yaml", &[app]).apply();
    node.patch("cm/app", json!({"data": {"a": "mine"}}));
    assert_cause(&node, "plan", "drift").says("displaced: data.a = mine");
    node.delete("cm/app");
    assert_cause(&node, "plan", "missing");
}

#[test]
fn a_cluster_upgrade_can_be_previewed() {
    let node = Node::with_bundle("v1");
    let variant = node.bundle_dir().join("demo/next");
    node.put(
        &variant.join("addon.yaml"),
        "{version: 1.0.0, description: Later, enabled: true, kubernetes: '>=1.90'}",
    );
    node.put(&variant.join("objects.yaml"), documents(&demo(2)))
        .apply();

    for version in ["1.90", "v1.90.2+k3s1"] {
        assert_cause(
            &node,
            &format!("plan --kubernetes-version {version}"),
            "kubernetes-version",
        )
        .says("demo:1 → demo:2")
        .says("Kubernetes 1.90");
    }
    node.run("plan --kubernetes-version 1.89").ok();
    node.run("plan --kubernetes-version latest")
        .exits(2)
        .says("such as 1.35");
    node.assert_settled();
}
