//! Runs version 0.1.0 on a test's node.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Cluster, Daemon, Node, Output, run};

/// A path in the files of version 0.1.0. Its binary is `manifestd`.
pub(crate) fn previous_files(relative: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("previous");
    assert!(
        root.join("manifestd").is_file(),
        "version 0.1.0 is missing; run integration/upgrade/build-previous"
    );
    root.join(relative)
}

fn command(node: &Node, arguments: &str) -> Command {
    let present = node.command(arguments);
    let mut command = Command::new(previous_files("manifestd"));
    command
        .env_clear()
        .current_dir(node.path(""))
        .args(present.get_args());
    for (name, value) in present.get_envs() {
        command.env(name, value.unwrap());
    }
    command
}

pub(super) fn run_previous(node: &Node, arguments: &str) -> Output {
    run(&mut command(node, arguments))
}

#[track_caller]
pub(super) fn start_previous(node: &Node) -> Daemon {
    let mut daemon = Daemon::spawn(&mut command(node, "run"));
    daemon.wait_for_socket(&node.state_dir());
    daemon
}

/// The uid of each pod, other than a Job's, that is not on its way out.
pub(super) fn running_pods(cluster: &Cluster) -> BTreeSet<String> {
    let mut pods = cluster.list("pods");
    pods.retain(|pod| {
        pod["spec"]["restartPolicy"] == "Always" && pod["metadata"]["deletionTimestamp"].is_null()
    });
    let uids = pods.iter().map(|pod| pod["metadata"]["uid"].to_string());
    uids.collect()
}
