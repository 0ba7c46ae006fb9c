//! Five projects' own release manifests.

use std::process::Command;

use crate::support::{Node, corpus, run};

#[test]
#[ignore = "needs TEST_CORPUS"]
fn the_corpus_goes_into_an_empty_cluster_in_one_apply() {
    let node = Node::new().embedded();
    run(Command::new("cp")
        .args(["-r", "--no-preserve=mode"])
        .arg(corpus("bundles"))
        .arg(node.dir()))
    .ok();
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
    node.assert_settled();
}
