//! Pods follow their configuration: a workload rolls once when a ConfigMap or Secret that it uses changes.

use serde_json::{Value, json};

use super::{app, assert_mentions, edit_data, secret, wait_until_healthy, workload};
use crate::support::fixtures::{annotated, deployment, documents, with, yaml};
use crate::support::{Node, eventually};

const ANNOTATION: &str = "manifestd.io/restart-on-change";

/// A Deployment that takes its variables from `cm/app`.
fn reader(name: &str, image: &str) -> Value {
    workload(name, image, "{envFrom: [{configMapRef: {name: app}}]}")
}

fn following(workload: Value) -> Value {
    annotated(workload, ANNOTATION, "true")
}

/// How many pod templates the Deployment has had.
fn rollouts(node: &Node, name: &str) -> usize {
    let generation = node.field(&format!("deploy/{name}"), "/metadata/generation");
    eventually("the controller has seen the Deployment", || {
        node.field(&format!("deploy/{name}"), "/status/observedGeneration")
            .as_u64()
            >= generation.as_u64()
    });
    let sets = node.list("replicasets");
    sets.iter()
        .filter(|set| set["metadata"]["labels"]["app"] == name)
        .count()
}

fn template(node: &Node, workload: &str) -> Value {
    node.field(workload, "/spec/template")
}

#[test]
fn a_workload_rolls_once_and_wait_waits_for_it() {
    let node = Node::with_controllers();
    let ship = |tax: &str| {
        let objects = [
            app(&format!("{{tax: '{tax}'}}")),
            following(reader("web", "web:1")),
            reader("plain", "plain:1"),
        ];
        node.declare("app.yaml", &objects);
    };
    ship("19");
    node.apply();
    wait_until_healthy(&node);

    ship("7");
    node.hold_pods("web:1");
    let restarts = node.json("plan")["restarts"].clone();
    assert_eq!(restarts.as_array().unwrap().len(), 1);
    assert_eq!(restarts[0]["name"], "web");
    node.run("plan")
        .exits(1)
        .says("restart")
        .says("Deployment default/web");
    node.run("apply")
        .ok()
        .says("Deployment default/plain keeps the old values");
    node.run("wait --timeout 0s")
        .exits(1)
        .says("Deployment default/web");
    node.release_pods("web:1");
    wait_until_healthy(&node);

    assert_eq!([rollouts(&node, "web"), rollouts(&node, "plain")], [2, 1]);
    assert_eq!(node.edits("app.yaml"), [""; 0]);
    node.apply();
    node.assert_settled();

    // Neither a later write to the workload nor a reset takes the mark off its pods.
    let scaled = with(
        following(reader("web", "web:1")),
        json!({"spec": {"replicas": 2}}),
    );
    let before = template(&node, "deploy/web");
    node.declare("app.yaml", &[app("{tax: '7'}"), scaled])
        .apply();
    node.run("reset app.yaml --yes").ok();
    assert_eq!(template(&node, "deploy/web"), before);
}

#[test]
fn the_daemon_rolls_each_kind_of_workload_in_any_addon() {
    let node = Node::with_controllers();
    node.set("restartOnChange", true);
    let variable =
        "{env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]}";
    let set = with(
        workload("db", "db:1", variable),
        json!({"kind": "StatefulSet", "spec": {"serviceName": "db"}}),
    );
    let projected = "{kind: DaemonSet, spec: {replicas: null, template: {spec: {volumes: [{name: login, projected: {sources: [{secret: {name: login}}]}}]}}}}";
    let agent = with(deployment("agent", "agent:1"), yaml(projected));
    let pulling = with(
        deployment("puller", "puller:1"),
        yaml("spec: {template: {spec: {imagePullSecrets: [{name: login}]}}}"),
    );
    let opted_out = annotated(workload("batch", "batch:1", variable), ANNOTATION, "false");
    node.bundle("agent", "1.0.0", documents(&[agent]))
        .declare("users.yaml", &[set, pulling, opted_out])
        .declare("held.yaml", &[workload("held", "held:1", variable)])
        .declare("login.yaml", &[secret("login", "first")]);
    let daemon = node.start();
    wait_until_healthy(&node);
    node.write("held.yaml.skip", "").apply();

    node.hold_pods("db:1");
    let audit = node.audit();
    node.declare("login.yaml", &[secret("login", "second")]);
    daemon.wait_for_log("StatefulSet default/db restarted");
    node.run("wait login.yaml --timeout 0s")
        .exits(1)
        .says("StatefulSet default/db");
    node.release_pods("db:1");
    wait_until_healthy(&node);

    let mut written: Vec<String> = audit
        .object_writes()
        .into_iter()
        .map(|write| write.name)
        .collect();
    written.sort();
    assert_eq!(written, ["agent", "db", "login"]);
    assert_mentions(
        daemon.log(),
        &[
            "Deployment default/batch",
            "the old values of Secret default/login",
        ],
    );
    // The mark is a time, and so says nothing of the Secret's values.
    let marks = template(&node, "sts/db")["metadata"]["annotations"].clone();
    for mark in marks.as_object().unwrap().values() {
        humantime::parse_rfc3339(mark.as_str().unwrap()).unwrap();
    }
}

