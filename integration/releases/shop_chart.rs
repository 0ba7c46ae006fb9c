//! A release with files and a chart, which has hooks and a generated password.

use serde_json::{Value, json};

use super::site::*;
use crate::support::fixtures::*;
use crate::support::*;

const SECRET: &str = "apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {password: '{{ randAlphaNum 16 }}'}
{{ if .Values.refusal }}{{ fail .Values.refusal }}{{ end }}
";

pub(super) fn helm_chart(name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default"});
    json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec})
}

pub(super) fn helm_config(name: &str, values: Value) -> Value {
    let config = helm_chart(name, json!({"values": values}));
    with(config, json!({"kind": "HelmChartConfig"}))
}

/// The chart `charts/shop`, with the image `shop:VERSION`. Its hooks are the Jobs `migrate-VERSION` and `undo-VERSION`.
pub(super) fn chart_files(version: u32) -> Files {
    let hook = |name: &str, image: &str, events: &str| {
        annotated(
            job(&format!("{name}-{version}"), image),
            "helm.sh/hook",
            events,
        )
    };
    let objects = [
        deployment("shop", &format!("shop:{version}")),
        hook(
            "migrate",
            "{{ .Values.migration }}",
            "pre-install,pre-upgrade",
        ),
        hook("undo", "undo:1", "pre-rollback"),
    ];
    let head = format!("apiVersion: v2\nname: shop\nversion: {version}.0.0\n");
    vec![
        ("charts/shop/Chart.yaml", head),
        ("charts/shop/values.yaml", "migration: migrate:1\n".into()),
        ("charts/shop/templates/secret.yaml", SECRET.into()),
        file("charts/shop/templates/objects.yaml", &objects),
    ]
}

pub(super) fn shop_chart(values: Value) -> Value {
    helm_chart("shop", json!({"chart": "./charts/shop", "values": values}))
}

/// [`shop`], with the chart as the addon `shop.yaml`.
pub(super) fn shop_with_chart(version: u32, values: Value) -> Files {
    let addon = vec![file("shop.yaml", &[shop_chart(values)])];
    [shop(version), chart_files(version), addon].concat()
}

/// Whether the cluster has exactly the objects of [`shop_with_chart`] in this version.
pub(super) fn runs_shop_with_chart(node: &Node, version: u32) -> bool {
    runs_shop(node, version)
        && node.exists("deploy/shop")
        && node.container("deploy/shop", "shop")["image"] == format!("shop:{version}")
}

#[track_caller]
pub(super) fn password(node: &Node) -> Value {
    node.get("secret/shop")["data"]["password"].clone()
}

/// Applies, and applies again once all is healthy, which prunes what the release has dropped.
#[track_caller]
pub(super) fn roll_out(node: &Node) {
    node.apply();
    eventually("the release is healthy", || {
        release(node)["health"] == "healthy"
    });
    node.apply();
}
