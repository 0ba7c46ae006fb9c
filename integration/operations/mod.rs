//! An operator's ordinary week: hot fixes, rollbacks, changes of configuration, and pods that do not come up.

mod configuration;
mod dns;
mod edit_trail;
mod failed_mount;
mod ill_health;
mod lagging_node;
mod masked_changes;
mod pushes;
mod rollbacks;

use serde_json::{Value, json};

use crate::support::fixtures::{config_map, deployment, with, yaml};
use crate::support::{Node, eventually};

/// `cm/app` with this data, given as YAML.
fn app(data: &str) -> Value {
    config_map("app", yaml(data))
}

fn secret(name: &str, password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}})
}

/// A Deployment with these fields, given as YAML, in its container.
fn workload(name: &str, image: &str, fields: &str) -> Value {
    let mut workload = deployment(name, image);
    let container = &mut workload["spec"]["template"]["spec"]["containers"][0];
    *container = with(container.take(), yaml(fields));
    workload
}

fn data(node: &Node) -> Value {
    node.field("cm/app", "/data")
}

fn edit_data(node: &Node, data: &str) {
    node.patch("cm/app", json!({"data": yaml(data)}));
}

fn image(node: &Node, name: &str) -> Value {
    node.container(&format!("deploy/{name}"), name)["image"].clone()
}

#[track_caller]
fn wait_until_healthy(node: &Node) {
    eventually("every addon is healthy", || {
        node.run("wait --timeout 0s").code == 0
    });
}

fn lines_with(log: &str, words: &[&str]) -> usize {
    let has_all = |line: &&str| words.iter().all(|word| line.contains(word));
    log.lines().filter(has_all).count()
}

#[track_caller]
fn assert_mentions(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}
