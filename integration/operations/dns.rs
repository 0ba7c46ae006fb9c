//! The DNS addon is healthy only while it answers, and nothing is written that would stop it.

use serde_json::{Value, json};

use super::{assert_mentions, lines_with, wait_until_healthy};
use crate::support::fixtures::{config_map, namespace, with, yaml};
use crate::support::{Node, eventually};

const CUSTOM: &str = "cm/kube-system/coredns-custom";

fn with_dns_alone(node: Node) -> Node {
    node.set("disable", ["local-storage", "metrics-server"]);
    node.embedded()
}

fn custom_config(data: Value) -> Value {
    with(
        config_map("coredns-custom", data),
        json!({"metadata": {"namespace": "kube-system"}}),
    )
}

#[test]
fn dns_without_a_ready_pod_behind_its_service_is_unhealthy() {
    let node = with_dns_alone(Node::with_controllers());
    let daemon = node.start();
    wait_until_healthy(&node);

    node.kubectl("-n kube-system scale deploy/coredns --replicas 0");
    daemon.wait_for_log("scaled to 0");
    node.run("wait --timeout 0s").exits(1).says("scaled to 0");
    eventually("the record says why", || {
        node.record("coredns")
            .unwrap()
            .to_string()
            .contains("scaled to 0")
    });
    node.kubectl("-n kube-system scale deploy/coredns --replicas 1");
    wait_until_healthy(&node);

    node.patch(
        "svc/kube-system/kube-dns",
        yaml("spec: {selector: {k8s-app: other}}"),
    );
    daemon.wait_for_log("selector");
    node.run("wait coredns --timeout 0s")
        .exits(1)
        .says("selector");

    // Someone's own pod may serve in place of ours.
    let own = "{apiVersion: v1, kind: Pod, metadata: {name: own, namespace: kube-system, labels: {k8s-app: other}},
        spec: {serviceAccountName: coredns, containers: [{name: dns, image: 'dns:1'}]}}";
    node.create(&yaml(own));
    wait_until_healthy(&node);
    assert_eq!(lines_with(&daemon.stop(), &["scaled to 0"]), 1);
    node.delete("pod/kube-system/own");
    node.run("wait --timeout 0s").exits(1).says("selector");
}

#[test]
fn dns_is_foreign_where_another_service_has_its_address() {
    let node = with_dns_alone(Node::new());
    node.create(&namespace("openshift-dns"));
    node.create(&yaml(
        "{apiVersion: v1, kind: Service, metadata: {name: dns-default, namespace: openshift-dns},
          spec: {clusterIP: 10.43.0.10, ports: [{port: 53}]}}",
    ));
    let audit = node.audit();
    for (provider, addon) in [("kube-dns", "kube-dns"), ("coredns", "coredns")] {
        node.set("dns.provider", provider).apply();
        let status = node.addon(addon);
        assert_eq!(status["state"], "foreign");
        assert_mentions(
            &status["message"],
            &["openshift-dns/dns-default", "10.43.0.10"],
        );
    }
    let daemon = node.lose_store().start();
    node.run("wait --timeout 10s").ok();
    daemon.stop();
    assert_eq!(audit.object_writes(), []);

    node.set("dns.clusterIP", "10.43.0.53").apply();
    assert_eq!(node.addon("coredns")["state"], "applied");
}

#[test]
fn a_custom_config_that_would_stop_coredns_is_refused() {
    let node = with_dns_alone(Node::new());
    let second_hosts =
        json!({"nas.override": "hosts {\n  192.0.2.4 nas.example\n  fallthrough\n}\n"});
    node.declare("custom.yaml", &[custom_config(second_hosts.clone())]);
    node.run("apply")
        .exits(1)
        .says("would not come up")
        .says("hosts");
    assert!(!node.exists(CUSTOM) && node.exists("deploy/kube-system/coredns"));

    let good = json!({"log.override": "log\n"});
    node.declare("custom.yaml", &[custom_config(good.clone())])
        .apply();
    let _daemon = node.start();
    for bad in [
        second_hosts,
        json!({"lab.server": "lab.example:53 {\n  forwrd . 192.0.2.1\n}\n"}),
    ] {
        node.declare("custom.yaml", &[custom_config(bad)]);
        node.run("plan").exits(2).says("would not come up");
        node.run("apply custom.yaml")
            .exits(1)
            .says("would not come up");
        assert_eq!(node.addon("custom.yaml")["state"], "failed");
        assert_eq!(node.field(CUSTOM, "/data"), good);
    }
    assert_eq!(node.addon("coredns")["state"], "applied");
}
