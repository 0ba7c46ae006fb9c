//! A mutating admission webhook on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::text;
use crate::support::pki;

const MIRROR: &str = "mirror.example/";

/// Starts a webhook that moves Deployments' images to a mirror and adds a sidecar, and gives its configuration.
pub(super) fn mirror_and_sidecar() -> Value {
    let certificate = CertificateDer::from_pem_file(&pki().certificate).unwrap();
    let key = PrivateKeyDer::from_pem_file(&pki().key).unwrap();
    #[expect(deprecated, reason = "ring is the only provider that kube builds in")]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let tls = Arc::new(
        builder
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
            thread::spawn(move || answer(stream));
        }
    });
    let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]});
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "mirror"},
        "webhooks": [{
            "name": "mirror.example.com", "clientConfig": {"url": url, "caBundle": pki().ca_base64()}, "rules": [rule],
            "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        }],
    })
}

fn answer(stream: impl Read + Write) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())
        .unwrap_or(0);
    let mut review: Value = serde_json::from_reader(stream.by_ref().take(length))?;

    let request = review["request"].take();
    let patch = BASE64_STANDARD.encode(mutation(&request["object"]).to_string());
    review["response"] =
        json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let body = review.to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    write!(
        stream.get_mut(),
        "{head}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.get_mut().flush()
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
