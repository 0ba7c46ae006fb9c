//! An operator's mistakes, each of which could cost an object or an edit.

use serde_json::json;

use super::app;
use crate::support::Node;
use crate::support::fixtures::{annotated, config_map, documents, namespace, with};

#[test]
fn a_mistyped_directory_prunes_nothing() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")]).apply();

    node.set("dir", node.path("typo"))
        .run("apply")
        .says("no longer read");
    assert!(node.exists("cm/app"));
    node.set("dir", node.path("typo")).run("apply --yes").ok();
    assert!(!node.exists("cm/app"));
}

#[test]
fn a_skipped_file_keeps_what_it_took_from_a_bundle() {
    let node = Node::new();
    node.bundle("demo", "1.0.0", documents(&[app("default")]))
        .apply();
    node.declare("mine.yaml", &[app("mine")]).apply();

    node.rename("mine.yaml", "mine.yaml.skip").apply();
    assert_eq!(node.field("cm/app", "/data/colour"), "mine");
    node.remove("mine.yaml.skip").apply();
    assert_eq!(node.field("cm/app", "/data/colour"), "default");
}

#[test]
fn a_merged_edit_survives_a_replace_that_strips_the_marks() {
    let node = Node::new();
    let page = |first: &str, last: &str| format!("{first}\nb\nc\nd\ne\nf\n{last}\n");
    node.declare("app.yaml", &[app(&page("a", "1"))]).apply();
    node.patch("cm/app", json!({"data": {"colour": page("mine", "1")}}));
    node.declare("app.yaml", &[app(&page("a", "2"))]).apply();

    node.kubectl_with("replace -f -", app(&page("mine", "2")).to_string());
    node.apply();
    assert_eq!(node.field("cm/app", "/data/colour"), page("mine", "2"));
    assert_eq!(node.edits("app.yaml"), ["data.colour"]);
}

#[test]
fn a_namespace_is_not_pruned_from_under_declared_objects() {
    let node = Node::new();
    node.declare(
        "ns.yaml",
        &[annotated(namespace("shop"), "manifestd.io/prune", "true")],
    );
    node.declare(
        "app.yaml",
        &[with(app("red"), json!({"metadata": {"namespace": "shop"}}))],
    )
    .apply();

    node.remove("ns.yaml").apply();
    node.run("prune --yes")
        .says("ConfigMap shop/app is still declared");
    assert!(
        node.field("ns/shop", "/metadata/deletionTimestamp")
            .is_null()
    );
}

#[test]
fn an_upgrade_that_turns_an_addon_off_spares_its_edited_objects() {
    let node = Node::new();
    node.bundle(
        "demo",
        "1.0.0",
        documents(&[app("red"), config_map("plain", json!({}))]),
    )
    .apply();
    node.patch("cm/app", json!({"data": {"colour": "mine"}}));

    node.put(
        &node.bundle_dir().join("demo/addon.yaml"),
        "version: 2.0.0\ndescription: Off\nenabled: false\n",
    )
    .apply();
    assert!(node.exists("cm/app"));
    assert!(!node.exists("cm/plain"));
}

#[test]
fn a_re_creation_that_the_server_refuses_is_mended_from_the_file() {
    let node = Node::new();
    let service = |name: &str, address: &str, port: u16| {
        let spec = json!({"type": "NodePort", "clusterIP": address, "ports": [{"port": 80, "nodePort": port}]});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
        annotated(service, "manifestd.io/recreate", "true")
    };
    node.declare(
        "app.yaml",
        &[
            service("app", "10.43.9.1", 30901),
            service("other", "10.43.9.2", 30902),
        ],
    )
    .apply();
    node.patch("svc/app", json!({"metadata": {"labels": {"team": "mine"}}}));

    node.declare(
        "app.yaml",
        &[
            service("app", "10.43.9.3", 30902),
            service("other", "10.43.9.2", 30902),
        ],
    );
    node.run("apply").exits(1).says("already allocated");
    node.declare(
        "app.yaml",
        &[
            service("app", "10.43.9.3", 30903),
            service("other", "10.43.9.2", 30902),
        ],
    )
    .apply();
    assert_eq!(node.field("svc/app", "/spec/clusterIP"), "10.43.9.3");
    assert!(
        node.json("history app.yaml")
            .to_string()
            .contains(r#""team":"mine""#)
    );
}

#[test]
fn a_file_renamed_without_its_drop_ins_changes_nothing() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")])
        .declare("app.yaml.d/10.yaml", &[app("mine")])
        .apply();

    node.rename("app.yaml", "app.yml")
        .run("apply")
        .exits(1)
        .says("rename app.yaml.d to app.yml.d");
    assert_eq!(node.field("cm/app", "/data/colour"), "mine");
    assert_eq!(
        node.rename("app.yaml.d", "app.yml.d").apply()["changes"],
        json!([])
    );
}

#[test]
fn a_misspelt_marker_delays_pruning() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")]).apply();

    node.rename("app.yaml", "app.yaml.skipped")
        .run("apply")
        .says("name it app.yaml.skip");
    assert!(node.exists("cm/app"));
    node.remove("app.yaml.skipped").apply();
    assert!(!node.exists("cm/app"));
}

#[test]
fn a_corefile_that_would_stop_coredns_is_neither_captured_nor_passed_by_check() {
    let node = Node::new().embedded().applied();
    node.kubectl_edit("-n kube-system cm/coredns", "s/loadbalance/loadbalanc/");
    node.run("capture coredns").exits(2).says("loadbalanc");

    node.write("coredns.yaml.d/10.corefile", "loadbalanc\n")
        .run("check")
        .exits(1)
        .says("loadbalance");
}

#[test]
fn disabling_a_file_deletes_nothing_and_says_what_would() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")]).apply();

    node.run("apply --disable app.yaml")
        .ok()
        .says("only for bundled addons");
    assert!(node.exists("cm/app"));
}

#[test]
fn the_status_of_one_addon_lists_the_unused_files_that_were_meant_for_it() {
    let node = Node::new();
    node.declare("shop.yaml", &[app("red")])
        .write("shpo.yaml.skip", "")
        .write("notes.txt", "")
        .apply();
    node.run("status").says("shpo.yaml.skip").says("notes.txt");
    let output = node.run("status shop.yaml").says("shpo.yaml.skip");
    assert!(!output.text().contains("notes.txt"));
}

#[test]
fn the_end_of_a_failure_and_of_a_failed_mount_is_logged() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")]).apply();
    let daemon = node.write("app.yaml", "a: [").start();
    daemon.wait_for_log("app.yaml failed");
    node.declare("app.yaml", &[app("red")]);
    daemon.wait_for_log("app.yaml is applied again");

    std::fs::rename(node.dir(), node.path("unmounted")).unwrap();
    daemon.wait_for_log("may be a failed mount");
    std::fs::rename(node.path("unmounted"), node.dir()).unwrap();
    daemon.wait_for_log("no longer looks like a failed mount");
}
