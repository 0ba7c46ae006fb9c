//! A store that is damaged, stale, of a later release, read-only or out of room.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use walkdir::WalkDir;

use super::disk::Disk;
use super::with_daemon;
use crate::model::{Memory, Walk};
use crate::support::fixtures::config_map;
use crate::support::{Node, eventually, run, throughout};

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect()
}

fn truncate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    bytes.truncate(rng.usize(..=bytes.len()));
}

fn overwrite(bytes: &mut Vec<u8>, rng: &mut Rng) {
    *bytes = bytes.iter().map(|_| rng.u8(..)).collect();
}

/// Writes noise over a few bytes that are in use; most of sled's file is padding.
fn scratch_a_little(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let used: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
    let start = rng.choice(used).unwrap_or(0);
    bytes.splice(
        start..bytes.len().min(start + 8),
        std::iter::repeat_with(|| rng.u8(..)).take(8),
    );
}

fn survive_damage(seed: u64, rounds: usize) {
    let mut walk = Walk::new(Node::new(), seed);
    let kinds = [truncate, overwrite, scratch_a_little].into_iter();
    let damages = kinds.flat_map(|damage| ["db/db", "bodies", ""].map(|part| (damage, part)));
    for (round, (damage, part)) in damages.cycle().take(rounds).enumerate() {
        walk.note(format!("damage {} to {part:?}", round / 3 % 3));
        for file in files_in(&walk.node.state_dir().join(part)) {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes, walk.rng());
            fs::write(file, bytes).unwrap();
        }
        walk.store_is(Memory::Doubtful);
        walk.churn();
        walk.apply_and_check();
    }
}

#[test]
fn a_damaged_store_is_rebuilt() {
    survive_damage(20, 9);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_damaged_store_is_rebuilt() {
    survive_damage(21, 90);
}

fn survive_stale_stores(seed: u64, rounds: usize) {
    let mut walk = Walk::new(Node::new(), seed);
    let state = walk.node.state_dir();
    let backup = walk.node.path("backup");
    for _ in 0..rounds {
        run(Command::new("cp").arg("-a").arg(&state).arg(&backup)).ok();
        walk.churn();
        walk.apply_and_check();
        walk.node.lose_store();
        fs::rename(&backup, &state).unwrap();
        walk.store_is(Memory::Doubtful);
        if walk.rng().bool() {
            walk.churn();
        }
        walk.apply_and_check();
    }
}

#[test]
fn a_stale_store_resets_nothing() {
    survive_stale_stores(22, 3);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_stale_store_resets_nothing() {
    survive_stale_stores(23, 30);
}

/// After a dozen busy passes sled freed the start of this store's log. Without its snapshot it then opens empty.
#[test]
fn a_reading_command_sees_a_store_whose_log_was_recycled() {
    let node = Node::offline();
    let archive = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/integration/faults/recycled-store.tar.gz"
    );
    fs::create_dir(node.state_dir()).unwrap();
    run(Command::new("tar")
        .args(["--no-same-owner", "-xzf", archive])
        .current_dir(node.state_dir()))
    .ok();
    assert_eq!(
        node.json("history demo")["revisions"][3]["version"],
        "4.0.0"
    );
}

/// A kill while sled opens leaves such a file. Its name sorts last, so sled would take it for the newest snapshot.
#[test]
fn a_snapshot_cut_short_costs_no_history() {
    let node = Node::new();
    for value in ["first", "second"] {
        node.declare("a.yaml", &[config_map("a", json!({"key": value}))])
            .apply();
    }
    for written in ["", "the first bytes of a snapshot"] {
        fs::write(
            node.state_dir().join("db/snap.00000000FFFFFFFF.generating"),
            written,
        )
        .unwrap();
        node.run("history a.yaml 1").ok().says("key: first");
        assert_eq!(node.apply()["warnings"], json!([]));
        node.run("history a.yaml 1").ok().says("key: first");
    }
}

#[test]
fn a_store_of_a_newer_format_is_set_aside_intact() {
    let mut walk = Walk::new(Node::new(), 24);
    let state = walk.node.state_dir();
    fs::write(state.join("format"), "999\n").unwrap();
    let contents = |dir: &Path| {
        files_in(dir)
            .into_iter()
            .map(|file| fs::read(file).unwrap())
            .collect::<Vec<_>>()
    };
    let before = [
        contents(&state.join("db")),
        contents(&state.join("bodies")),
        vec![b"999\n".into()],
    ]
    .concat();

    walk.node.run("history a.yaml").exits(2).says("is not used");

    walk.store_is(Memory::Lost);
    walk.churn();
    walk.apply_and_check();

    let after = contents(&state);
    assert!(
        before.iter().all(|file| after.contains(file)),
        "a file of the newer store has changed or gone"
    );
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_nothing_goes_unsaved_while_the_store_is_read_only() {
    let disk = Disk::new();
    let node = Node::new();
    disk.hold_state_of(&node);
    let mut walk = Walk::new(node, 25);
    for _ in 0..5 {
        disk.set_writable(false);
        walk.churn();
        let refusal = walk.node.run("apply").says("Read-only file system");
        assert!(matches!(refusal.code, 1 | 2), "{}", refusal.text());
        disk.set_writable(true);
        walk.apply_and_check();
    }
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_on_a_full_disk_only_what_needs_saving_waits() {
    let disk = Disk::new();
    let node = Node::new();
    disk.hold_state_of(&node);
    // The edit is too large, even compressed, for the unused end of a block that the store has already.
    let edit: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(50_000)
        .collect();
    let declare = |value| ["edited", "plain"].map(|name| config_map(name, json!({"key": value})));
    node.set("pruneAfter", "1s")
        .declare("a.yaml", &declare("1"))
        .declare("b.yaml", &[config_map("old", json!({}))]);
    let _daemon = node.start();
    node.apply();
    node.patch("cm/edited", json!({"data": {"key": edit}}));
    node.patch("cm/old", json!({"data": {"key": edit}}));

    disk.fill();
    node.declare("a.yaml", &declare("2")).remove("b.yaml");
    eventually("a change that displaces nothing arrives", || {
        node.field("cm/plain", "/data/key") == "2"
    });
    throughout(Duration::from_secs(5), "what cannot be saved stays", || {
        node.field("cm/edited", "/data/key") == edit && node.exists("cm/old")
    });
    node.run("status").says("No space left on device");

    disk.make_room();
    eventually("the rest follows", || {
        node.field("cm/edited", "/data/key") == "2" && !node.exists("cm/old")
    });
    node.apply();
    for addon in ["a.yaml", "b.yaml"] {
        assert!(
            node.json(&format!("history {addon}"))
                .to_string()
                .contains(&edit),
            "{addon} saved nothing"
        );
    }
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_the_daemon_catches_up_once_the_disk_has_room() {
    let disk = Disk::new();
    let node = Node::new();
    disk.hold_state_of(&node);
    let mut walk = with_daemon(node, 26);
    for _ in 0..5 {
        disk.fill();
        walk.churn();
        let pass = walk.node.run("apply");
        assert!(matches!(pass.code, 0 | 1), "{}", pass.text());
        disk.make_room();
        walk.converge();
        walk.apply_and_check();
    }
}
