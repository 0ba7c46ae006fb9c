//! The text of each command, as a session at a terminal. `INSTA_UPDATE=always` records it anew.

use serde_json::json;

use super::raise_memory;
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment, namespace, with};

struct Transcript<'a> {
    node: &'a Node,
    text: String,
}

impl<'a> Transcript<'a> {
    fn of(node: &'a Node) -> Self {
        Self {
            node,
            text: String::new(),
        }
    }

    fn run(&mut self, commands: &[&str]) {
        for command in commands {
            let output = self.node.run(command);
            self.text += &format!(
                "$ manifestd {command}\n{}[exit {}]\n\n",
                output.text(),
                output.code
            );
        }
    }

    /// The text without the paths and times that differ from run to run.
    fn normalized(&self) -> String {
        let mut text = self
            .text
            .replace(self.node.dir().to_str().unwrap(), "/var/lib/manifests")
            .replace("1 minute ago", "just now");
        for minutes in 2..10 {
            text = text.replace(&format!("{minutes} minutes ago"), "just now");
        }
        let word = |word| {
            if humantime::parse_rfc3339(word).is_ok() {
                "2026-01-01T00:00:00Z"
            } else {
                word
            }
        };
        text.split(' ').map(word).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn edits_and_upgrades() {
    let node = Node::with_bundle("v1");
    let mut session = Transcript::of(node.set("upgrades", "manual"));
    session.run(&["plan", "apply", "apply"]);
    raise_memory(&node, "demo");
    node.patch(
        "cm/demo",
        json!({"data": {"greeting": null, "motd": "Welcome.\nMind the gap.\n"}}),
    );
    node.switch_bundle("v2").set_all_ready();
    session.run(&[
        "diff",
        "status",
        "upgrade",
        "upgrade --yes",
        "wait --timeout 0s",
    ]);
    node.set_all_ready();
    session.run(&[
        "wait",
        "status demo",
        "reset demo configmap/demo",
        "reset demo configmap/demo --yes",
    ]);
    session.run(&["capture demo", "diff", "history demo"]);
    insta::assert_snapshot!(session.normalized());
}

#[test]
fn files_and_their_history() {
    let node = Node::new();
    let page = |title: &str| {
        config_map(
            "page",
            json!({"index.html": format!("<html>\n<h1>{title}</h1>\n</html>\n")}),
        )
    };
    let mut session = Transcript::of(&node);
    node.declare(
        "web.yaml",
        &[
            deployment("web", "registry.example/web:1"),
            page("Hello"),
            config_map("old", json!({"a": "b"})),
        ],
    )
    .apply();
    node.patch("deploy/web", json!({"spec": {"replicas": 5}}));
    let scaled = with(
        deployment("web", "registry.example/web:2"),
        json!({"spec": {"replicas": 2}}),
    );
    node.declare(
        "web.yaml",
        &[scaled, page("Welcome"), config_map("new", json!({}))],
    );
    session.run(&[
        "plan",
        "apply",
        "history web.yaml",
        "rollback web.yaml",
        "rollback web.yaml --yes",
        "status",
    ]);
    insta::assert_snapshot!(session.normalized());
}

#[test]
fn problems_and_their_remedies() {
    let node = Node::with_bundle("v1");
    let mut session = Transcript::of(&node);
    node.create(&config_map("demo", json!({"greeting": "theirs"})));
    node.declare("shop.yaml", &[namespace("shop")])
        .declare("fine.yaml", &[config_map("fine", json!({}))])
        .apply();
    node.remove("shop.yaml")
        .rename("fine.yaml", "apps/fine.yaml")
        .write("notes.txt", "");
    node.write(
        "broken.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: [a\n",
    );
    session.run(&["apply", "status", "check"]);
    node.remove("broken.yaml").apply();
    session.run(&["adopt demo", "adopt demo --yes", "prune", "prune --yes"]);
    Node::on(&node, "node-b")
        .declare("theirs.yaml", &[config_map("theirs", json!({}))])
        .apply();
    session.run(&["forget node-b", "forget node-b --yes", "forget node-c"]);
    insta::assert_snapshot!(session.normalized());
}

#[test]
fn without_a_cluster() {
    let node = Node::offline();
    let mut session = Transcript::of(node.switch_bundle("v1"));
    node.write(
        "demo.yaml.d/10.yaml",
        "{kind: Deployment, metadata: {name: demo}, spec: {replicas: 2}}",
    );
    session.run(&["render", "images", "check", "render dmeo"]);
    insta::assert_snapshot!(session.normalized());
}