#[test]
fn changes_that_arrive_together_cost_one_rollout() {
    let node = Node::with_controllers();
    let both = "{envFrom: [{configMapRef: {name: app}}, {secretRef: {name: login}}]}";
    let ship = |word: &str, image: &str| {
        let near = following(workload("near", image, both));
        let far = following(workload("far", image, both));
        node.declare("app.yaml", &[app(&format!("{{word: {word}}}")), near])
            .declare("far.yaml", &[far])
            .declare("login.yaml", &[secret("login", word)])
            .apply();
        [rollouts(&node, "near"), rollouts(&node, "far")]
    };
    assert_eq!(ship("a", "web:1"), [1, 1]);
    assert_eq!(ship("b", "web:1"), [2, 2], "a ConfigMap and a Secret");
    let audit = node.audit();
    assert_eq!(ship("c", "web:2"), [3, 3], "those and the image");

    // A pod that starts before its configuration is written would keep the old values.
    let order: Vec<String> = audit
        .object_writes()
        .into_iter()
        .map(|write| write.resource)
        .collect();
    assert_eq!(order[2..], ["deployments", "deployments"]);
    node.run("rollback login.yaml --yes").ok();
    assert_eq!(rollouts(&node, "far"), 4);
}

#[test]
fn only_a_change_of_content_by_manifestd_restarts_anything() {
    let node = Node::with_controllers();
    node.declare("app.yaml", &[app("{tax: '19'}"), reader("web", "web:1")])
        .apply();
    let objects = |tax: &str| {
        [
            annotated(app(&format!("{{tax: '{tax}'}}")), "note", "new"),
            following(reader("web", "web:1")),
        ]
    };
    node.declare("app.yaml", &objects("19")).apply();
    node.set("restartOnChange", true).apply();
    let daemon = node.lose_store().start();
    node.apply();
    let second = Node::on(node.cluster(), "node-b");
    second
        .set("restartOnChange", true)
        .declare("app.yaml", &objects("19"))
        .apply();
    edit_data(&node, "{extra: edit}");
    node.apply();
    assert_eq!(rollouts(&node, "web"), 1);

    node.declare("app.yaml", &objects("7")).apply();
    second.declare("app.yaml", &objects("7")).apply();
    daemon.stop();
    node.lose_store().apply();
    assert_eq!(rollouts(&node, "web"), 2);

    node.run("reset app.yaml --yes").ok();
    assert_eq!(
        rollouts(&node, "web"),
        3,
        "dropping the edit changes the content"
    );
}

#[test]
fn a_workload_that_depends_on_its_configuration_rolls_once_and_can_be_mended() {
    let node = Node::with_controllers();
    let release = |tax: u32, image: &str, note: &str| {
        let web = annotated(following(reader("web", image)), "note", note);
        node.declare("settings.yaml", &[app(&format!("{{tax: '{tax}'}}"))])
            .declare(
                "web.yaml",
                &[annotated(web, "manifestd.io/depends-on", "settings")],
            )
            .apply();
    };
    release(1, "web:never-ready", "old");
    release(2, "web:never-ready", "old");
    assert_eq!(rollouts(&node, "web"), 2);

    release(3, "web:2", "old");
    wait_until_healthy(&node);
    assert_eq!(rollouts(&node, "web"), 3);

    release(4, "web:2", "a change that rolls nothing by itself");
    assert_eq!(rollouts(&node, "web"), 4);
}

#[test]
fn creating_a_configuration_restarts_the_pods_that_run_with_other_values() {
    let node = Node::with_controllers();
    let optional = "{envFrom: [{configMapRef: {name: app, optional: true}}]}";
    let workloads = [
        workload("lenient", "web:1", optional),
        reader("strict", "web:1"),
    ];
    node.set("restartOnChange", true)
        .declare("web.yaml", &workloads)
        .apply();
    let ship = |tax: &str| {
        node.declare("app.yaml", &[app(&format!("{{tax: '{tax}'}}"))])
            .apply();
        [rollouts(&node, "lenient"), rollouts(&node, "strict")]
    };
    assert_eq!(ship("19"), [2, 1], "only one of them ran without it");

    node.delete("cm/app");
    assert_eq!(ship("19"), [2, 1], "it comes back as it was");
    node.delete("cm/app");
    assert_eq!(ship("7"), [3, 2], "it comes back changed");

    edit_data(&node, "{tax: '0'}");
    assert_eq!(ship("7"), [3, 2]);
    node.delete("cm/app");
    assert_eq!(ship("7"), [4, 3], "it comes back without its edit");
}

#[test]
fn a_restart_that_a_marker_holds_back_is_made_when_the_marker_goes() {
    let node = Node::with_controllers();
    let second = Node::on(node.cluster(), "node-b");
    let ship = |tax: u32| {
        node.declare("app.yaml", &[app(&format!("{{tax: '{tax}'}}"))]);
        node.run("apply").ok()
    };
    for node in [&node, &second] {
        node.declare("web.yaml", &[following(reader("web", "web:1"))])
            .apply();
    }
    ship(1);

    for (marked, before) in [(&node, 1), (&second, 2)] {
        marked.write("web.yaml.skip", "").apply();
        for tax in [2, 3] {
            ship(tax).says("once the .skip marker is removed");
        }
        node.run("wait app.yaml").ok();
        assert_eq!(rollouts(&node, "web"), before);

        let _daemon = node.start();
        marked.remove("web.yaml.skip");
        if before == 2 {
            second.apply();
        }
        eventually("it restarts", || rollouts(&node, "web") == before + 1);
        wait_until_healthy(&node);
    }

    node.write("web.yaml.skip", "");
    ship(4);
    node.kubectl("rollout restart deploy/web");
    node.remove("web.yaml.skip").apply();
    assert_eq!(rollouts(&node, "web"), 4, "a person has made up for it");
}
