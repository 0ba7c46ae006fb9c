//! `check` needs no cluster, and agrees with a real API server on what is refused.

use serde_json::{Value, json};

use super::typed;
use crate::support::fixtures::{annotated, config_map, deployment, with};
use crate::support::{Node, run};

fn object(api_version: &str, kind: &str, rest: Value) -> Value {
    with(
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}),
        rest,
    )
}

fn secret(rest: Value) -> Value {
    object("v1", "Secret", rest)
}

fn service(spec: Value) -> Value {
    object("v1", "Service", json!({"spec": spec}))
}

fn with_metadata(metadata: Value) -> Value {
    object("v1", "ConfigMap", json!({"metadata": metadata}))
}

fn with_spec(spec: Value) -> Value {
    with(deployment("a", "a:1"), json!({"spec": spec}))
}

fn with_pod(pod: Value) -> Value {
    with_spec(json!({"template": {"spec": pod}}))
}

fn with_container(fields: Value) -> Value {
    with_pod(json!({"containers": [with(json!({"name": "a", "image": "a:1"}), fields)]}))
}

fn job_spec(policy: Value) -> Value {
    let pod = with(
        json!({"containers": [{"name": "a", "image": "a:1"}]}),
        json!({"restartPolicy": policy}),
    );
    json!({"template": {"spec": pod}})
}

fn cron_job(schedule: &str) -> Value {
    let spec = json!({"schedule": schedule, "jobTemplate": {"spec": job_spec(json!("Never"))}});
    object("batch/v1", "CronJob", json!({"spec": spec}))
}

#[rustfmt::skip]
fn refused() -> Vec<Value> {
    vec![
        secret(json!({"data": {"k": "hunter2!"}})),
        secret(json!({"data": {"k": "aHVudGVyMg"}})),
        secret(json!({"data": {"k": "aHVu dGVy"}})),
        secret(json!({"stringData": {"a/b": "hunter2"}})),
        secret(json!({"stringdata": {"k": "hunter2"}})),
        secret(json!({"type": "kubernetes.io/tls", "stringData": {"tls.key": "hunter2"}})),
        secret(json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "hunter2"}})),
        config_map("a", json!({"a key": "v"})),
        config_map("a", json!({"k": "v".repeat((1 << 20) + 1)})),
        object("v1", "ConfigMap", json!({"binaryData": {"k": "?"}})),
        object("v1", "ConfigMap", json!({"binaryData": {"k": "dg=="}, "data": {"k": "v"}})),
        object("v1", "ConfigMap", json!({"spec": {"k": "v"}})),
        with_metadata(json!({"name": "My_Map"})),
        with_metadata(json!({"namespace": "Default"})),
        with_metadata(json!({"labels": {"k": "two words"}})),
        with_metadata(json!({"labels": {"a/b/c": "v"}})),
        with_metadata(json!({"annotations": {"a key": "v"}})),
        with_metadata(json!({"annotations": {"k": "v".repeat(256 << 10)}})),
        object("v1", "Namespace", json!({"metadata": {"name": "a.b"}})),
        object("v1", "Deployment", json!({})),
        object("v1", "Configmap", json!({})),
        object("extensions/v1beta1", "Ingress", json!({})),
        object("policy/v1beta1", "PodDisruptionBudget", json!({})),
        service(json!({"ports": [{"port": 70000}]})),
        service(json!({"ports": [{"port": "80"}]})),
        service(json!({"ports": [{"port": 80}, {"port": 81}]})),
        service(json!({"ports": [{"port": 80, "targetPort": "8080"}]})),
        service(json!({"ports": [{"port": 80}], "type": "nodeport"})),
        with_spec(json!({"replica": 2})),
        with_spec(json!({"replicas": -1})),
        with_spec(json!({"replicas": "2"})),
        with_spec(json!({"selector": null})),
        with_spec(json!({"selector": {"matchLabels": {"other": "label"}}})),
        with_pod(json!({"restartPolicy": "Never"})),
        with_pod(json!({"containers": []})),
        with_pod(json!({"volumes": [{"name": "v"}, {"name": "v"}]})),
        with_container(json!({"image": null})),
        with_container(json!({"name": "Web"})),
        with_container(json!({"command": "sh"})),
        with_container(json!({"imagePullPolicy": "always"})),
        with_container(json!({"volumeMount": [{"name": "v", "mountPath": "/v"}]})),
        with_container(json!({"volumeMounts": [{"name": "v", "mountPath": "/v"}]})),
        with_container(json!({"ports": [{"containerPort": 80, "name": "much-too-long-a-name"}]})),
        with_container(json!({"resources": {"limits": {"memory": "128MB"}}})),
        object("batch/v1", "Job", json!({"spec": job_spec(Value::Null)})),
        cron_job("0 3 * *"),
    ]
}

