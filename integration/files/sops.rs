//! Files encrypted by the real sops, with age keys.

use std::io::Read;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use serde_json::json;

use super::{becomes, install, run_with_bin, typed};
use crate::support::{Node, eventually, run, tool};

const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  k: first-clear-value\n";

/// Makes a key and sets it; returns its recipient.
pub(crate) fn new_key(node: &Node, name: &str) -> String {
    run(Command::new(tool("age-keygen"))
        .arg("-o")
        .arg(node.path(name)))
    .ok();
    node.set("sops.ageKeyFile", node.path(name));
    run(Command::new(tool("age-keygen"))
        .arg("-y")
        .arg(node.path(name)))
    .ok()
    .stdout
    .trim()
    .into()
}

fn write_encrypted(node: &Node, recipient: &str, name: &str, clear: &str) {
    encrypt_keys(node, recipient, name, clear, "^(data|stringData)$");
}

pub(crate) fn encrypt_keys(node: &Node, recipient: &str, name: &str, clear: &str, keys: &str) {
    let staged = node.path("clear").join(name);
    node.put(&staged, clear);
    let mut sops = Command::new(tool("sops"));
    sops.env_clear()
        .args(["encrypt", "--age", recipient, "--encrypted-regex", keys]);
    node.write(name, run(sops.arg(staged)).ok().stdout);
}

/// Every byte in the state directory, with compressed files expanded.
pub(crate) fn state(node: &Node) -> String {
    let files = walkdir::WalkDir::new(node.state_dir())
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let mut all = Vec::new();
    for bytes in files.map(|file| std::fs::read(file.path()).unwrap()) {
        // At most one of these is the file's format.
        let _ = flate2::read::GzDecoder::new(&*bytes).read_to_end(&mut all);
        let _ = flate2::read::ZlibDecoder::new(&*bytes).read_to_end(&mut all);
        let _ = flate2::read::DeflateDecoder::new(&*bytes).read_to_end(&mut all);
        all.extend(bytes);
    }
    String::from_utf8_lossy(&all).into()
}

#[test]
fn clear_values_reach_the_cluster_but_neither_the_store_nor_a_log() {
    let node = Node::new();
    let recipient = new_key(&node, "age.key");
    write_encrypted(
        &node,
        &recipient,
        "s.yaml",
        &format!("{SECRET}---\n{}", typed("c", "map-clear-value")),
    );
    node.write("plain.yaml", typed("plain", "visible-value"));
    write_encrypted(
        &node,
        &recipient,
        "plain.yaml.d/10.yaml",
        &typed("plain", "drop-in-clear-value"),
    );
    node.write("open.yaml", typed("open", "unencrypted-value"));
    let daemon = node.start();
    becomes(&node, "c", "map-clear-value");
    becomes(&node, "plain", "drop-in-clear-value");
    write_encrypted(
        &node,
        &recipient,
        "s.yaml",
        &format!(
            "{}---\n{}",
            SECRET.replace("first", "later"),
            typed("c", "new-clear-value")
        ),
    );
    eventually("the Secret changes", || {
        node.field("secret/s", "/data/k") == BASE64_STANDARD.encode("later-clear-value")
    });
    becomes(&node, "c", "new-clear-value");

    let shown = ["status", "history s.yaml", "history s.yaml 2"]
        .map(|command| node.run(command).text())
        .concat();
    let log = daemon.stop();
    let state = state(&node);
    assert!(
        state.contains("unencrypted-value"),
        "this test cannot read the store"
    );
    let encoded =
        ["first-clear-value", "later-clear-value"].map(|value| BASE64_STANDARD.encode(value));
    for (place, text) in [("output", shown), ("log", log), ("store", state)] {
        assert!(
            !text.contains("clear-value") && !encoded.iter().any(|value| text.contains(value)),
            "in the {place}"
        );
    }
}

#[test]
fn a_missing_or_hanging_sops_fails_that_addon_alone_and_prunes_nothing() {
    let node = Node::new();
    write_encrypted(&node, &new_key(&node, "age.key"), "s.yaml", SECRET);
    node.apply();
    run_with_bin(&node, "apply").exits(1).says("install sops");

    install(&node, "sops", "exec /bin/sleep 600");
    run_with_bin(node.write("other.yaml", typed("other", "v")), "apply")
        .exits(1)
        .says("did not finish");
    assert!(node.exists("secret/s") && node.exists("cm/other"));
}

