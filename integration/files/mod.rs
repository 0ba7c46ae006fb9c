//! The files that operators bring: what they mean, what is said of bad ones, and how they arrive.

mod arrival;
mod generator;
mod hooks;
mod kustomize;
mod layers;
mod limits;
mod messages;
mod oracle;
mod server_rules;
pub(crate) mod sops;
mod variables;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Node, Output, eventually, run};

/// A ConfigMap as people type it, with the one key `k` on line 6.
fn typed(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  k: {value}\n")
}

/// `NAME=VALUE` of each [`typed`] ConfigMap that `render` prints.
#[track_caller]
fn rendered(node: &Node) -> Vec<String> {
    let list = node.run("render -o json").ok().json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let pair = |item: &Value| {
        format!(
            "{}={}",
            text(&item["metadata"]["name"]),
            text(&item["data"]["k"])
        )
    };
    list["items"].as_array().unwrap().iter().map(pair).collect()
}

/// Waits until the [`typed`] ConfigMap `name` has `value`.
#[track_caller]
fn becomes(node: &Node, name: &str, value: &str) {
    let holds = || {
        node.try_get(&format!("cm/{name}"))
            .is_some_and(|live| live["data"]["k"] == value)
    };
    eventually(&format!("{name} has the value {value}"), holds);
}

/// Why `status` says that `path` is not used.
#[track_caller]
fn why_ignored(node: &Node, path: &str) -> String {
    let status = node.status();
    let entry = status["ignored"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["path"] == path);
    entry.unwrap_or_else(|| panic!("{path} is not among {}", status["ignored"]))["reason"]
        .as_str()
        .unwrap()
        .into()
}

/// Runs a script in the directory that holds `manifests`.
#[track_caller]
fn shell(node: &Node, script: &str) {
    run(Command::new("sh")
        .args(["-ec", script])
        .current_dir(node.path("")))
    .ok();
}

/// Runs a command with nothing on its PATH but the node's own `bin`.
fn run_with_bin(node: &Node, arguments: &str) -> Output {
    run(node.command(arguments).env("PATH", node.path("bin")))
}

/// Puts a shell script into the node's `bin`.
fn install(node: &Node, name: &str, script: &str) {
    // Copied by another process: a file that this one had open for writing could be busy in a fork.
    node.put(&node.path("script"), format!("#!/bin/sh\n{script}\n"));
    shell(node, &format!("mkdir -p bin; cp script bin/{name}"));
    set_mode(&node.path("bin").join(name), 0o755);
}

fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}