#[rustfmt::skip]
fn accepted() -> Vec<Value> {
    let rbac = "rbac.authorization.k8s.io/v1";
    vec![
        secret(json!({"data": {"wrapped": "aHVu\r\ndGVy\n", "spare-bits": "dh==", "empty": ""}})),
        secret(json!({"data": {"k": "dg=="}, "stringData": {"k": "wins"}})),
        secret(json!({"type": "kubernetes.io/tls", "data": {"tls.crt": "", "tls.key": ""}})),
        config_map("a.b-c", json!({".env": "v", "A_b.c": "v"})),
        with_metadata(json!({"labels": {"a.example/B_c": ""}, "annotations": {"A.Example/b": "any text"}})),
        object(rbac, "ClusterRole", json!({"metadata": {"name": "system:My_Role", "namespace": "Ignored"}})),
        object("v1", "LimitRange", json!({})),
        service(json!({"clusterIP": "None"})),
        service(json!({"type": "", "ports": [{"port": 80, "targetPort": "http", "protocol": ""}]})),
        service(json!({"ports": [{"port": 80, "targetPort": 0, "name": "longer-than-fifteen-letters"}]})),
        with_spec(json!({"replicas": 0, "template": {"metadata": {"creationTimestamp": null}}})),
        with(deployment("a", "a:1"), json!({"status": {"replicas": 1}})),
        with_container(json!({"resources": {"limits": {"cpu": 0.5, "memory": "1e9"}, "requests": {"cpu": "+.1"}}})),
        with_container(json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]})),
        with_container(json!({"ports": [{"containerPort": 80}, {"containerPort": 80}]})),
        object("batch/v1", "Job", json!({"spec": job_spec(json!("OnFailure"))})),
        cron_job("@daily"),
    ]
}

/// The files, one an object, that `check` and that the API server refuse.
fn verdicts(objects: &[Value]) -> [Vec<usize>; 2] {
    let node = Node::new();
    for (index, object) in objects.iter().enumerate() {
        node.write(&format!("{index}.json"), object.to_string());
    }
    let report = node.json("check");
    assert!(!report.to_string().contains("hunter2"), "{report}");
    let problems = report["problems"].as_array().unwrap();
    let by_check = |index: &usize| {
        problems
            .iter()
            .any(|problem| problem["file"] == format!("{index}.json"))
    };
    let by_server = |index: &usize| {
        let mut create = node.kubectl_command();
        create.args(["create", "--dry-run=server", "-o", "name", "-f"]);
        run(create.arg(node.dir().join(format!("{index}.json"))))
            .stdout
            .is_empty()
    };
    [
        (0..objects.len()).filter(by_check).collect(),
        (0..objects.len()).filter(by_server).collect(),
    ]
}

#[test]
fn check_refuses_what_the_server_refuses() {
    let objects = refused();
    let all: Vec<_> = (0..objects.len()).collect();
    assert_eq!(verdicts(&objects), [all.clone(), all]);
}

#[test]
fn check_accepts_what_the_server_accepts() {
    assert_eq!(verdicts(&accepted()), [[0; 0], [0; 0]]);
}

#[test]
fn a_repeated_key_or_a_part_of_an_object_is_only_a_warning() {
    let node = Node::offline();
    let env = json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]});
    node.declare("env.yaml", &[with_container(env)]).declare(
        "part.yaml",
        &[object(
            "apps/v1",
            "Deployment",
            json!({"metadata": {"name": "b"}, "spec": {"replicas": 2}}),
        )],
    );
    node.run("check")
        .ok()
        .says("the env name A is set twice")
        .says("can only update a Deployment that exists");
}

#[test]
fn a_refusal_names_the_line_of_its_field() {
    let node = Node::offline();
    node.write(
        "s.yaml",
        typed("s", "hunter2!").replace("ConfigMap", "Secret"),
    );
    for command in ["check", "check manifests/s.yaml"] {
        node.run(command)
            .exits(1)
            .says("s.yaml:6: Secret default/s: .data.k is not base64");
    }
}

#[test]
fn check_finds_a_dependency_that_is_missing_or_circular() {
    let node = Node::offline();
    let depend = |name: &str, on: &str| {
        let object = annotated(config_map(name, json!({})), "manifestd.io/depends-on", on);
        node.declare(&format!("{name}.yaml"), &[object]);
    };
    node.write("database.yaml", typed("database", "v"));
    depend("web", "database");
    node.run("check").ok();
    depend("web", "databsae.yaml");
    node.run("check manifests")
        .exits(1)
        .says(r#"did you mean "database.yaml"?"#);
    depend("web", "elsewhere.yaml");
    node.run("check").exits(1).says("no such addon");
    node.run("check manifests").ok().says("no such addon");
    depend("web", "database");
    depend("database", "web.yaml");
    node.run("check")
        .exits(1)
        .says("web.yaml → database.yaml → web.yaml");
}

#[test]
fn check_refuses_a_coredns_custom_that_would_stop_coredns() {
    let node = Node::offline().embedded();
    let declare = |data: Value| {
        let custom = with(
            config_map("coredns-custom", data),
            json!({"metadata": {"namespace": "kube-system"}}),
        );
        node.declare("custom.yaml", &[custom])
    };
    let hosts = "hosts {\n 192.0.2.9 nas.example\n fallthrough\n}\n";
    declare(json!({"nas.server": format!("nas.example {{\n{hosts}}}\n"), "log.override": "log\n"}))
        .run("check")
        .ok();
    declare(json!({"nas.override": hosts}));
    for command in ["check", "check manifests/custom.yaml"] {
        node.run(command)
            .exits(1)
            .says("custom.yaml:")
            .says("`hosts` may appear only once");
    }
    node.run("check --disable coredns").ok();
}
