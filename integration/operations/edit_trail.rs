//! A live edit leaves a trace when it appears and when it ends.

use serde_json::json;

use super::{app, assert_mentions, lines_with, secret};
use crate::support::fixtures::deployment;
use crate::support::{Node, eventually};

/// Such as `appeared data.tax kubectl-edit`, oldest first.
fn trail(node: &Node) -> Vec<String> {
    let history = node.json("history app.yaml");
    let mut lines = Vec::new();
    for revision in history["revisions"].as_array().unwrap() {
        for event in revision["edits"].as_array().into_iter().flatten() {
            humantime::parse_rfc3339(event["time"].as_str().unwrap()).unwrap();
            let words = ["event", "path", "manager"].map(|key| event[key].as_str().unwrap());
            lines.push(words.join(" ").trim_end().to_owned());
        }
    }
    lines
}

#[test]
fn the_daemon_logs_an_edit_and_its_end_once() {
    let node = Node::new();
    let objects = [
        app("{tax: '19'}"),
        secret("login", "old"),
        deployment("web", "web:1"),
    ];
    let daemon = node.declare("app.yaml", &objects).start();
    node.apply();
    let set_tax =
        |manager: &str, tax: &str| node.patch_as(manager, "cm/app", json!({"data": {"tax": tax}}));

    set_tax("kubectl-edit", "0");
    eventually("the edit is noted", || trail(&node).len() == 1);
    set_tax("kubectl-patch", "19");
    eventually("its end is noted", || trail(&node).len() == 2);
    node.patch(
        "secret/login",
        json!({"stringData": {"password": "hunter2"}}),
    );
    eventually("the Secret's edit is noted", || trail(&node).len() == 3);
    let log = daemon.stop();
    assert_eq!(
        lines_with(&log, &["ConfigMap default/app", "data.tax", "kubectl-edit"]),
        1,
        "{log}"
    );
    assert_eq!(
        lines_with(&log, &["data.tax", "ended", "kubectl-patch"]),
        1,
        "{log}"
    );
    assert!(
        !log.contains("hunter2") && !log.contains("aHVudGVyMg"),
        "{log}"
    );

    let daemon = node.start();
    node.apply();
    assert_eq!(lines_with(&daemon.stop(), &["data.password"]), 0);
    assert_eq!(
        trail(&node),
        [
            "appeared data.tax kubectl-edit",
            "ended data.tax kubectl-patch",
            "appeared data.password kubectl-patch"
        ]
    );
    assert_mentions(
        node.run("history app.yaml").text(),
        &["data.tax", "appeared", "ended", "kubectl-edit"],
    );
}

#[test]
fn an_edit_also_ends_by_a_change_of_the_file_or_a_reset() {
    let node = Node::new();
    node.declare("app.yaml", &[app("{a: v1, b: v1}")]).apply();
    node.patch("cm/app", json!({"data": {"a": "fix", "b": null}}));
    node.run("plan");
    assert_eq!(trail(&node), [""; 0]);

    node.apply();
    node.declare("app.yaml", &[app("{a: v2, b: v1}")]).apply();
    node.run("reset app.yaml --yes").ok();
    assert_eq!(
        trail(&node),
        [
            "appeared data.a kubectl-patch",
            "appeared data.b",
            "ended data.a manifestd",
            "ended data.b manifestd"
        ]
    );
}
