//! A chart that k3s's Helm controller has installed. The test does what that controller would: it
//! adds the finalizer, and runs Helm.

use serde_json::{Value, json};

use super::fixtures::{
    Helm, declare_chart, helm_chart, helm_chart_definition, release_secrets, rendered_chart,
    write_chart,
};
use crate::support::Node;
use crate::support::fixtures::{annotated, with};

const HELM_CHART: &str = "helmchart/shop";

/// manifestd has passed the `HelmChart` in `file` through, and someone has scaled the Deployment.
fn installed_by_the_controller(file: &str) -> Node {
    let node = Node::with_controllers();
    node.create(&helm_chart_definition("HelmChart"));
    node.kubectl("wait --for condition=Established crd/helmcharts.helm.cattle.io");
    node.declare(file, &[helm_chart("shop", json!({"chart": "shop"}))])
        .apply();
    node.patch_as(
        "helm-controller",
        HELM_CHART,
        json!({"metadata": {"finalizers": ["wrangler.cattle.io/on-helm-chart-remove"]}}),
    );
    write_chart(&node);
    Helm::new(&node, "helm-3")
        .run("install shop charts/shop")
        .ok();
    node.kubectl("scale deploy/shop --replicas 2");
    node.kubectl("rollout status deploy/shop");
    node
}

/// The controller uninstalls a `HelmChart` that is terminating.
#[track_caller]
fn assert_not_uninstalled(node: &Node) {
    assert_eq!(
        node.field(HELM_CHART, "/metadata/deletionTimestamp"),
        Value::Null
    );
}

#[test]
fn adopt_retires_the_helm_chart_without_an_uninstall() {
    let node = installed_by_the_controller("shop.yaml");
    let workload = node.field("deploy/shop", "/spec");
    declare_chart(&node, json!({}));
    node.run("apply")
        .says("a Helm controller manages HelmChart default/shop");
    node.run("prune --yes");
    node.run("adopt shop.yaml").says("HelmChart default/shop");
    assert_not_uninstalled(&node);

    node.run("adopt shop.yaml --yes").ok();
    // Nothing here would remove the finalizer, so the object was deleted without it.
    assert!(!node.exists(HELM_CHART));
    assert!(release_secrets(&node).is_empty());
    assert_eq!(node.field("deploy/shop", "/spec"), workload);
    assert_eq!(node.edits("shop.yaml"), ["spec.replicas"]);
    node.run("history shop.yaml").says("HelmChart default/shop");
    node.run("rollback shop.yaml --yes")
        .exits(1)
        .says("to the Helm controller");
    assert!(node.exists("deploy/shop") && !node.exists(HELM_CHART));
    node.apply();
    node.assert_settled_once_healthy();
}

#[test]
fn renaming_the_file_on_the_way_uninstalls_nothing() {
    let node = installed_by_the_controller("old.yaml");
    declare_chart(&node, json!({}));
    node.remove("old.yaml").run("apply");
    assert_not_uninstalled(&node);
    node.run("adopt shop.yaml --yes").ok();
    assert!(!node.exists(HELM_CHART));
    node.assert_settled_once_healthy();
}

#[test]
fn moving_the_helm_chart_to_another_namespace_on_the_way_uninstalls_nothing() {
    let node = installed_by_the_controller("old.yaml");
    let moved =
        json!({"metadata": {"namespace": "kube-system"}, "spec": {"targetNamespace": "default"}});
    node.declare(
        "shop.yaml",
        &[with(rendered_chart(&node, json!({})), moved)],
    );
    node.remove("old.yaml").run("apply");
    assert_not_uninstalled(&node);
    node.run("adopt shop.yaml --yes").ok();
    assert!(!node.exists(HELM_CHART));
}

/// The steps of docs/moving-from-helm.md.
#[test]
fn a_chart_goes_back_to_the_controller_by_way_of_helm() {
    let node = installed_by_the_controller("shop.yaml");
    declare_chart(&node, json!({}));
    node.run("adopt shop.yaml --yes").ok();
    let workload = node.uid("deploy/shop");

    Helm::new(&node, "helm-3")
        .run("install shop charts/shop --take-ownership --no-hooks --skip-crds")
        .ok();
    let chart = helm_chart("shop", json!({"chart": "shop"}));
    node.declare(
        "shop.yaml",
        &[annotated(chart, "manifestd.io/helm", "controller")],
    )
    .apply();
    node.run("prune --yes").ok();
    assert!(node.exists(HELM_CHART));
    assert_eq!(node.uid("deploy/shop"), workload);
    assert_eq!(
        node.addon("shop.yaml")["objects"].as_array().unwrap().len(),
        1
    );
}
