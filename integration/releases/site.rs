//! Makes releases, and asks a node how they stand.

use std::fs;

use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

/// Files by their paths, each with its text.
pub(crate) type Files = Vec<(&'static str, String)>;

pub(crate) fn file(path: &'static str, objects: &[Value]) -> (&'static str, String) {
    (path, documents(objects))
}

/// A ConfigMap whose key `version` says which release it is from.
pub(crate) fn stamped(name: &str, version: u32) -> Value {
    config_map(
        name,
        json!({"version": version.to_string(), "greeting": "hello"}),
    )
}

/// `config.yaml` with `cm/config`, `web.yaml` with `cm/web`, and either `odd.yaml` or `apps/even.yaml`.
pub(crate) fn shop(version: u32) -> Files {
    let mut files = vec![
        file("config.yaml", &[stamped("config", version)]),
        file("web.yaml", &[stamped("web", version)]),
    ];
    if version % 2 == 1 {
        files.push(file("odd.yaml", &[stamped("odd", 0)]));
    } else {
        files.push(file("apps/even.yaml", &[stamped("even", 0)]));
    }
    files
}

/// The bytes that `pack` makes on a machine without a cluster.
#[track_caller]
pub(crate) fn pack(name: &str, version: u32, files: &Files) -> Vec<u8> {
    let builder = Node::offline();
    for (path, text) in files {
        builder.write(path, text);
    }
    builder
        .run(&format!(
            "pack manifests {name}.release --version {version}"
        ))
        .ok();
    fs::read(builder.path(&format!("{name}.release"))).unwrap()
}

/// Drops the release `site` into the node's directory.
#[track_caller]
pub(crate) fn ship(node: &Node, version: u32, files: &Files) {
    node.write("site.release", pack("site", version, files));
}

/// The entry of `site` in `status`.
#[track_caller]
pub(crate) fn release(node: &Node) -> Value {
    let status = node.status();
    let mut releases = status["releases"].as_array().unwrap().iter();
    releases
        .find(|release| release["name"] == "site")
        .cloned()
        .unwrap_or_default()
}

/// The version in force and the state, as in `2 applied`.
#[track_caller]
pub(crate) fn standing(node: &Node) -> String {
    let release = release(node);
    let word = |key: &str| release[key].as_str().unwrap_or_default().to_owned();
    format!("{} {}", word("version"), word("state"))
}

#[track_caller]
pub(crate) fn until_standing(node: &Node, expected: &str) {
    eventually(&format!("the release is {expected}"), || {
        standing(node) == expected
    });
}

/// Whether the cluster has exactly the objects of [`shop`] in this version.
pub(crate) fn runs_shop(node: &Node, version: u32) -> bool {
    let has_version = |object: &str| {
        node.try_get(object)
            .is_some_and(|live| live["data"]["version"] == version.to_string().as_str())
    };
    has_version("cm/config")
        && has_version("cm/web")
        && node.exists("cm/odd") == (version % 2 == 1)
        && node.exists("cm/even") == version.is_multiple_of(2)
}

/// `check` finds nothing wrong with it, and the server refuses it.
pub(crate) fn refused_object() -> Value {
    with(
        stamped("refused", 0),
        json!({"metadata": {"namespace": "nowhere"}}),
    )
}
