//! What people do to a bundled addon, and that it lasts.

use std::time::Duration;

use serde_json::json;

use crate::support::fixtures::{config_map, documents, with};
use crate::support::{Node, eventually, throughout};

const CONFIG: &str = "cm/kube-system/coredns";
const WORKLOAD: &str = "deploy/kube-system/coredns";

#[test]
fn a_corefile_from_kubectl_apply_survives_a_reboot() {
    let corefile = ".:53 {\n    log\n    health\n    ready\n    kubernetes cluster.local\n    forward . 192.0.2.53\n}\n";
    let node = Node::new().embedded();
    let daemon = node.start();
    eventually("CoreDNS is applied", || {
        node.addon("coredns")["state"] == "applied"
    });
    node.kubectl_with(
        "apply -n kube-system -f -",
        documents(&[config_map("coredns", json!({"Corefile": corefile}))]),
    );

    daemon.stop();
    node.stop_server();
    node.declare("after-boot.yaml", &[config_map("after-boot", json!({}))]);
    let _daemon = node.start();
    assert!(node.status()["unreachable"].is_string());
    node.start_server();
    eventually("the daemon has found the cluster", || {
        node.exists("cm/after-boot")
    });

    assert_eq!(node.addon("coredns")["state"], "applied");
    assert_eq!(node.field(CONFIG, "/data/Corefile"), corefile);
    assert_eq!(node.edits("coredns"), ["data.Corefile"]);
}

#[test]
fn a_deleted_deployment_comes_back_only_without_a_skip_marker() {
    let node = Node::new().embedded().applied();
    node.set("recreateAfter", "100ms")
        .write("coredns.yaml.skip", "");
    let _daemon = node.start();
    eventually("the marker is seen", || {
        node.addon("coredns")["state"] == "skipped"
    });

    node.delete(WORKLOAD);
    throughout(Duration::from_secs(1), "it stays deleted", || {
        !node.exists(WORKLOAD)
    });
    node.apply();
    assert!(!node.exists(WORKLOAD));
    assert!(node.exists(CONFIG), "a marker prunes nothing");

    node.remove("coredns.yaml.skip");
    eventually("it comes back", || node.exists(WORKLOAD));
}

#[test]
fn a_drop_in_changes_one_field_until_it_is_removed() {
    let node = Node::new().embedded().applied();
    let default = node.get(WORKLOAD)["spec"].clone();
    let drop_in = "
kind: Deployment
metadata: {name: coredns}
spec:
  template:
    spec:
      containers:
        - name: coredns
          resources: {limits: {memory: 512Mi}}
";
    let audit = node.audit();
    node.write("coredns.yaml.d/10-memory.yaml", drop_in).apply();

    let mut raised = default.clone();
    let container = &mut raised["template"]["spec"]["containers"][0];
    *container = with(
        container.take(),
        json!({"resources": {"limits": {"memory": "512Mi"}}}),
    );
    assert_ne!(raised, default);
    assert_eq!(node.get(WORKLOAD)["spec"], raised);
    let written: Vec<_> = audit
        .object_writes()
        .into_iter()
        .map(|write| write.resource)
        .collect();
    assert_eq!(written, ["deployments"]);

    node.remove("coredns.yaml.d/10-memory.yaml").apply();
    assert_eq!(node.get(WORKLOAD)["spec"], default);
}

#[test]
fn an_upgrade_moves_the_image_and_keeps_a_raised_memory_limit() {
    let node = Node::with_bundle("v1").applied();
    node.kubectl("set resources deploy/demo --limits memory=300Mi");
    node.switch_bundle("v2");
    let _daemon = node.start();

    eventually("the image moves", || {
        node.container("deploy/demo", "demo")["image"] == "demo:2"
    });
    assert_eq!(
        node.container("deploy/demo", "demo")["resources"]["limits"]["memory"],
        "300Mi"
    );
    assert_eq!(
        node.edits("demo"),
        ["spec.template.spec.containers[demo].resources.limits.memory"]
    );
}
