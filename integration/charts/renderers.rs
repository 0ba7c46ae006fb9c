//! Who renders a chart: manifestd, or the cluster's Helm controller.

use serde_json::{Value, json};

use super::web::*;
use crate::support::fixtures::{annotated, config_map, crd, with};
use crate::support::{Node, eventually};

fn definition(kind: &str) -> Value {
    let name = format!("{}s.helm.cattle.io", kind.to_lowercase());
    with(
        crd(kind),
        json!({"metadata": {"name": name}, "spec": {"group": "helm.cattle.io"}}),
    )
}

fn serve_helm_charts(node: &Node) {
    node.create(&definition("HelmChart"));
    eventually("the CRD is served", || {
        node.try_kubectl("get helmcharts").code == 0
    });
}

#[test]
fn a_chart_passes_through_where_a_file_declares_the_controllers_kinds() {
    let node = with_web(Node::new(), json!({}));
    node.declare(
        "crds.yaml",
        &[definition("HelmChart"), definition("HelmChartConfig")],
    );
    node.declare(
        "site.yaml",
        &[helm_config(json!({"valuesContent": "replicas: 2"}))],
    );
    without_helm(&node, "apply").ok();
    assert!(
        node.exists("helmchart/web")
            && node.exists("helmchartconfig/web")
            && !node.exists("deploy/web")
    );

    node.declare("web.yaml.d/site.yaml", &[config_map("web", json!({}))]);
    node.run("apply")
        .exits(1)
        .says("only where manifestd renders the chart");
}

#[test]
fn a_rendered_chart_stays_ours_when_a_controller_arrives() {
    let node = with_web(Node::new(), json!({})).applied();
    serve_helm_charts(&node);
    node.assert_settled();
    node.lose_store().apply();
    assert!(node.exists("deploy/web") && !node.exists("helmchart/web"));
}

#[test]
fn the_annotation_decides_and_beside_a_controller_needs_the_controllers_too() {
    let node = with_web(Node::new(), json!({}));
    let by = |renderer| annotated(helm_chart(json!({})), "manifestd.io/helm", renderer);
    node.declare("web.yaml", &[by("controller")]);
    node.run("apply").exits(1).says("HelmChart");
    assert!(!node.exists("deploy/web"));

    serve_helm_charts(&node);
    node.declare("web.yaml", &[by("render")]);
    node.run("apply")
        .exits(1)
        .says("helmcharts.helm.cattle.io/unmanaged");
    node.declare(
        "web.yaml",
        &[annotated(
            by("render"),
            "helmcharts.helm.cattle.io/unmanaged",
            "true",
        )],
    )
    .apply();
    assert!(node.exists("deploy/web") && !node.exists("helmchart/web"));
}
