//! No value of a Secret shows anywhere, but in `render` and `history --show-secrets`.

use std::os::unix::fs::MetadataExt;

use base64::prelude::*;
use serde_json::{Value, json};

use super::{Machine, Mode, files_in};
use crate::support::Node;
use crate::support::fixtures::with;

const VALUES: [&str; 5] = [
    "first-hunter2",
    "second-hunter2",
    "edited-hunter2",
    "applied-hunter2",
    "refused-hunter2",
];

fn secret(password: &str) -> Value {
    let data = json!({"password": password, "key": format!("BEGIN\n{password}\nEND\n")});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data})
}

#[track_caller]
fn assert_hidden(place: &str, text: &str) {
    let mut spellings = vec!["hunter2".to_owned()];
    for value in VALUES {
        spellings.push(BASE64_STANDARD.encode(value));
        spellings.push(BASE64_STANDARD.encode(format!("BEGIN\n{value}\nEND\n")));
    }
    for spelling in spellings {
        assert!(
            !text.contains(&spelling),
            "{place} shows {spelling}:\n{text}"
        );
    }
}

fn assert_hidden_in(node: &Node, commands: &[&str]) {
    for command in commands {
        for format in ["", " -o json"] {
            let command = format!("{command}{format}");
            assert_hidden(&command, &node.run(&command).text());
        }
    }
}

both_ways!(values_stay_hidden_through_a_secrets_whole_life);
fn values_stay_hidden_through_a_secrets_whole_life(mode: Mode) {
    let [first, second, edited, applied, refused] = VALUES;
    let node = Node::new();
    let node = Machine::boot(node, mode);
    assert_hidden_in(
        node.declare("db.yaml", &[secret(first)]),
        &["plan", "apply"],
    );

    node.patch(
        "secret/db",
        json!({"stringData": {"password": edited, "extra": edited}}),
    );
    node.run("diff")
        .exits(1)
        .says("data.password")
        .says("(hidden)");
    assert_hidden_in(
        &node,
        &[
            "diff",
            "status db.yaml",
            "capture db.yaml --stdout",
            "capture db.yaml",
            "reset db.yaml",
        ],
    );
    assert_eq!(files_in(&node.dir()).len(), 1);
    assert_hidden_in(
        node.declare("db.yaml", &[secret(second)]),
        &["plan", "apply", "rollback db.yaml", "wait --timeout 0s"],
    );
    let annotations = node.field("secret/db", "/metadata/annotations");
    assert_hidden("the annotations", &annotations.to_string());

    // kubectl keeps a copy of the values in an annotation.
    node.kubectl_with("apply -f -", secret(applied).to_string());
    assert_hidden_in(&node, &["diff", "reset db.yaml", "reset db.yaml --yes"]);

    for bad in [
        with(secret(second), json!({"data": {"raw": refused}})).to_string(),
        with(secret(second), json!({"stringData": {"password": [refused]}})).to_string(),
        with(secret(second), json!({"stringData": refused})).to_string(),
        with(
            secret(refused),
            json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": refused}}),
        )
        .to_string(),
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData:\n  password: \"{refused}\n  a: b: c"
        ),
    ] {
        node.write("db.yaml", bad).run("apply").exits(1);
        assert_hidden_in(&node, &["plan", "apply", "status", "check"]);
    }

    node.declare("db.yaml", &[secret(second)])
        .run("render")
        .ok()
        .says(&BASE64_STANDARD.encode(second));
    assert_hidden("the Addon", &json!(node.list("addons")).to_string());
    assert_hidden_in(
        node.remove("db.yaml"),
        &["plan", "apply", "history db.yaml"],
    );
    for revision in super::items(&node.json("history db.yaml")["revisions"]) {
        assert_hidden_in(
            &node,
            &[&format!("history db.yaml {}", revision["revision"])],
        );
    }
    node.run("history db.yaml --show-secrets")
        .ok()
        .says(&BASE64_STANDARD.encode(edited));
    assert_hidden("an Event", &json!(node.list("events")).to_string());
    if let Some(daemon) = &node.daemon {
        assert_hidden("the log", &daemon.log());
    }

    let state = node.state_dir();
    let sockets = state
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.is_dir() && !path.is_file());
    for path in sockets.chain([state.clone()]) {
        assert_eq!(
            path.metadata().unwrap().mode() & 0o077,
            0,
            "{} is open to others",
            path.display()
        );
    }
}
