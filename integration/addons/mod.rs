//! The bundled addons, and DNS that survives its upgrades.

mod catalogue;
mod corefile_edits;
mod images;
mod node_hosts;
mod permissions;
mod providers;
mod real_coredns;
mod real_traefik;
mod resolver;
mod storage;
mod takeover;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Cluster, Node};

const CONFIG: &str = "cm/kube-system/coredns";
const DEPLOYMENT: &str = "deploy/kube-system/coredns";
const SERVICE: &str = "svc/kube-system/kube-dns";
const NO_MIGRATION: &str = "Corefile migration will not occur:";

/// Gives the node a copy of the real addon at `version`, with each text of `changes` replaced.
fn ship(node: &Node, addon: &str, version: &str, changes: &[(&str, &str)]) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("manifests")
        .join(addon);
    let mut unused: Vec<_> = changes.iter().map(|(from, _)| *from).collect();
    for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
        let mut text = fs::read_to_string(entry.path()).unwrap();
        if entry.file_name() == "addon.yaml" {
            text = format!("version: {version}\n{}", text.split_once('\n').unwrap().1);
        }
        for (from, to) in changes {
            unused.retain(|other| !text.contains(other));
            text = text.replace(from, to);
        }
        node.put(&node.bundle_dir().join(addon).join(entry.file_name()), text);
    }
    assert!(unused.is_empty(), "{addon} does not contain {unused:?}");
}

/// [`ship`] for `coredns`, with this tag on its image.
fn ship_coredns(node: &Node, version: &str, tag: &str, changes: &[(&str, &str)]) {
    let mut lines = include_str!("../../manifests/coredns/deployment.yaml").lines();
    let image = lines
        .find_map(|line| line.trim().strip_prefix("image: "))
        .unwrap();
    ship(
        node,
        "coredns",
        version,
        &[&[(image, release(tag).as_str())], changes].concat(),
    );
}

/// A node that has applied `coredns` 1.0.0 with CoreDNS v1.13.2.
fn with_coredns() -> Node {
    let node = Node::new();
    ship_coredns(&node, "1.0.0", "v1.13.2", &[]);
    node.applied()
}

/// Ships a version that moves the image and changes one line of the Corefile.
fn ship_upgrade(node: &Node) {
    ship_coredns(node, "1.1.0", "v1.14.7", &[("lameduck 5s", "lameduck 9s")]);
}

fn release(tag: &str) -> String {
    format!("registry.k8s.io/coredns/coredns:{tag}")
}

fn image(node: &Node) -> String {
    node.container(DEPLOYMENT, "coredns")["image"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn corefile(node: &Node) -> String {
    node.field(CONFIG, "/data/Corefile")
        .as_str()
        .unwrap()
        .to_owned()
}

fn edit_corefile(node: &Node, text: &str) {
    node.patch(CONFIG, json!({"data": {"Corefile": text}}));
}

/// Adds a Node with these internal addresses.
fn join(node: &Node, name: &str, addresses: &[&str]) {
    if !node.exists(&format!("node/{name}")) {
        node.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}));
    }
    let addresses: Vec<_> = addresses
        .iter()
        .map(|address| json!({"type": "InternalIP", "address": address}))
        .collect();
    node.set_status(&format!("node/{name}"), json!({"addresses": addresses}));
}

/// Writes a kubeconfig with a token of a ServiceAccount in `kube-system`, and returns its path.
fn kubeconfig_of_account(node: &Node, account: &str) -> PathBuf {
    let url = format!("/api/v1/namespaces/kube-system/serviceaccounts/{account}/token");
    let (status, reply) = node.request("POST", &url, "application/json", &json!({"spec": {}}));
    assert_eq!(status, 201, "{reply}");
    let token = reply["status"]["token"].as_str().unwrap();
    let path = node.path(&format!("{account}.kubeconfig"));
    node.put(&path, Cluster::kubeconfig_text(&node.url(), token));
    path
}

#[track_caller]
fn assert_contains(text: impl std::fmt::Display, part: &str) {
    assert!(
        text.to_string().contains(part),
        "{part:?} is not in:\n{text}"
    );
}
