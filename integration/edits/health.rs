//! Health, and `manifestd.io/depends-on`, which waits for it.

use std::time::Duration;

use serde_json::{Value, json};

use super::{app, assert_mentions, node_with, object_status, text};
use crate::support::fixtures::{annotated, config_map, crd, custom, deployment, with, yaml};
use crate::support::{Node, eventually, throughout};

/// A ConfigMap that makes its addon depend on `addons`.
fn depending_on(addons: &str, name: &str) -> Value {
    annotated(
        config_map(name, json!({})),
        "manifestd.io/depends-on",
        addons,
    )
}

/// The names of the objects of `app.yaml` that are not healthy, sorted.
fn not_healthy(node: &Node) -> Vec<String> {
    let addon = node.addon("app.yaml");
    let objects = addon["objects"].as_array().unwrap().iter();
    let mut names: Vec<_> = objects
        .filter(|object| object["health"] != "healthy")
        .map(|object| text(&object["name"]))
        .collect();
    names.sort();
    names
}

#[test]
fn each_kind_is_healthy_once_its_controller_says_so() {
    let pod = yaml("{restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}");
    let claim = yaml("{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}");
    let object = |version: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let node = node_with(&[
        app("red"),
        crd("Widget"),
        custom("Widget", "widget", json!({})),
        deployment("deployment", "app:1"),
        with(
            deployment("daemons", "app:1"),
            json!({"kind": "DaemonSet", "spec": {"replicas": null}}),
        ),
        with(
            deployment("set", "app:1"),
            json!({"kind": "StatefulSet", "spec": {"serviceName": "set"}}),
        ),
        object("batch/v1", "Job", "job", json!({"template": {"spec": pod}})),
        object("v1", "Pod", "pod", pod),
        object("v1", "PersistentVolumeClaim", "claim", claim),
    ]);
    let is_true = |kind: &str| json!({"type": kind, "status": "True"});
    node.set_status(
        "widget/widget",
        json!({"conditions": [{"type": "Ready", "status": "False", "message": "no fuel"}]}),
    );
    assert_eq!(
        not_healthy(&node),
        [
            "claim",
            "daemons",
            "deployment",
            "job",
            "pod",
            "set",
            "widget"
        ]
    );
    assert_eq!(node.addon("app.yaml")["health"], "unhealthy");
    assert_mentions(
        &text(&object_status(&node, "app.yaml", "widget")["message"]),
        &["no fuel"],
    );

    node.set_all_ready();
    node.set_status("widget/widget", json!({"conditions": [is_true("Ready")]}));
    node.set_status(
        "pod/pod",
        json!({"phase": "Running", "conditions": [is_true("Ready")]}),
    );
    node.set_status("pvc/claim", json!({"phase": "Bound"}));
    let time = "2020-01-01T00:00:00Z";
    let done = [is_true("SuccessCriteriaMet"), is_true("Complete")];
    node.set_status(
        "job/job",
        json!({"succeeded": 1, "startTime": time, "completionTime": time, "conditions": done}),
    );
    assert_eq!(not_healthy(&node), [""; 0]);
    assert_eq!(node.addon("app.yaml")["health"], "healthy");
}

#[test]
fn a_status_of_an_older_generation_does_not_count() {
    let objects = |n: u32| {
        [
            crd("Widget"),
            custom("Widget", "widget", json!({"size": n})),
            deployment("web", &format!("web:{n}")),
        ]
    };
    let node = node_with(&objects(1));
    node.set_ready("deploy/web");
    node.set_status(
        "widget/widget",
        json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    assert_eq!(not_healthy(&node), [""; 0]);
    node.declare("app.yaml", &objects(2)).apply();
    assert_eq!(not_healthy(&node), ["web", "widget"]);
}

#[test]
fn an_api_service_without_endpoints_is_unhealthy() {
    let node = node_with(&[yaml(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com},
          spec: {group: example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
                 service: {namespace: default, name: nowhere}, insecureSkipTLSVerify: true}}",
    )]);
    assert_eq!(not_healthy(&node), ["v1.example.com"]);
}

#[test]
fn an_addon_waits_for_the_health_of_those_it_depends_on() {
    let node = Node::with_bundle("v1");
    node.declare("db.yaml", &[deployment("db", "db:1")])
        .declare("app.yaml", &[depending_on("db.yaml, demo", "app")]);
    let _daemon = node.start();
    eventually("the others are applied", || {
        node.exists("deploy/db") && node.exists("deploy/demo")
    });
    node.set_ready("deploy/demo");
    eventually("status says what it waits for", || {
        text(&node.addon("app.yaml")["message"]).contains("db.yaml")
    });
    assert_eq!(node.addon("app.yaml")["state"], "pending");
    throughout(Duration::from_millis(500), "it waits", || {
        !node.exists("cm/app")
    });

    node.set_ready("deploy/db");
    eventually("it is applied", || node.exists("cm/app"));
}

#[test]
fn one_apply_follows_a_chain_of_addons_that_are_healthy_at_once() {
    let node = Node::new();
    node.declare("a.yaml", &[depending_on("b.yaml", "a")])
        .declare("b.yaml", &[depending_on("c.yaml", "b")]);
    let audit = node.audit();
    node.declare("c.yaml", &[config_map("c", json!({}))])
        .apply();
    let order: Vec<_> = audit
        .object_writes()
        .into_iter()
        .map(|write| write.name)
        .collect();
    assert_eq!(order, ["c", "b", "a"]);
}

#[test]
fn a_cycle_or_an_unknown_name_is_an_error_that_names_it() {
    let node = Node::new();
    node.declare("a.yaml", &[depending_on("b.yaml", "a")])
        .declare("b.yaml", &[depending_on("a.yaml", "b")]);
    node.declare("c.yaml", &[depending_on("nowhere.yaml", "c")])
        .declare("app.yaml", &[app("red")])
        .run("apply")
        .exits(1);

    assert_mentions(
        &text(&node.addon("a.yaml")["message"]),
        &["cycle", "a.yaml", "b.yaml"],
    );
    assert_mentions(&text(&node.addon("c.yaml")["message"]), &["nowhere.yaml"]);
    assert_eq!(
        ["a", "b", "c", "app"].map(|name| node.exists(&format!("cm/{name}"))),
        [false, false, false, true]
    );
}

#[test]
fn a_claim_that_waits_for_its_first_pod_holds_nothing_up() {
    let class = |name: &str, mode: &str| json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}, "provisioner": "example.com/disks", "volumeBindingMode": mode});
    let claim = |name: &str| {
        let spec = yaml("{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}");
        let spec = with(spec, json!({"storageClassName": name}));
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
    };
    let node = node_with(&[class("late", "WaitForFirstConsumer"), claim("late")]);
    node.declare("user.yaml", &[depending_on("app.yaml", "user")])
        .apply();
    assert!(node.exists("cm/user"));

    node.patch(
        "pvc/late",
        json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "node-a"}}}),
    );
    node.declare(
        "app.yaml",
        &[
            class("late", "WaitForFirstConsumer"),
            claim("late"),
            class("now", "Immediate"),
            claim("now"),
        ],
    );
    node.apply();
    assert_eq!(not_healthy(&node), ["late", "now"]);
}
