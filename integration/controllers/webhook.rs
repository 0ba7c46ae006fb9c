//! A validating admission webhook on loopback, whose answer a test can change.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::support::fixtures::{config_map, with};
use crate::support::{Node, eventually, pki};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Allow,
    Deny,
    /// The connection is closed without an answer.
    Down,
}

pub(super) struct Webhook {
    url: String,
    verdict: Arc<Mutex<Verdict>>,
}

impl Webhook {
    pub(super) fn start(verdict: Verdict) -> Self {
        let certificate = CertificateDer::from_pem_file(&pki().certificate).unwrap();
        let key = PrivateKeyDer::from_pem_file(&pki().key).unwrap();
        #[expect(deprecated, reason = "ring is the only provider that kube builds in")]
        let builder =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let builder = builder.with_no_client_auth();
        let tls = Arc::new(builder.with_single_cert(vec![certificate], key).unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        let verdict = Arc::new(Mutex::new(verdict));
        let shared = Arc::clone(&verdict);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                let verdict = *shared.lock().unwrap();
                thread::spawn(move || answer(stream, verdict));
            }
        });
        Self { url, verdict }
    }

    pub(super) fn set(&self, verdict: Verdict) {
        *self.verdict.lock().unwrap() = verdict;
    }

    /// The configuration `guard`, which sends it the objects that are [`guarded`] with `label`.
    pub(super) fn configuration(&self, label: &str) -> Value {
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]});
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "guard"},
            "webhooks": [{
                "name": "guard.example.com", "clientConfig": {"url": self.url, "caBundle": pki().ca_base64()},
                "rules": [rule], "objectSelector": {"matchLabels": {"guarded": label}},
                "admissionReviewVersions": ["v1"], "sideEffects": "None",
            }],
        })
    }
}

pub(super) fn guarded(object: Value, label: &str) -> Value {
    with(object, json!({"metadata": {"labels": {"guarded": label}}}))
}

/// Waits until the server refuses what is [`guarded`] with `label`. It learns of a new rule by a watch.
pub(super) fn await_refusals(node: &Node, label: &str) {
    let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
    let probe = guarded(config_map("probe", json!({})), label);
    eventually("admission refuses", || {
        node.request("POST", path, "application/json", &probe).0 >= 400
    });
}

fn answer(stream: impl Read + Write, verdict: Verdict) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut length = 0;
    for line in stream.by_ref().lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        if let Some(number) = line.strip_prefix("Content-Length: ") {
            length = number.parse().unwrap();
        }
    }
    let mut review: Value = serde_json::from_reader(stream.by_ref().take(length))?;
    if verdict == Verdict::Down {
        return Ok(());
    }

    let request = review["request"].take();
    review["response"] = json!({
        "uid": request["uid"], "allowed": verdict == Verdict::Allow, "status": {"message": "not on a Friday"},
    });
    let body = review.to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    let stream = stream.get_mut();
    write!(
        stream,
        "{head}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.flush()
}
