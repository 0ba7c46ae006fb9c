//! `diff` shows live edits, and `capture` turns them into drop-ins.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Machine, Mode, files_in, image, items, memory, raise_memory};
use crate::edits::matrix;
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment, yaml};

both_ways!(
    a_captured_edit_is_no_edit_any_more,
    a_corefile_edit_becomes_a_fragment
);

fn a_captured_edit_is_no_edit_any_more(mode: Mode) {
    let node = Machine::boot(Node::with_bundle("v1"), mode);
    node.run("capture demo").ok().says("no edits");
    raise_memory(&node, "demo");
    node.run("diff")
        .exits(1)
        .says("containers[demo].resources.limits.memory   100Mi → 300Mi (kubectl-set, ");
    let edit = &node.json("diff demo")["objects"][0]["edits"][0];
    assert_eq!(
        [&edit["declared"], &edit["live"], &edit["manager"]],
        ["100Mi", "300Mi", "kubectl-set"]
    );
    humantime::parse_rfc3339(edit["time"].as_str().unwrap()).unwrap();

    let printed = node.run("capture demo --stdout").ok().stdout;
    let smallest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: demo, namespace: default},
        spec: {template: {spec: {containers: [{name: demo, resources: {limits: {memory: 300Mi}}}]}}}}";
    let mut found = yaml(&printed);
    found["metadata"]["namespace"] = "default".into();
    assert_eq!(found, yaml(smallest));
    assert!(files_in(&node.dir()).is_empty());

    let template = node.field("deploy/demo", "/spec/template");
    assert_eq!(node.json("capture demo")["written"], true);
    assert_eq!(
        fs::read_to_string(node.dir().join("demo.yaml.d/90-captured.yaml")).unwrap(),
        printed
    );
    node.run("diff").ok();
    node.apply();
    node.run("diff").ok();
    assert_eq!(node.field("deploy/demo", "/spec/template"), template);

    node.switch_bundle("v2").apply();
    assert_eq!(image(&node, "demo"), "demo:2");
    assert_eq!(memory(&node, "demo"), "300Mi");
    // The value is the drop-in's now, and goes with it.
    node.remove("demo.yaml.d").apply();
    assert_eq!(memory(&node, "demo"), "110Mi");
}

fn a_corefile_edit_becomes_a_fragment(mode: Mode) {
    let node = Machine::boot(Node::new().embedded(), mode);
    let corefile = || node.field("cm/kube-system/coredns", "/data/Corefile");
    let edited = corefile()
        .as_str()
        .unwrap()
        .replace("    errors\n", "    errors\n    log\n")
        .replace("cache 30", "cache 90");
    node.patch(
        "cm/kube-system/coredns",
        json!({"data": {"Corefile": edited}}),
    );
    node.run("diff coredns")
        .exits(1)
        .says("+    log\n")
        .says("-    cache 30\n");

    node.run("capture coredns.yaml")
        .ok()
        .says("coredns.yaml.d/90-captured.corefile");
    let files = files_in(&node.dir());
    assert_eq!(files.len(), 1);
    assert!(!String::from_utf8_lossy(files.values().next().unwrap()).contains("forward"));
    node.apply();
    node.run("diff").ok();
    assert_eq!(corefile(), edited);
}

#[test]
fn a_capture_applies_last_and_overwrites_nothing() {
    let node = Node::new();
    let replicas = "{kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}";
    node.declare("apps/web.yaml", &[deployment("web", "web:1")])
        .write("apps/web.yaml.d/scale.yaml", replicas)
        .apply();
    for (count, files) in [(5, 3), (7, 4)] {
        let before = files_in(&node.dir());
        node.patch("deploy/web", json!({"spec": {"replicas": count}}));
        node.run("capture ./apps/web.yaml").ok();
        let after = files_in(&node.dir());
        assert_eq!(after.len(), files);
        for (path, content) in &before {
            assert_eq!(after[path], *content, "{}", path.display());
        }
        assert_eq!(node.json("render")["items"][0]["spec"]["replicas"], count);
        node.apply();
    }

    node.patch("deploy/web", json!({"spec": {"replicas": 8}}));
    node.write("apps/web.yaml.d/zzz.yaml", replicas)
        .run("capture apps/web.yaml")
        .ok()
        .says("spec.replicas is not captured");
}

/// What a person could have edited: no status, and none of the server's or a tool's records.
fn content(mut object: Value) -> Value {
    let mut metadata = json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    let is_record = |key: &str| {
        key.starts_with("manifestd.io/")
            || key.ends_with("/last-applied-configuration")
            || key.ends_with("/revision")
    };
    for section in ["labels", "annotations"] {
        let mut entries = metadata[section].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| !is_record(key));
        metadata[section] = entries.into();
    }
    object["metadata"] = metadata;
    object["status"] = Value::Null;
    object
}

#[test]
fn every_edit_of_the_matrix_is_captured_and_moves_to_a_second_cluster() {
    // A restart is not shown as an edit, and a Secret's values are never written out.
    let (uncaptured, cases): (Vec<_>, Vec<_>) = matrix::cases()
        .into_iter()
        .filter(|case| case.name != "rollout-restart")
        .partition(|case| case.object().starts_with("Secret/"));
    let contents = |node: &Node| {
        cases
            .iter()
            .map(|case| content(node.get(&case.object())))
            .collect::<Vec<_>>()
    };
    let assert_contents = |node: &Node, expected: &[Value]| {
        for (case, expected) in cases.iter().zip(expected) {
            assert_eq!(
                content(node.get(&case.object())),
                *expected,
                "{}",
                case.name
            );
        }
    };
    let edited_objects = |node: &Node| -> Vec<String> {
        let diff = node.json("diff");
        let objects = items(&diff["objects"]);
        let mut names: Vec<String> = objects
            .iter()
            .map(|object| object["name"].as_str().unwrap().into())
            .collect();
        names.sort();
        names
    };

    let first = matrix::edited_node();
    let edited = contents(&first);
    assert_eq!(edited_objects(&first).len(), cases.len() + uncaptured.len());
    first
        .run(&format!("capture {}", matrix::ADDON))
        .ok()
        .says("not captured");
    let mut uncaptured: Vec<_> = uncaptured.iter().map(|case| case.name).collect();
    uncaptured.sort();
    assert_eq!(
        edited_objects(&first),
        uncaptured,
        "{}",
        first.run("diff").stdout
    );
    first.apply();
    assert_eq!(
        edited_objects(&first),
        uncaptured,
        "{}",
        first.run("diff").stdout
    );
    // A pod restarts only when its template changes.
    assert_contents(&first, &edited);
    let files = files_in(&first.dir());
    drop(first);

    let second = Node::new();
    for (path, content) in files {
        second.write(path.to_str().unwrap(), content);
    }
    matrix::ship(&second, matrix::EDITED_RELEASE).apply();
    assert_contents(&second, &edited);
    second.run("diff").ok();
}

#[test]
fn a_drop_in_is_no_more_readable_than_its_file_in_a_base_directory() {
    let node = Node::new();
    let file = node.path("base/app.yaml");
    let object = config_map("app", json!({"key": "private"}));
    node.put(&file, object.to_string())
        .set("baseDirs", [node.path("base")])
        .apply();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    node.patch("cm/app", json!({"data": {"key": "edited"}}));

    node.run("capture app.yaml").ok();
    let written = node
        .dir()
        .join("app.yaml.d/90-captured.yaml")
        .metadata()
        .unwrap();
    assert_eq!(written.permissions().mode() & 0o777, 0o600);
}
