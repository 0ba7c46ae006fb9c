//! A validating admission webhook on loopback, whose answer a test can change.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::fixtures::{config_map, with};
use crate::support::{Node, eventually, serve_admission};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Allow,
    Deny,
    /// The connection is closed without an answer.
    Down,
}

pub(super) struct Webhook {
    client_config: Value,
    verdict: Arc<Mutex<Verdict>>,
}

impl Webhook {
    pub(super) fn start(verdict: Verdict) -> Self {
        let verdict = Arc::new(Mutex::new(verdict));
        let shared = Arc::clone(&verdict);
        let client_config = serve_admission(move |_| match *shared.lock().unwrap() {
            Verdict::Allow => Some(json!({"allowed": true})),
            Verdict::Deny => {
                Some(json!({"allowed": false, "status": {"message": "not on a Friday"}}))
            }
            Verdict::Down => None,
        });
        Self {
            client_config,
            verdict,
        }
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
                "name": "guard.example.com", "clientConfig": self.client_config,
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
