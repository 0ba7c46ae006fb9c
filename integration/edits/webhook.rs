//! A mutating admission webhook on loopback.

use base64::prelude::*;
use serde_json::{Value, json};

use super::text;
use crate::support::serve_admission;

const MIRROR: &str = "mirror.example/";

/// Starts a webhook that moves Deployments' images to a mirror and adds a sidecar, and gives its configuration.
pub(super) fn mirror_and_sidecar() -> Value {
    let client_config = serve_admission(|request| {
        let patch = BASE64_STANDARD.encode(mutation(&request["object"]).to_string());
        Some(json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}))
    });
    let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]});
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "mirror"},
        "webhooks": [{
            "name": "mirror.example.com", "clientConfig": client_config, "rules": [rule],
            "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        }],
    })
}

fn mutation(deployment: &Value) -> Value {
    let path = "/spec/template/spec/containers";
    let mut containers = deployment
        .pointer(path)
        .and_then(Value::as_array)
        .unwrap()
        .clone();
    if !containers
        .iter()
        .any(|container| container["name"] == "sidecar")
    {
        containers.push(json!({"name": "sidecar", "image": "sidecar:1"}));
    }
    for container in &mut containers {
        container["image"] = format!(
            "{MIRROR}{}",
            text(&container["image"]).trim_start_matches(MIRROR)
        )
        .into();
    }
    json!([{"op": "replace", "path": path, "value": containers}])
}
