//! Signatures from the real minisign, and the setting `releases.only`.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::site::*;
use crate::support::{fixtures::*, *};

fn minisign(node: &Node, arguments: &str) {
    run(Command::new(tool("minisign"))
        .current_dir(node.path(""))
        .args(words(arguments)))
    .ok();
}

/// Makes the key `NAME.key`, and gives its public half.
fn new_key(node: &Node, name: &str) -> String {
    minisign(node, &format!("-G -W -p {name}.pub -s {name}.key"));
    let text = fs::read_to_string(node.path(&format!("{name}.pub"))).unwrap();
    text.lines().last().unwrap().into()
}

fn sign(node: &Node, key: &str) {
    minisign(node, &format!("-S -s {key}.key -m manifests/site.release"));
}

#[test]
fn a_release_needs_a_signature_from_a_trusted_key() {
    let node = Node::new();
    let keys = [new_key(&node, "old"), new_key(&node, "new")];
    new_key(&node, "stranger");
    node.set("releases.trustedKeys", ["RWQ"]);
    node.run("check").exits(2).says("not a minisign public key");
    node.set("releases.trustedKeys", keys)
        .set("pruneAfter", "300ms");
    ship(&node, 1, &shop(1));
    node.run("apply")
        .exits(1)
        .says("site.release.minisig is missing");
    assert!(!node.exists("cm/web"));
    sign(&node, "old");
    node.apply();

    let audit = node.audit();
    ship(&node, 2, &shop(2));
    node.run("apply")
        .exits(1)
        .says("does not match its signature");
    sign(&node, "stranger");
    node.run("apply")
        .exits(1)
        .says("not in the setting releases.trustedKeys");
    node.write("site.release.minisig", "untrusted comment: cut");
    node.run("check").exits(1).says("cut short");
    let _daemon = node.start();
    until_standing(&node, "1 failed");
    audit.assert_no_writes();

    sign(&node, "new");
    eventually("version 2 runs", || runs_shop(&node, 2));
    assert_eq!(node.status()["ignored"], json!([]));
}

#[test]
fn with_only_loose_files_are_unused_and_their_objects_are_orphans() {
    let node = Node::new();
    ship(&node, 1, &shop(1));
    node.declare("loose.yaml", &[stamped("loose", 1)])
        .declare("web.yaml", &[stamped("web", 7), stamped("beside", 1)])
        .declare(
            "config.yaml.d/local.yaml",
            &[config_map("config", json!({"greeting": "local"}))],
        )
        .apply();
    node.set("releases.only", true)
        .write("odd.yaml.skip", "")
        .apply();

    let status = node.status();
    let names = |list: &str, key: &str| {
        Vec::from_iter(
            status[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| entry[key].clone()),
        )
    };
    assert_eq!(
        names("ignored", "path"),
        ["config.yaml.d/local.yaml", "loose.yaml", "web.yaml"]
    );
    assert_eq!(names("orphaned", "name"), ["beside", "loose"]);
    assert!(runs_shop(&node, 1) && node.exists("cm/loose") && node.exists("cm/beside"));
    assert_eq!(node.field("cm/config", "/data/greeting"), "hello");
    assert_eq!(node.addon("odd.yaml")["state"], "skipped");
    node.run("capture config.yaml")
        .exits(2)
        .says("releases.only");
    node.run("prune --yes").ok();
    assert!(!node.exists("cm/loose"));
}
