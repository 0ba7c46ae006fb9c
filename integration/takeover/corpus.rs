//! Other projects' charts, which Helm has installed, are adopted with nothing but their marks changed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::fixtures::{Helm, helm_chart, release_secrets};
use crate::support::{Node, corpus};

/// What decides about the pods, the Jobs that have run, and the passwords and certificates.
fn essentials(node: &Node) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for kind in [
        "deploy",
        "sts",
        "jobs",
        "secrets",
        "validatingwebhookconfigurations",
    ] {
        for live in node.list(kind) {
            let name = live["metadata"]["name"].as_str().unwrap();
            if !name.starts_with("sh.helm.") && !name.starts_with("manifestd-hooks-") {
                let content = json!([
                    live["metadata"]["uid"],
                    live["spec"],
                    live["data"],
                    live["webhooks"]
                ]);
                found.insert(format!("{kind}/{name}"), content);
            }
        }
    }
    found
}

fn adopt(program: &str, archive: &str, values: Value) {
    let node = Node::with_controllers();
    let chart = std::fs::read(corpus("charts").join(archive)).unwrap();
    node.write("web.tgz", chart)
        .put(&node.path("values.json"), values.to_string());
    Helm::new(&node, program)
        .run("install web manifests/web.tgz --values values.json")
        .ok();
    let before = essentials(&node);

    let spec = json!({"chart": "./web.tgz", "values": values});
    node.declare("web.yaml", &[helm_chart("web", spec)]);
    let adopted = node.run("adopt web.yaml --yes -o json").ok().json();
    assert!(adopted["hooks"].as_array().is_none_or(Vec::is_empty));
    node.assert_settled_once_healthy();
    assert_eq!(node.addon("web.yaml")["state"], "applied");
    assert_eq!(node.edits("web.yaml"), [""; 0]);
    assert_eq!(essentials(&node), before);
    assert!(release_secrets(&node).is_empty());
}

#[test]
#[ignore = "needs TEST_CORPUS"]
fn postgresql_keeps_its_password() {
    let values = json!({"primary": {"persistence": {"enabled": false}}});
    adopt("helm-3", "postgresql-17.1.0.tgz", values);
}

#[test]
#[ignore = "needs TEST_CORPUS"]
fn grafana_keeps_its_checksums() {
    adopt("helm", "grafana-10.5.15.tgz", json!({}));
}

#[test]
#[ignore = "needs TEST_CORPUS"]
fn ingress_nginx_runs_no_hook() {
    let values = json!({"controller": {"service": {"type": "ClusterIP"}}});
    adopt("helm-3", "ingress-nginx-4.15.1.tgz", values);
}
