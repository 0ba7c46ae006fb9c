//! The wall clock jumps by years under a running daemon. libfaketime moves it for that process alone.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::proxy::Proxy;
use crate::model::Walk;
use crate::support::fixtures::config_map;
use crate::support::{Daemon, Node, eventually, run, throughout, tool};

fn set_clock(node: &Node, years: i32) {
    node.put(&node.path("clock"), format!("{years:+}y\n"));
}

/// The proxy stands in for a cluster whose certificate is valid at any date.
fn start_with_false_clock(node: &Node) -> (Daemon, Proxy) {
    let proxy = Proxy::before(node);
    let library =
        run(Command::new(tool("faketime")).args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]))
            .ok()
            .stdout;
    set_clock(node, 0);
    let mut command = node.command("run");
    command
        .env("LD_PRELOAD", library.trim())
        .env("FAKETIME_TIMESTAMP_FILE", node.path("clock"));
    let mut daemon = Daemon::spawn(
        command
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    );
    daemon.wait_for_socket(&node.state_dir());
    (daemon, proxy)
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_the_clock_decides_nothing() {
    let mut walk = Walk::new(Node::new(), 50);
    let (daemon, _proxy) =
        start_with_false_clock(walk.node.set("pruneAfter", "1s").set("recreateAfter", "1s"));
    walk.daemon = Some(daemon);
    walk.apply_and_check();
    for years in [10, -10, 30, -40, 0] {
        set_clock(&walk.node, years);
        walk.churn();
        walk.converge();
        walk.apply_and_check();
    }
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_jump_of_the_clock_ends_no_grace_period() {
    let node = Node::new();
    let objects = ["stays", "removed", "deleted"].map(|name| config_map(name, json!({})));
    node.set("pruneAfter", "1h")
        .set("recreateAfter", "1h")
        .declare("a.yaml", &objects)
        .apply();
    let _running = start_with_false_clock(&node);
    node.apply();
    node.delete("cm/deleted");
    for years in [0, 10, -10] {
        set_clock(&node, years);
        let label = years.to_string();
        node.declare(
            "a.yaml",
            &[
                config_map("stays", json!({"years": label})),
                objects[2].clone(),
            ],
        );
        eventually("a pass has run", || {
            node.field("cm/stays", "/data/years") == label
        });
        throughout(Duration::from_secs(2), "both still wait", || {
            node.exists("cm/removed") && !node.exists("cm/deleted")
        });
    }
    let history = node.json("history a.yaml");
    let times: Vec<_> = history["revisions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|revision| revision["time"].as_str())
        .collect();
    assert!(
        !times.is_sorted(),
        "the daemon's clock did not jump: {times:?}"
    );
}
