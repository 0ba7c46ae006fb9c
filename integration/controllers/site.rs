//! A node beside the controllers, and the objects that several stories share.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::fixtures::{annotated, deployment, with};
use crate::support::{Daemon, Node, eventually};

/// Runs the test `$name` once with the daemon and once with commands alone.
macro_rules! with_daemon_and_commands {
    ($name:ident) => {
        mod $name {
            use crate::controllers::site::Site;

            #[test]
            fn daemon() {
                super::$name(&Site::with_daemon());
            }

            #[test]
            fn commands() {
                super::$name(&Site::with_commands());
            }
        }
    };
}
pub(super) use with_daemon_and_commands;

pub(super) struct Site {
    daemon: Option<Daemon>,
    node: Node,
}

impl Deref for Site {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl Site {
    pub(super) fn with_commands() -> Self {
        Self {
            daemon: None,
            node: Node::with_controllers(),
        }
    }

    pub(super) fn with_daemon() -> Self {
        let node = Node::with_controllers();
        node.set("pruneAfter", "300ms")
            .set("recreateAfter", "300ms");
        Self {
            daemon: Some(node.start()),
            node,
        }
    }

    /// Waits until `holds`. The daemon must get there by itself; without one, `apply` is repeated.
    #[track_caller]
    pub(super) fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        eventually(what, || {
            if self.daemon.is_none() {
                self.run("apply");
            }
            holds()
        });
    }

    /// Like [`Self::until`], but one `apply` must be enough, and must succeed.
    #[track_caller]
    pub(super) fn in_one_run(&self, what: &str, mut holds: impl FnMut() -> bool) {
        if self.daemon.is_some() {
            return eventually(what, holds);
        }
        let applied = self.run("apply").ok();
        assert!(holds(), "it is not true that {what}:\n{}", applied.text());
    }

    #[track_caller]
    pub(super) fn until_healthy(&self) {
        self.until("all addons are applied and healthy", || {
            self.run("wait --timeout 1s").code == 0
        });
    }

    /// Waits until `status` has these words about the addon.
    #[track_caller]
    pub(super) fn until_status_says(&self, addon: &str, words: &str) {
        self.until(&format!("the status of {addon} says {words:?}"), || {
            self.addon(addon).to_string().contains(words)
        });
    }
}

/// Whether the object exists and nobody has asked to delete it.
pub(super) fn stands(node: &Node, object: &str) -> bool {
    node.try_get(object)
        .is_some_and(|found| found["metadata"]["deletionTimestamp"].is_null())
}

/// The body that the addon's history has saved of an object; null if there is none.
pub(super) fn saved_body(node: &Node, addon: &str, kind: &str, name: &str) -> Value {
    let history = node.json(&format!("history {addon} --show-secrets"));
    let revisions = history["revisions"].as_array().unwrap();
    let mut saved = revisions
        .iter()
        .flat_map(|revision| revision["saved"].as_array().unwrap());
    saved
        .rfind(|saved| saved["kind"] == kind && saved["name"] == name)
        .map_or(Value::Null, |saved| saved["body"].clone())
}

/// Why `status` lists the object of this name as an orphan, if it does.
pub(super) fn orphan_reason(node: &Node, name: &str) -> Option<String> {
    let status = node.status();
    let orphans = status["orphaned"].as_array().unwrap();
    let orphan = orphans.iter().find(|orphan| orphan["name"] == name)?;
    orphan["reason"].as_str().map(str::to_owned)
}

/// The entry of `changes` in a plan for the object of this name; null if there is none.
pub(super) fn change<'a>(plan: &'a Value, name: &str) -> &'a Value {
    let changes = plan["changes"].as_array().unwrap();
    let found = changes.iter().find(|change| change["name"] == name);
    found.unwrap_or(&Value::Null)
}

pub(super) fn in_namespace(object: Value, namespace: &str) -> Value {
    with(object, json!({"metadata": {"namespace": namespace}}))
}

pub(super) fn depending_on(object: Value, addon: &str) -> Value {
    annotated(object, "manifestd.io/depends-on", addon)
}

pub(super) fn with_finalizer(object: Value) -> Value {
    let metadata = json!({"finalizers": ["example.com/clean-up"]});
    with(object, json!({"metadata": metadata}))
}

/// `object` with an owner reference to each of the live `owners`.
pub(super) fn owned_by(object: Value, owners: &[&Value]) -> Value {
    let reference = |owner: &&Value| {
        json!({
            "apiVersion": owner["apiVersion"], "kind": owner["kind"],
            "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
        })
    };
    let references: Value = owners.iter().map(reference).collect();
    with(object, json!({"metadata": {"ownerReferences": references}}))
}

/// A Deployment with these fields in its pod's spec.
pub(super) fn workload(name: &str, image: &str, pod: Value) -> Value {
    let spec = json!({"template": {"spec": pod}});
    with(deployment(name, image), json!({"spec": spec}))
}

pub(super) fn pod(name: &str, spec: Value) -> Value {
    let containers = json!({"containers": [{"name": name, "image": "pod:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": with(containers, spec)})
}

pub(super) fn service(name: &str, spec: Value) -> Value {
    let ports = json!({"ports": [{"port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": with(ports, spec)})
}

pub(super) fn node_port_service(name: &str, port: u16) -> Value {
    let ports = json!([{"port": 80, "nodePort": port}]);
    service(name, json!({"type": "NodePort", "ports": ports}))
}

pub(super) fn account(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
}

pub(super) fn secret(name: &str, password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}})
}

pub(super) fn claim(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    })
}

/// The ResourceQuota `limits`, which allows so many of `resource`.
pub(super) fn quota(resource: &str, limit: u32) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "limits"},
        "spec": {"hard": {resource: limit.to_string()}},
    })
}

/// Waits until the controller has counted so many of `resource` against [`quota`].
pub(super) fn await_quota_usage(node: &Node, resource: &str, used: u32) {
    eventually("the quota is counted", || {
        node.field("quota/limits", "/status/used")[resource] == used.to_string().as_str()
    });
}
