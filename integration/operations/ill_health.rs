//! An addon does not come up, and every place that an operator looks at says why.

use std::time::Duration;

use serde_json::{Value, json};

use super::{assert_mentions, lines_with, wait_until_healthy};
use crate::support::fixtures::{crd, custom, deployment, job, with, yaml};
use crate::support::{Behaviour, Node, eventually, throughout};

fn ready_condition(node: &Node, addon: &str) -> String {
    let record = node.record(addon).unwrap_or_default();
    let mut conditions = record["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == "Ready")
        .map(Value::to_string)
        .unwrap_or_default()
}

fn events_with(node: &Node, text: &str) -> usize {
    node.events("Unhealthy")
        .iter()
        .filter(|message| message.contains(text))
        .count()
}

/// Each addon with its one object, the `reason` of its cause, and words of the cause's message.
fn ailing() -> [(&'static str, Value, &'static str, &'static str); 5] {
    let set = with(
        deployment("db", "db:crashing"),
        json!({"kind": "StatefulSet", "spec": {"serviceName": "db"}}),
    );
    let no_account = with(
        deployment("api", "api:1"),
        yaml("spec: {template: {spec: {serviceAccountName: nobody}}}"),
    );
    [
        (
            "pull.yaml",
            deployment("web", "web:unpullable"),
            "ImagePullBackOff",
            "cannot pull web:unpullable",
        ),
        ("crash.yaml", set, "CrashLoopBackOff", "OOMKilled"),
        (
            "large.yaml",
            deployment("large", "large:unschedulable"),
            "Unschedulable",
            "Insufficient memory",
        ),
        ("account.yaml", no_account, "ReplicaFailure", "nobody"),
        (
            "job.yaml",
            job("migrate", "migrate:failing"),
            "Failed",
            "BackoffLimitExceeded",
        ),
    ]
}

#[test]
fn the_cause_reaches_status_the_record_events_and_the_log_once() {
    let node = Node::with_controllers();
    for (addon, object, ..) in ailing() {
        node.declare(addon, &[object]);
    }
    let daemon = node.start();
    for (addon, _, reason, cause) in ailing() {
        daemon.wait_for_log(cause);
        eventually(&format!("the record and an Event say {cause}"), || {
            ready_condition(&node, addon).contains(cause) && events_with(&node, cause) > 0
        });
        let status = node.addon(addon);
        assert_eq!(status["objects"][0]["cause"]["reason"], reason);
        assert_mentions(&status["message"], &[cause]);
    }

    let audit = node.audit();
    node.apply();
    throughout(Duration::from_secs(1), "nothing is written again", || {
        audit.writes().is_empty()
    });
    let log = daemon.stop();
    let _daemon = node.start();
    node.assert_settled();
    for (_, _, _, cause) in ailing() {
        assert_eq!(lines_with(&log, &[cause]), 1, "{cause}: {log}");
        assert_eq!(events_with(&node, cause), 1, "{cause}");
    }
}

#[test]
fn each_change_of_health_is_logged_once() {
    let node = Node::with_controllers();
    let web = with(deployment("web", "web:1"), json!({"spec": {"replicas": 3}}));
    let daemon = node.declare("web.yaml", &[web]).start();
    wait_until_healthy(&node);

    node.set_behaviour("web:1", Behaviour::Crashing);
    daemon.wait_for_log("OOMKilled");
    node.set_behaviour("web:1", Behaviour::Unpullable);
    daemon.wait_for_log("cannot pull");
    let recoveries = lines_with(&daemon.log(), &["web.yaml is healthy"]);
    node.set_behaviour("web:1", Behaviour::Running);
    eventually("the record says so", || {
        ready_condition(&node, "web.yaml").contains("\"Healthy\"")
    });
    node.apply();

    let log = daemon.stop();
    assert_eq!(lines_with(&log, &["OOMKilled"]), 1, "{log}");
    assert_eq!(lines_with(&log, &["cannot pull"]), 1, "{log}");
    assert_eq!(
        lines_with(&log, &["web.yaml is healthy"]),
        recoveries + 1,
        "{log}"
    );
}

#[test]
fn commands_give_the_cause_of_the_newest_rollout() {
    let node = Node::with_controllers();
    for (image, cause) in [
        ("web:crashing", "OOMKilled"),
        ("web:unpullable", "cannot pull"),
        ("web:unschedulable", "Insufficient"),
    ] {
        node.declare("web.yaml", &[deployment("web", image)])
            .apply();
        eventually(&format!("status says {cause}"), || {
            node.run("status").text().contains(cause)
        });
        node.run("wait --timeout 0s").exits(1).says(cause);
        node.apply();
        assert!(ready_condition(&node, "web.yaml").contains(cause));
    }
}

#[test]
fn a_custom_resource_is_judged_by_its_conditions() {
    let node = Node::new();
    let charts = with(
        crd("HelmChart"),
        json!({"metadata": {"name": "helmcharts.helm.cattle.io"}, "spec": {"group": "helm.cattle.io"}}),
    );
    let chart = with(
        custom("HelmChart", "chart", json!({})),
        json!({"apiVersion": "helm.cattle.io/v1"}),
    );
    node.declare(
        "widget.yaml",
        &[crd("Widget"), custom("Widget", "widget", json!({}))],
    )
    .declare("chart.yaml", &[charts, chart])
    .apply();
    for kind in ["Failed", "Stalled", "Reconciling"] {
        for (status, health) in [("True", "unhealthy"), ("False", "healthy")] {
            let conditions = json!([{"type": "Ready", "status": "True"}, {"type": kind, "status": status, "message": "no fuel"}]);
            node.set_status("widget/widget", json!({"conditions": conditions}));
            let addon = node.addon("widget.yaml");
            assert_eq!(addon["health"], health, "{kind} is {status}");
            assert_eq!(
                addon["message"].to_string().contains("no fuel"),
                health == "unhealthy"
            );
        }
    }

    node.run("wait chart.yaml --timeout 0s")
        .exits(1)
        .says("no Helm controller");
    node.set_status("helmchart/chart", json!({"jobName": "helm-install-chart"}));
    node.run("wait chart.yaml --timeout 0s").ok();
    node.set_status(
        "helmchart/chart",
        yaml("conditions: [{type: Failed, status: 'True', message: no such chart}]"),
    );
    node.run("wait chart.yaml --timeout 0s")
        .exits(1)
        .says("no such chart");
}
