//! Values from a sops file reach the cluster, and never the disk.

use serde_json::json;

use super::web::*;
use crate::files::sops::{encrypt_keys, new_key, state};
use crate::support::Node;
use crate::support::fixtures::config_map;

fn config(value: &str) -> String {
    serde_yaml::to_string(&helm_config(json!({"values": {"data": {"token": value}}}))).unwrap()
}

#[test]
fn the_render_is_stored_encrypted_and_a_boot_runs_no_helm() {
    let node = with_web(Node::new(), json!({"secret": "random"}));
    let recipient = new_key(&node, "age.key");
    let encrypt = |value| encrypt_keys(&node, &recipient, "site.yaml", &config(value), "^values$");
    encrypt("first-clear-value");
    node.declare(
        "web.yaml.d/site.yaml",
        &[config_map("web", json!({"site": "shop"}))],
    )
    .apply();
    let password = secret_value(&node, "password");
    encrypt("second-clear-value");
    assert!(!node.run("plan").text().contains("clear-value"));
    node.apply();
    assert_eq!(node.get("cm/web")["data"]["token"], "second-clear-value");

    without_helm(&node, "rollback web.yaml --yes").ok();
    let data = json!({"greeting": "hello", "site": "shop", "token": "first-clear-value"});
    assert_eq!(node.get("cm/web")["data"], data);
    assert_eq!(secret_value(&node, "password"), password);
    let stored = state(&node);
    assert!(stored.contains("ENC[") && !stored.contains("clear-value"));

    node.run("check --no-decrypt")
        .ok()
        .says("some of its input is encrypted");
    node.write(
        "charts/web/templates/bad.yaml",
        "{{ fail .Values.data.token }}",
    );
    let failure = node.run("apply").exits(1).says("web/templates/bad.yaml");
    assert!(!failure.text().contains("clear-value"));
}
