//! SIGKILL and power cuts at random points of a pass, also of the pass that recovers from the last one.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::disk::Disk;
use super::proxy::{Proxy, Treatment};
use crate::model::Walk;
use crate::support::fixtures::config_map;
use crate::support::{Node, Process};

/// Starts `apply` and kills it, mostly around one of its writes, and otherwise some time after its start.
/// Returns false if it ended before the kill.
fn kill_a_pass(walk: &mut Walk, proxy: &Proxy) -> bool {
    let nth_write = if walk.rng().u8(..6) == 0 {
        0
    } else {
        walk.rng().u32(1..=14)
    };
    let longest_delay = if nth_write == 0 { 200_000 } else { 30_000 };
    let delay = Duration::from_micros(walk.rng().u64(..longest_delay));
    let fate = *walk
        .rng()
        .choice(&[Treatment::Pass, Treatment::Pass, Treatment::Hang])
        .unwrap();
    walk.note(format!("kill {delay:?} after write {nth_write} ({fate:?})"));

    let (reached, trigger) = mpsc::channel();
    let mut writes = 0;
    proxy.treat(move |request| {
        writes += u32::from(request.is_write());
        if !request.is_write() || writes != nth_write {
            return Treatment::Pass;
        }
        let _ = reached.send(());
        fate
    });
    let mut pass = Process::start(&mut walk.node.command("apply"));
    while nth_write > 0
        && pass.is_running()
        && trigger.recv_timeout(Duration::from_millis(20)).is_err()
    {}
    sleep(delay);
    let killed = pass.kill();
    assert!(killed || pass.wait().success(), "{}", pass.log());
    proxy.heal();
    killed
}

fn survive_kills(node: Node, seed: u64, count: usize, mut after_kill: impl FnMut()) {
    let proxy = Proxy::before(&node);
    let mut walk = Walk::new(node, seed);
    let mut kills = 0;
    while kills < count {
        walk.churn();
        for _ in 0..walk.rng().u8(1..=3) {
            if kill_a_pass(&mut walk, &proxy) {
                kills += 1;
                after_kill();
            }
        }
        walk.apply_and_check();
    }
    println!("{kills} kills\n{}", walk.tally());
}

#[test]
fn a_few_kills_lose_nothing() {
    survive_kills(Node::new(), 10, 12, || ());
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_200_kills_lose_nothing() {
    survive_kills(Node::new(), 11, 200, || ());
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_50_power_cuts_lose_nothing() {
    let disk = Disk::new();
    let node = Node::new();
    disk.hold_state_of(&node);
    survive_kills(node, 12, 50, || disk.cut_power());
}

/// There are so many files that a commit goes in steps, and the first of them reach the disk before the last are made.
#[test]
#[ignore = "make test-faults"]
fn all_faults_kills_in_a_large_commit_lose_nothing() {
    const FILES: usize = 300;
    let node = Node::new();
    let declare = |round: usize| {
        for file in round..FILES {
            let data =
                json!({"round": round.to_string(), "text": "a\nb\n", "filler": "x".repeat(3000)});
            node.declare(
                &format!("{file}.yaml"),
                &[config_map(&format!("object-{file}"), data)],
            );
        }
    };
    declare(0);
    node.apply();
    let edited = format!("cm/object-{}", FILES - 1);
    node.patch(&edited, json!({"data": {"text": "a\nb\nmine\n"}}));

    let last_write = || {
        node.state_dir()
            .join("db/db")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let mut kills = 0;
    let mut writes_before_kill = 1;
    let mut round = 0;
    while kills < 8 {
        round += 1;
        declare(round);
        node.remove(&format!("{}.yaml", round - 1));
        let mut pass = Process::start(&mut node.command("apply"));
        for _ in 0..writes_before_kill {
            let before = last_write();
            while pass.is_running() && last_write() == before {
                sleep(Duration::from_micros(200));
            }
        }
        // Each kill comes one write later than the last. When a pass has no more writes, they start from the first again.
        if pass.kill() {
            kills += 1;
            writes_before_kill += 1;
        } else {
            assert!(pass.wait().success(), "{}", pass.log());
            assert!(
                writes_before_kill > 1,
                "the pass ended with its first write"
            );
            writes_before_kill = 1;
        }

        assert_eq!(node.apply()["warnings"], json!([]));
        let newest = round.to_string();
        let updated = node
            .list("configmaps")
            .iter()
            .filter(|object| object["data"]["round"] == newest)
            .count();
        assert_eq!(updated, FILES - round);
        assert!(!node.exists(&format!("cm/object-{}", round - 1)));
        assert_eq!(node.field(&edited, "/data/text"), "a\nb\nmine\n");
        node.run(&format!("history {}.yaml {}", FILES - 1, round + 1))
            .ok()
            .says(&format!("round: \"{round}\""));
        node.assert_settled();
    }
}
