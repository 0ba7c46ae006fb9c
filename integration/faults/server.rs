//! The API server goes away, back in time, or is another one, under a daemon that keeps running.

use std::thread::sleep;
use std::time::Duration;

use super::with_daemon;
use crate::model::{Snapshot, Walk};
use crate::support::{Cluster, Node, Options, eventually};

fn on_its_own_cluster(seed: u64) -> Walk {
    with_daemon(
        Node::on(&Cluster::fresh(Options::default()), "node-a"),
        seed,
    )
}

fn survive_an_outage(seed: u64, length: Duration) {
    let mut walk = on_its_own_cluster(seed);
    walk.pause_daemon();
    walk.churn_unseen();
    walk.node.stop_server();
    walk.resume_daemon();
    eventually("status says that the cluster is away", || {
        walk.node.status()["unreachable"].is_string()
    });
    sleep(length);
    walk.node.start_server();
    walk.converge();
    walk.apply_and_check();
    let log = walk.daemon.take().unwrap().stop();
    assert!(
        log.lines().count() < 100,
        "an outage must not flood the log:\n{log}"
    );
}

#[test]
fn changes_wait_out_an_outage() {
    survive_an_outage(40, Duration::ZERO);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_changes_wait_out_an_outage_of_minutes() {
    survive_an_outage(41, Duration::from_mins(3));
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_the_files_apply_again_after_an_etcd_restore() {
    let mut walk = on_its_own_cluster(42);
    for _ in 0..3 {
        let (data, model) = (walk.node.snapshot(), walk.snapshot());
        for _ in 0..2 {
            walk.churn();
            walk.converge();
            walk.apply_and_check();
        }
        walk.node.restore(&data);
        walk.cluster_is(model);
        walk.converge();
        walk.apply_and_check();
    }
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_new_cluster_at_the_same_address_gets_everything() {
    let mut walk = on_its_own_cluster(43);
    // What the last cluster lacks by someone's choice says nothing about this one.
    walk.daemon.take().unwrap().stop();
    walk.daemon = Some(walk.node.set("recreateAfter", "never").start());
    walk.apply_and_check();
    walk.node.replace_with_new_cluster();
    walk.cluster_is(Snapshot::default());
    walk.converge();
    walk.apply_and_check();
}
