//! Five projects' own release manifests.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::{Node, corpus, eventually, run};

fn copy_corpus(node: &Node) {
    run(Command::new("cp")
        .args(["-r", "--no-preserve=mode"])
        .arg(corpus("bundles"))
        .arg(node.dir()))
    .ok();
}

#[test]
#[ignore = "needs TEST_CORPUS"]
fn the_corpus_goes_into_an_empty_cluster_in_one_apply() {
    let node = Node::new().embedded();
    copy_corpus(&node);
    node.run("apply").ok();

    let status = node.status();
    let files = status["addons"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|addon| addon["source"] == "file");
    let objects: Vec<_> = files
        .flat_map(|addon| addon["objects"].as_array().unwrap())
        .collect();
    assert_eq!(objects.len(), 194);
    for object in objects {
        assert_eq!(object["state"], "applied", "{object}");
        assert!(object["edits"].as_array().unwrap().is_empty(), "{object}");
    }
    assert!(
        node.exists("prometheus/monitoring/k8s"),
        "its CRD sorts after it"
    );
    assert!(node.exists("deploy/kube-system/coredns"));

    // The records may have yet to say that a CRD has become established.
    node.kubectl("wait --for condition=Established crd --all");
    let audit = node.audit();
    node.apply();
    assert_eq!(audit.object_writes(), []);
    node.assert_settled();
}

/// The controllers roll out workloads, fill in aggregated ClusterRoles, and remove the Jobs that have finished.
#[test]
#[ignore = "needs TEST_CORPUS"]
fn the_corpus_is_written_once_beside_real_controllers() {
    let node = Node::with_controllers().embedded();
    node.set("resync", "5s").set("recreateAfter", "1s");
    copy_corpus(&node);
    let audit = node.audit();
    let daemon = node.start();
    node.run("apply").ok();
    eventually("every Deployment is available", || {
        node.list("deploy").iter().all(|deployment| {
            deployment["status"]["availableReplicas"] == deployment["spec"]["replicas"]
        })
    });
    eventually("the Jobs have run, and their TTL has removed them", || {
        node.list("jobs").is_empty()
    });

    let afterwards = node.audit();
    eventually("the daemon has resynced three times", || {
        let requests = afterwards.requests();
        let connections = requests.iter().filter(|request| request.uri == "/version");
        connections.count() >= 3
    });
    daemon.stop();
    node.apply();

    let mut written = BTreeSet::new();
    for write in audit.object_writes() {
        let path = write.uri.split('?').next().unwrap().to_owned();
        assert!(written.insert(path), "written again: {write:?}");
    }
    assert!(written.len() >= 194, "{written:#?}");
    node.assert_settled();
}
