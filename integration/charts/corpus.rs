//! Eight projects' own charts, each compared with what `helm install` makes of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::web::{helm, helm_chart};
use crate::support::fixtures::with;
use crate::support::{Node, corpus, eventually, run};

fn archive(name: &str) -> PathBuf {
    let files = std::fs::read_dir(corpus("charts"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut found = files.filter(|path| {
        path.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with(name)
    });
    found.next().unwrap()
}

/// What a person could have declared, without either tool's marks and what the cluster fills in.
fn comparable(mut object: Value) -> Value {
    let is_mark = |key: &str| {
        [
            "manifestd.io/",
            "meta.helm.sh/",
            "deployment.kubernetes.io/",
            "deprecated.daemonset",
            "checksum/secret",
        ]
        .iter()
        .any(|mark| key.starts_with(mark))
            || key == "app.kubernetes.io/managed-by"
    };
    let unmarked = |entries: &Value| -> BTreeMap<String, Value> {
        let entries = entries.as_object().cloned().unwrap_or_default();
        entries
            .into_iter()
            .filter(|(key, _)| !is_mark(key))
            .collect()
    };
    let metadata = &object["metadata"];
    object["metadata"] = json!({"labels": unmarked(&metadata["labels"]), "annotations": unmarked(&metadata["annotations"])});
    if let Some(annotations) = object.pointer_mut("/spec/template/metadata/annotations") {
        *annotations = json!(unmarked(annotations));
    }
    for (key, value) in object
        .pointer_mut("/data")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        if key.ends_with("password") {
            *value = value.as_str().unwrap().len().into();
        }
    }
    for port in object
        .pointer_mut("/spec/ports")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        port["nodePort"] = Value::Null;
    }
    if object.get("aggregationRule").is_some() {
        object["rules"] = Value::Null;
    }
    with(
        object,
        json!({"status": null, "spec": {"clusterIP": null, "clusterIPs": null}}),
    )
}

/// The objects of a stream of manifests as they are live, by kind and name.
fn live(node: &Node, manifests: &str) -> BTreeMap<String, Value> {
    let list = node.kubectl_with("get -o json -f -", manifests);
    let list: Value = serde_json::from_str(&list).unwrap();
    let objects = list["items"].as_array().unwrap().iter().map(|object| {
        let metadata = &object["metadata"];
        (
            format!(
                "{} {} {}",
                object["kind"], metadata["namespace"], metadata["name"]
            ),
            comparable(object.clone()),
        )
    });
    objects.collect()
}

fn assert_equal_to_helms(node: &Node, name: &str, values: &Value) {
    let other = Node::with_controllers();
    other.put(&other.path("values.json"), values.to_string());
    let helm = |arguments: &[&str]| {
        run(helm(&other)
            .env("KUBECONFIG", other.kubeconfig())
            .args(arguments))
        .ok()
        .stdout
    };
    let chart = archive(name);
    let chart = chart.to_str().unwrap();
    helm(&["install", "web", chart, "--values=values.json"]);
    let manifests = format!(
        "{}\n---\n{}",
        helm(&["get", "manifest", "web"]),
        helm(&["show", "crds", chart])
    );
    let theirs = live(&other, &manifests);

    let status = node.addon("web.yaml");
    assert_eq!(status["objects"].as_array().unwrap().len(), theirs.len());
    for (id, ours) in live(node, &manifests) {
        assert_eq!(ours, theirs[&id], "{id}");
    }
}

fn prove(name: &str, values: Value) {
    let node = Node::with_controllers();
    node.write("web.tgz", std::fs::read(archive(name)).unwrap());
    let declare = |values: &Value| {
        node.declare(
            "web.yaml",
            &[helm_chart(json!({"chart": "./web.tgz", "values": values}))],
        )
    };
    declare(&values).apply();
    assert_equal_to_helms(&node, name, &values);
    node.assert_settled_once_healthy();

    let workloads = node.kubectl("get deploy,statefulsets --output name");
    let workload = workloads.lines().next().unwrap().replace(".apps", "");
    node.kubectl(&format!("set resources {workload} --limits=memory=1234Mi"));
    let secrets = || node.kubectl("get secrets --output jsonpath={.items[*].data}");
    let passwords = secrets();
    upgrade_chart(&node);
    assert_ne!(node.apply()["changes"], json!([]));
    assert!(
        node.get(&workload)["metadata"]["labels"]
            .to_string()
            .contains("99.0.0")
    );
    assert_eq!(
        node.field(
            &workload,
            "/spec/template/spec/containers/0/resources/limits/memory"
        ),
        "1234Mi"
    );
    assert_eq!(secrets(), passwords);

    let definitions = node.list("crd").len();
    node.remove("web.yaml");
    node.apply();
    if name == "longhorn" {
        assert!(node.exists(&workload), "it has a delete hook");
        node.run("prune --yes").ok();
    } else {
        assert_eq!(node.list("crd").len(), definitions);
    }
    eventually("the chart is removed", || {
        node.apply();
        !node.exists(&workload)
    });
}

/// Packs the chart again, as version 99.0.0 with all its subcharts.
fn upgrade_chart(node: &Node) {
    let script = "mkdir next; tar -xzf manifests/web.tgz -C next; \
        find next -name Chart.yaml -exec sed -i 's/^version: .*/version: 99.0.0/' {} +; \
        sed -i -E 's/^(-? +version:) .*/\\1 \"*\"/' next/*/Chart.yaml; tar -czf manifests/web.tgz -C next $(ls next)";
    run(std::process::Command::new("sh")
        .args(["-ec", script])
        .current_dir(node.path("")))
    .ok();
}

macro_rules! charts {
    ($($test:ident: $name:literal with $values:tt;)*) => {$(
        #[test]
        #[ignore = "needs TEST_CORPUS"]
        fn $test() {
            prove($name, json!($values));
        }
    )*};
}

charts! {
    podinfo: "podinfo" with {};
    traefik: "traefik" with {"service": {"spec": {"type": "ClusterIP"}}};
    ingress_nginx: "ingress-nginx" with {"controller": {"service": {"type": "ClusterIP"}}};
    cert_manager: "cert-manager" with {"crds": {"enabled": true}};
    longhorn: "longhorn" with {};
    postgresql: "postgresql" with {"primary": {"persistence": {"enabled": false}}};
    grafana: "grafana" with {};
    kube_prometheus_stack: "kube-prometheus-stack" with {};
}
