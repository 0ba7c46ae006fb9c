//! A drop-in keeps a later change of its file or bundle from taking effect, and manifestd says so.

use serde_json::json;

use super::{app, assert_mentions, image, lines_with, secret, workload};
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment, documents};

const MASKS: &str = "masks a change";

#[track_caller]
fn assert_masked(node: &Node, words: &[&str]) {
    for command in ["plan", "status", "apply", "status"] {
        assert_mentions(node.run(command).says(MASKS).text(), words);
    }
}

#[track_caller]
fn assert_nothing_is_masked(node: &Node) {
    for command in ["plan", "apply", "status"] {
        let output = node.run(command).text();
        assert!(!output.contains(MASKS), "{command}: {output}");
    }
}

#[test]
fn a_captured_image_masks_the_file_until_one_of_the_two_changes() {
    let node = Node::new();
    let ship = |image: &str| node.declare("web.yaml", &[deployment("web", image)]);
    let words = [
        "web.yaml.d/90-captured.yaml",
        "Deployment default/web",
        "containers[web].image",
    ];
    ship("web:1").apply();
    node.kubectl("set image deploy/web web=web:fix");
    node.run("capture web.yaml").ok();
    assert_nothing_is_masked(&node);

    ship("web:2");
    assert_masked(&node, &words);
    assert_eq!(image(&node, "web"), "web:fix");
    node.assert_settled();
    ship("web:fix");
    assert_nothing_is_masked(&node);
    ship("web:3");
    assert_masked(&node, &words);

    let newer = workload("web", "web:fix-2", "{resources: null}");
    node.declare("web.yaml.d/90-captured.yaml", &[newer]);
    assert_nothing_is_masked(&node);
    ship("web:4");
    assert_masked(&node, &words);
    node.rename("web.yaml.d/90-captured.yaml", "web.yaml.d/90-pinned.yaml");
    assert_nothing_is_masked(&node);
}

#[test]
fn the_daemon_logs_a_masked_bundle_upgrade_once() {
    let node = Node::with_bundle("v1");
    let daemon = node.start();
    node.apply();
    node.kubectl("set image deploy/demo demo=demo:fix");
    node.run("capture demo").ok();
    assert_nothing_is_masked(&node);

    node.switch_bundle("v2");
    assert_masked(
        &node,
        &["demo.yaml.d/90-captured.yaml", "containers[demo].image"],
    );
    assert!(!node.warnings("demo").contains("memory"));
    node.run("rollback demo --yes").ok();
    node.switch_bundle("v3");
    assert_masked(&node, &["containers[demo].image"]);
    assert_eq!(
        lines_with(&daemon.stop(), &[MASKS]),
        2,
        "once before the rollback, and once after it"
    );
}

#[test]
fn each_form_of_drop_in_masks_only_what_it_overrides() {
    let node = Node::new();
    let ship = |masked: &str, free: &str| {
        let fields = format!(
            "{{args: [{free}], command: [{masked}, {free}], env: [{{name: A, value: {masked}}}, {{name: B, value: {free}}}]}}"
        );
        let corefile = format!(".:53 {{\n    forward . {masked}\n    root {free}\n}}\n");
        let objects = [
            workload("web", "web:1", &fields),
            app(&format!("{{{masked}: key}}")),
            config_map("dns", json!({"Corefile": corefile})),
            secret("login", &format!("password-{masked}")),
        ];
        node.write("app.yaml", documents(&objects));
    };
    let drop_ins = "
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web, env: [{name: A, $patch: delete}]}]}}}
---
target: {kind: Deployment, name: web}
patch:
  - {op: add, path: /spec/template/spec/containers/0/args/-, value: --more}
  - {op: replace, path: /spec/template/spec/containers/0/command/0, value: ours}
---
{kind: ConfigMap, metadata: {name: app}, data: {$patch: replace, ours: key}}
---
{kind: Secret, metadata: {name: login}, stringData: {password: password-ours}}
";
    node.write("app.yaml.d/10.yaml", drop_ins)
        .write("app.yaml.d/20.corefile", "forward . 192.0.2.1\n");
    ship("one", "one");
    node.apply();
    ship("one", "two");
    assert_nothing_is_masked(&node);

    ship("three", "three");
    assert_masked(
        &node,
        &[
            "env[A].value",
            "command[0]",
            "data.three",
            "20.corefile",
            "stringData.password",
        ],
    );
    let warnings = node.warnings("app.yaml");
    for word in ["args", "env[B]", "password-"] {
        assert!(!warnings.contains(word), "{warnings}");
    }
}
