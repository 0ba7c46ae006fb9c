//! Files that an import must leave with the old deployer, and directories that it must refuse.

use std::fs;

use serde_json::{Value, json};

use super::old_deployer::{OldDeployer, files_in};
use crate::support::{fixtures::*, *};

fn settings(name: &str) -> [Value; 1] {
    [config_map(name, json!({"from": "k3s"}))]
}

#[test]
fn a_file_that_cannot_be_taken_stays_whole_with_k3s_and_the_others_move() {
    let node = Node::new();
    let mut k3s = OldDeployer::new(&node, "k3s");
    for name in ["fine", "taken", "based", "held", "skipped"] {
        k3s.declare(&format!("{name}.yaml"), &settings(name));
    }
    k3s.declare("shop/extra.yaml", &settings("extra"))
        .write("broken.yaml", "a: [");
    k3s.start();
    k3s.declare(
        "typo.yaml",
        &[with(
            deployment("typo", "typo:1"),
            json!({"spec": {"replica": 2}}),
        )],
    );
    k3s.write("elsewhere/skipped.yaml.skip", "");
    let ours = documents(&[config_map("ours", json!({}))]);
    node.write("taken.yaml", &ours)
        .write("held.skip", "")
        .write("shop/kustomization.yaml", "resources: []\n");
    node.put(
        &node.path("base/based.yaml"),
        documents(&[config_map("base", json!({}))]),
    );
    node.set("baseDirs", [node.path("base")]);
    let before = k3s.objects();

    k3s.import("--yes")
        .exits(1)
        .says("taken.yaml exists, with other content")
        .says("base/based.yaml exists, with other content")
        .says("held.skip; remove that marker")
        .says("elsewhere/skipped.yaml.skip; to take it over")
        .says("broken.yaml:1")
        .says("replica")
        .says("not be a separate addon");
    assert_eq!(
        fs::read_to_string(node.dir().join("taken.yaml")).unwrap(),
        ours
    );
    assert_eq!(
        files_in(&node.dir()),
        [
            "fine.yaml",
            "held.skip",
            "shop/kustomization.yaml",
            "taken.yaml"
        ]
    );
    let markers: Vec<_> = files_in(&k3s.dir())
        .into_iter()
        .filter(|name| name.ends_with(".skip"))
        .collect();
    assert_eq!(markers, ["elsewhere/skipped.yaml.skip", "fine.yaml.skip"]);
    assert_eq!(k3s.marked(), ["based", "extra", "held", "skipped", "taken"]);
    assert_eq!(k3s.objects(), before);

    node.rename("taken.yaml", "ours.yaml");
    k3s.import("--yes").exits(1);
    assert_eq!(node.addon("taken.yaml")["state"], "applied");
}

#[test]
fn a_second_import_undoes_nothing_that_was_done_to_the_copies() {
    let node = Node::new();
    let mut k3s = OldDeployer::new(&node, "k3s");
    k3s.declare("changed.yaml", &settings("changed"))
        .declare("removed.yaml", &settings("removed"));
    k3s.start();
    k3s.import("--yes").ok();
    node.declare(
        "changed.yaml",
        &[config_map("changed", json!({"from": "us"}))],
    )
    .remove("removed.yaml")
    .apply();

    k3s.import("--yes").ok().says("nothing more to import");
    assert_eq!(files_in(&node.dir()), ["changed.yaml"]);
    assert_eq!(node.field("cm/changed", "/data/from"), "us");
    assert!(!node.exists("cm/removed"));
}

#[test]
fn a_wrong_directory_or_a_missing_cluster_is_refused_before_any_step() {
    let node = Node::offline();
    node.put(
        &node.path("data/server/manifests/web.yaml"),
        documents(&settings("web")),
    );
    let import = |from: &str| {
        node.run(&format!("import k3s --yes --from {from}"))
            .exits(2)
    };
    import("nowhere").says("there is no directory");
    import("data").says("data/server/manifests");
    import("data/server").says("data/server/manifests");
    import("manifests").says("overlap");
    import("data/server/manifests").says("cannot reach the cluster");
    assert_eq!(files_in(&node.path("data")), ["server/manifests/web.yaml"]);
    assert_eq!(files_in(&node.dir()), [""; 0]);
}