#[test]
fn each_reason_for_not_decrypting_has_its_mend() {
    let node = Node::offline();
    let recipient = new_key(&node, "age.key");
    write_encrypted(
        &node,
        &recipient,
        "s.json",
        &crate::support::fixtures::yaml(SECRET).to_string(),
    );
    node.run("render")
        .ok()
        .says(&BASE64_STANDARD.encode("first-clear-value"));

    new_key(&node, "other.key");
    node.run("check")
        .exits(1)
        .says("other.key cannot decrypt it");
    node.set("sops.ageKeyFile", node.path("absent"))
        .run("check")
        .exits(1)
        .says("cannot read sops.ageKeyFile");
    node.unset("sops")
        .run("check")
        .exits(1)
        .says("set sops.ageKeyFile");

    let tampered = std::fs::read_to_string(node.dir().join("s.json"))
        .unwrap()
        .replace("\"s\"", "\"t\"");
    node.set("sops.ageKeyFile", node.path("age.key"))
        .write("s.json", tampered);
    node.run("check")
        .exits(1)
        .says("changed after it was encrypted");
}

#[test]
fn an_object_may_have_moved_into_a_file_whose_names_are_encrypted() {
    let node = Node::new();
    let recipient = new_key(&node, "age.key");
    node.write("clear.yaml", typed("moving-object", "v"))
        .apply();
    encrypt_keys(
        &node,
        &recipient,
        "new.yaml",
        &typed("moving-object", "v"),
        ".",
    );

    node.unset("sops")
        .remove("clear.yaml")
        .run("apply")
        .exits(1)
        .says("new.yaml cannot be read, and may declare it");
    assert!(node.exists("cm/moving-object"));
}

#[test]
fn a_sops_that_hangs_on_the_merge_base_does_not_let_an_older_edit_win() {
    let node = Node::new();
    let recipient = new_key(&node, "age.key");
    write_encrypted(&node, &recipient, "c.yaml", &typed("c", "first"));
    node.apply();
    node.patch("cm/c", json!({"data": {"k": "edited"}}));

    write_encrypted(&node, &recipient, "c.yaml", &typed("c", "newest"));
    let once = node.path("once").display().to_string();
    let sops = tool("sops").display().to_string();
    install(
        &node,
        "sops",
        &format!("[ -e {once} ] && exec /bin/sleep 600; : >{once}; exec {sops} \"$@\""),
    );
    run_with_bin(&node, "apply").exits(1).says("did not finish");
    node.apply();
    assert_eq!(node.field("cm/c", "/data/k"), "newest");
}

#[test]
fn the_merge_base_follows_a_change_of_key() {
    let node = Node::new();
    for key in ["old.key", "new.key"] {
        write_encrypted(&node, &new_key(&node, key), "c.yaml", &typed("c", "first"));
        node.apply();
    }
    node.patch("cm/c", json!({"data": {"k": "edited"}}));

    let recipient = run(Command::new(tool("age-keygen"))
        .arg("-y")
        .arg(node.path("new.key")))
    .ok()
    .stdout;
    write_encrypted(&node, recipient.trim(), "c.yaml", &typed("c", "newest"));
    node.apply();
    assert_eq!(node.field("cm/c", "/data/k"), "newest");
}

#[test]
fn what_is_pruned_is_saved_if_its_ciphertext_was_lost_with_the_store() {
    let node = Node::new();
    write_encrypted(
        &node,
        &new_key(&node, "age.key"),
        "c.yaml",
        &typed("c", "only-copy"),
    );
    node.write("other.yaml", typed("other", "v")).apply();

    node.lose_store().remove("c.yaml").apply();
    assert!(!node.exists("cm/c"));
    assert!(
        node.json("history c.yaml --show-secrets")
            .to_string()
            .contains("only-copy")
    );
    assert!(
        !node
            .json("history c.yaml")
            .to_string()
            .contains("only-copy")
    );
}

#[test]
fn a_drop_in_that_is_encrypted_in_place_is_hidden_at_once() {
    let node = Node::with_bundle("v1");
    let recipient = new_key(&node, "age.key");
    let _daemon = node
        .write("demo.yaml.d/10.yaml", typed("demo", "now-secret"))
        .start();
    becomes(&node, "demo", "now-secret");

    write_encrypted(
        &node,
        &recipient,
        "demo.yaml.d/10.yaml",
        &typed("demo", "now-secret"),
    );
    node.apply();
    node.patch("cm/demo", json!({"data": {"k": "edited"}}));
    assert!(!node.run("diff").exits(1).text().contains("now-secret"));
}

