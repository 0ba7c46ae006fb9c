//! A CoreDNS that someone else installed.

use std::process::Command;

use crate::support::{fixtures, run, tool, words};

use super::resolver::assert_serves;
use super::*;

#[test]
fn a_coredns_deployed_under_our_names_is_neither_fought_nor_pruned() {
    for skipped in [false, true] {
        let node = with_coredns();
        if skipped {
            node.write("coredns.yaml.skip", "");
        }
        let own = [
            fixtures::deployment("coredns", "own:1"),
            fixtures::config_map("coredns", json!({"Corefile": "own"})),
        ];
        for (name, mut object) in [DEPLOYMENT, CONFIG].into_iter().zip(own) {
            node.delete(name);
            object["metadata"]["namespace"] = "kube-system".into();
            node.create(&object);
        }
        let theirs = [node.get(DEPLOYMENT), node.get(CONFIG)];

        join(&node, "worker", &["192.0.2.5"]);
        node.apply();
        ship_upgrade(&node);
        node.apply();
        node.set("disable", ["coredns"]).apply();
        assert_eq!(
            [node.get(DEPLOYMENT), node.get(CONFIG)],
            theirs,
            "skipped: {skipped}"
        );
        assert_eq!(
            node.exists(SERVICE),
            skipped,
            "only a marker keeps the Service that is still ours"
        );
    }
}

#[test]
fn kubeadms_coredns_is_left_alone_until_it_is_adopted() {
    let node = Node::new();
    // Without a version, kubeadm would look one up outside.
    let phase = "init phase addon coredns --kubernetes-version v1.34.3 --service-cidr 10.43.7.0/24";
    run(Command::new(tool("kubeadm"))
        .args(words(phase))
        .arg("--kubeconfig")
        .arg(node.kubeconfig()))
    .ok();
    node.kubectl_edit("-n kube-system cm/coredns", "s/^\\( *\\)ready$/&\\n\\1log/");
    node.kubectl("-n kube-system scale deploy/coredns --replicas 3");
    let before = (
        corefile(&node),
        node.field(DEPLOYMENT, "/spec"),
        node.uid(SERVICE),
    );
    join(&node, "worker", &["192.0.2.5"]);

    ship_coredns(&node, "1.0.0", "v1.13.2", &[]);
    let audit = node.audit();
    node.apply();
    node.run("adopt coredns");
    assert_eq!(node.addon("coredns")["state"], "foreign");
    assert_eq!(audit.object_writes(), []);

    node.run("adopt coredns --yes").ok();
    node.apply();
    assert_eq!(node.addon("coredns")["state"], "applied");
    assert_eq!(
        (
            corefile(&node),
            node.field(DEPLOYMENT, "/spec"),
            node.uid(SERVICE)
        ),
        before
    );
    assert_eq!(node.field(SERVICE, "/spec/clusterIP"), "10.43.7.10");

    ship_upgrade(&node);
    node.apply();
    assert_contains(corefile(&node), "    log\n");
    assert_contains(corefile(&node), "lameduck 9s");
    assert_eq!(node.field(DEPLOYMENT, "/spec/replicas"), 3);
    assert_serves(&node);
}
