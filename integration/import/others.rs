//! RKE2 and k0s, where they differ from k3s.

use serde_json::json;

use super::old_deployer::{OldDeployer, files_in};
use super::packaged::{define_helm, helm};
use crate::support::{fixtures::*, *};

#[test]
fn rke2_keeps_its_charts_and_gives_up_their_configuration() {
    let node = Node::new();
    define_helm(&node);
    let mut rke2 = OldDeployer::new(&node, "rke2");
    rke2.declare(
        "rke2-coredns.yaml",
        &[helm(
            "HelmChart",
            "rke2-coredns",
            json!({"bootstrap": true}),
        )],
    )
    .declare(
        "rke2-canal-config.yaml",
        &[helm(
            "HelmChartConfig",
            "rke2-canal",
            json!({"valuesContent": "a: 1"}),
        )],
    );
    rke2.start();
    let before = rke2.objects();

    rke2.import("--yes").ok();
    rke2.start();
    assert_eq!(files_in(&node.dir()), ["rke2-canal-config.yaml"]);
    assert_eq!(
        (rke2.objects(), rke2.marked()),
        (before, vec!["rke2-coredns".into()])
    );
}

#[test]
fn a_stack_of_k0s_can_be_moved_away_once_all_of_it_is_imported() {
    let node = Node::new();
    let mut k0s = OldDeployer::new(&node, "k0s");
    k0s.declare("shop/web.yaml", &[deployment("web", "web:1")])
        .declare("shop/unread/a.yaml", &[config_map("unread", json!({}))])
        .declare(
            "kubeproxy/kube-proxy.yaml",
            &[config_map("kube-proxy", json!({}))],
        )
        .declare("half/good.yaml", &[config_map("good", json!({}))])
        .write("half/bad.yaml", "a: [");
    k0s.start();
    node.patch("deploy/web", json!({"spec": {"replicas": 3}}));
    let before = k0s.objects();
    let files = files_in(&k0s.dir());

    k0s.import("--yes")
        .exits(1)
        .says("each in one piece: shop.")
        .says("only together with half/bad.yaml");
    assert_eq!(
        (files_in(&node.dir()), files_in(&k0s.dir())),
        (vec!["shop/web.yaml".into()], files)
    );
    k0s.remove_stack("shop");
    k0s.start();
    assert_eq!(k0s.objects(), before);
    assert_eq!(k0s.marked(), ["good", "kube-proxy"]);
    assert_eq!(node.edits("shop/web.yaml"), ["spec.replicas"]);
}

#[test]
fn what_k0s_took_back_for_a_changed_file_is_imported_again() {
    let node = Node::new();
    let mut k0s = OldDeployer::new(&node, "k0s");
    k0s.declare("shop/web.yaml", &[deployment("web", "web:1")]);
    k0s.start();
    let before = k0s.objects();
    k0s.import("--yes").ok();
    k0s.declare(
        "shop/web.yaml",
        &[annotated(deployment("web", "web:1"), "touched", "yes")],
    );
    k0s.start();
    k0s.declare("shop/web.yaml", &[deployment("web", "web:1")]);
    k0s.start();
    node.apply();
    assert_eq!(node.addon("shop/web.yaml")["state"], "foreign");

    k0s.import("--yes").ok();
    k0s.remove_stack("shop");
    assert_eq!(k0s.objects(), before);
}

#[test]
fn a_restart_of_k0s_before_the_stack_is_moved_takes_nothing_back() {
    let node = Node::new();
    let mut k0s = OldDeployer::new(&node, "k0s");
    k0s.declare("shop/web.yaml", &[deployment("web", "web:1")]);
    k0s.start();
    node.patch("deploy/web", json!({"spec": {"replicas": 3}}));
    k0s.import("--yes").ok();

    k0s.start();
    k0s.remove_stack("shop");
    assert_eq!(node.field("deploy/web", "/spec/replicas"), 3);
    assert_eq!(node.edits("shop/web.yaml"), ["spec.replicas"]);
}