/// The addon `shop`, with an encrypted resource in a base behind a symlink, an encrypted patch and encrypted files
/// for a generator.
fn write_encrypted_kustomization(node: &Node, recipient: &str) {
    let kustomization = "resources: [../linked, map.yaml]\nnamePrefix: shop-\npatches: [{path: patch.yaml}]\n\
        secretGenerator:\n- {name: made, envs: [db.env], files: [token.txt], options: {disableNameSuffixHash: true}}\n";
    node.write("shop/kustomization.yaml", kustomization)
        .write("shop/map.yaml", typed("map", "plain"))
        .write(".base/kustomization.yaml", "resources: [s.yaml]");
    std::os::unix::fs::symlink(".base", node.dir().join("linked")).unwrap();
    write_encrypted(node, recipient, ".base/s.yaml", SECRET);
    write_encrypted(
        node,
        recipient,
        "shop/patch.yaml",
        &typed("map", "patch-clear-value"),
    );
    encrypt_keys(
        node,
        recipient,
        "shop/db.env",
        "PASSWORD=env-clear-value\n",
        ".",
    );
    encrypt_keys(node, recipient, "shop/token.txt", "file-clear-value", ".");
}

#[test]
fn a_kustomization_is_decrypted_in_memory_and_then_built() {
    let node = Node::new();
    let recipient = new_key(&node, "age.key");
    write_encrypted_kustomization(&node, &recipient);
    node.write("open.yaml", typed("open", "unencrypted-value"));
    let places = node.path("places");
    let note_place = format!("echo \"$2\" $(/usr/bin/stat -f -c %T \"$2\") >>{places:?}");
    install(
        &node,
        "kustomize",
        &format!("{note_place}; exec {:?} \"$@\"", tool("kustomize")),
    );
    install(&node, "sops", &format!("exec {:?} \"$@\"", tool("sops")));
    run_with_bin(&node, "apply").ok();

    let encoded = |value: &str| BASE64_STANDARD.encode(value);
    assert_eq!(
        node.field("secret/shop-s", "/data/k"),
        encoded("first-clear-value")
    );
    assert_eq!(
        node.field("secret/shop-made", "/data"),
        json!({"PASSWORD": encoded("env-clear-value"), "token.txt": encoded("file-clear-value")})
    );
    assert_eq!(node.field("cm/shop-map", "/data/k"), "patch-clear-value");
    for line in std::fs::read_to_string(places).unwrap().lines() {
        let (copy, file_system) = line.split_once(' ').unwrap();
        assert_eq!(file_system, "tmpfs");
        assert!(!std::path::Path::new(copy).exists(), "{copy} is left");
    }
    node.assert_settled();

    // The merge base and the rollback both come from the stored ciphertext.
    node.patch("cm/shop-map", json!({"data": {"k": "edited"}}));
    write_encrypted(
        &node,
        &recipient,
        ".base/s.yaml",
        &SECRET.replace("first", "later"),
    );
    node.apply();
    assert_eq!(
        node.field("secret/shop-s", "/data/k"),
        encoded("later-clear-value")
    );
    node.run("rollback shop --yes").ok();
    assert_eq!(
        node.field("secret/shop-s", "/data/k"),
        encoded("first-clear-value")
    );
    assert_eq!(node.field("cm/shop-map", "/data/k"), "edited");

    let state = state(&node);
    assert!(
        state.contains("unencrypted-value"),
        "this test cannot read the store"
    );
    assert!(!state.contains("clear-value"));
    for place in ["first", "later", "env", "file"] {
        assert!(
            !state.contains(&encoded(&format!("{place}-clear-value"))),
            "{place}"
        );
    }
}

#[test]
fn check_without_a_key_checks_all_but_the_encrypted_values() {
    let node = Node::offline();
    let recipient = new_key(&node, "age.key");
    write_encrypted_kustomization(&node, &recipient);
    let encoded_secret = typed("s", "dg==").replace("ConfigMap", "Secret");
    write_encrypted(&node, &recipient, "s.yaml", &encoded_secret);
    node.write("plain.yaml", typed("plain", "v"));
    write_encrypted(
        &node,
        &recipient,
        "plain.yaml.d/10.yaml",
        &typed("plain", "other"),
    );
    encrypt_keys(&node, &recipient, "whole.yaml", &typed("whole", "v"), ".");
    node.unset("sops")
        .run("check")
        .exits(1)
        .says("no key is set");
    node.run("check --no-decrypt")
        .ok()
        .says("whole.yaml: its kinds or names are encrypted too");

    write_encrypted(
        &node,
        &recipient,
        "s.yaml",
        &encoded_secret.replace("name: s", "name: S"),
    );
    node.write("shop/map.yaml", typed("renamed", "v"));
    node.run("check --no-decrypt")
        .exits(1)
        .says("s.yaml:4: ")
        .says("shop/kustomization.yaml: kustomize failed")
        .says("2 problems");
}
