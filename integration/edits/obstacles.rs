//! A cluster that cannot take an object yet: the rest goes on, and the object follows by itself.

use serde_json::{Value, json};

use super::{app, assert_mentions, colour, node_with, object_status, text};
use crate::support::fixtures::{config_map, crd, custom, namespace, with};
use crate::support::{Node, eventually};

/// Hands `example.com/VERSION` to a Service without endpoints.
fn dead_api(version: &str) -> Value {
    json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": format!("{version}.example.com")},
        "spec": {
            "group": "example.com", "version": version, "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "default", "name": "nowhere"}, "insecureSkipTLSVerify": true,
        },
    })
}

#[test]
fn an_aggregated_api_that_is_down_delays_and_prunes_nothing() {
    let node = node_with(&[crd("Widget"), custom("Widget", "app", json!({}))]);
    let uid = node.uid("widget/app");
    for version in ["v1", "v2"] {
        let object = format!("apiservice/{version}.example.com");
        eventually("the CRD's API is registered", || node.exists(&object));
        // Without its label the server no longer keeps it local.
        node.patch(
            &object,
            json!({"metadata": {"labels": null}, "spec": dead_api(version)["spec"]}),
        );
    }
    let status_of_list = || {
        let path = "/apis/example.com/v1/widgets";
        let (status, _) = node.request("GET", path, "application/json", &Value::Null);
        status
    };
    eventually("the API is down", || status_of_list() == 503);

    let audit = node.audit();
    node.declare("other.yaml", &[app("red")]).run("apply");
    assert_eq!(colour(&node), "red");
    assert!(audit.writes().iter().all(|write| write.verb != "delete"));

    for version in ["v1", "v2"] {
        node.patch(
            &format!("apiservice/{version}.example.com"),
            json!({"spec": {"service": null, "insecureSkipTLSVerify": null}}),
        );
    }
    eventually("the API is back", || status_of_list() == 200);
    eventually("apply succeeds", || node.run("apply").code == 0);
    assert_eq!(node.uid("widget/app"), uid);
    node.declare("app.yaml", &[crd("Widget")]).apply();
    assert!(!node.exists("widget/app"), "it stayed in the inventory");
}

#[test]
fn an_unrelated_api_that_is_down_fails_nothing() {
    let node = Node::new();
    node.create(&dead_api("v9"));
    node.declare("app.yaml", &[app("red")]).apply();
    assert_eq!(colour(&node), "red");
    node.assert_settled();
}

#[test]
fn a_custom_resource_waits_for_a_crd_that_someone_installs_later() {
    let node = Node::new();
    let _daemon = node
        .declare(
            "app.yaml",
            &[custom("Widget", "early", json!({})), app("red")],
        )
        .start();
    eventually("the rest is applied", || node.exists("cm/app"));
    eventually("status names the kind", || {
        text(&node.addon("app.yaml")["message"]).contains("Widget")
    });

    node.create(&crd("Widget"));
    eventually("it is applied", || node.exists("widget/early"));
}

#[test]
fn an_object_waits_for_a_namespace_that_someone_creates_later() {
    let node = Node::new();
    let _daemon = node
        .declare(
            "app.yaml",
            &[with(app("red"), json!({"metadata": {"namespace": "shop"}}))],
        )
        .start();
    eventually("status names the namespace", || {
        text(&node.addon("app.yaml")["message"]).contains("shop")
    });
    node.create(&namespace("shop"));
    eventually("it is applied", || node.exists("cm/shop/app"));
}

fn webhook_without_pods() -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "guard"},
        "webhooks": [{
            "name": "guard.example.com", "clientConfig": {"service": {"namespace": "default", "name": "nowhere"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
            "objectSelector": {"matchLabels": {"guarded": "yes"}},
            "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
        }],
    })
}

fn guarded() -> Value {
    with(
        config_map("guarded", json!({})),
        json!({"metadata": {"labels": {"guarded": "yes"}}}),
    )
}

#[test]
fn an_object_that_a_webhook_without_pods_rejects_is_retried() {
    let node = Node::new();
    node.create(&webhook_without_pods());
    eventually("the webhook is in force", || {
        let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
        let (status, _) = node.request("POST", path, "application/json", &guarded());
        status == 500
    });

    let _daemon = node.declare("app.yaml", &[guarded(), app("red")]).start();
    eventually("the rest is applied", || node.exists("cm/app"));
    eventually("status names the webhook", || {
        text(&node.addon("app.yaml")["message"]).contains("guard.example.com")
    });
    node.delete("ValidatingWebhookConfiguration/guard");
    eventually("it is applied", || node.exists("cm/guarded"));
}

#[test]
fn a_webhook_is_applied_after_the_objects_that_it_would_reject() {
    let node = Node::new();
    let audit = node.audit();
    node.declare("a.yaml", &[webhook_without_pods()])
        .declare("b.yaml", &[guarded(), namespace("shop")])
        .apply();
    let order: Vec<_> = audit
        .object_writes()
        .into_iter()
        .map(|write| write.name)
        .collect();
    assert_eq!(order.last().unwrap(), "guard", "{order:?}");
}

#[test]
fn an_object_that_is_stuck_terminating_is_created_once_it_has_gone() {
    let node = node_with(&[app("red")]);
    let uid = node.uid("cm/app");
    node.patch(
        "cm/app",
        json!({"metadata": {"finalizers": ["example.com/stuck"]}}),
    );
    node.delete("cm/app");
    let _daemon = node.set("recreateAfter", "100ms").start();
    eventually("status says so", || {
        object_status(&node, "app.yaml", "app")["state"] == "terminating"
    });
    assert_mentions(&node.addon("app.yaml").to_string(), &["example.com/stuck"]);

    node.patch("cm/app", json!({"metadata": {"finalizers": null}}));
    eventually("it is created anew", || {
        node.try_get("cm/app")
            .is_some_and(|live| live["metadata"]["uid"] != uid)
    });
}

#[test]
fn an_object_whose_namespace_is_terminating_is_created_once_that_ends() {
    let node = node_with(&[
        namespace("shop"),
        with(app("red"), json!({"metadata": {"namespace": "shop"}})),
    ]);
    node.delete("ns/shop");
    node.delete("cm/shop/app");
    let _daemon = node.set("recreateAfter", "100ms").start();
    eventually("status says so", || {
        node.addon("app.yaml").to_string().contains("terminat")
    });
    assert!(!node.exists("cm/shop/app"));

    let finalized = with(node.get("ns/shop"), json!({"spec": {"finalizers": []}}));
    let path = "/api/v1/namespaces/shop/finalize";
    let (status, reply) = node.request("PUT", path, "application/json", &finalized);
    assert_eq!(status, 200, "{reply}");
    eventually("both are created anew", || node.exists("cm/shop/app"));
}
