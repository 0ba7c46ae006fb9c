//! `render`, `check` and `images` need no cluster for a chart.

use std::net::TcpListener;

use serde_json::json;

use super::web::*;
use crate::support::Node;
use crate::support::fixtures::{config_map, with};

#[test]
fn a_local_chart_is_rendered_checked_and_searched_for_images() {
    let node = with_web(Node::offline(), json!({"data": {"k": "v"}}));
    node.declare(
        "web.yaml.d/site.yaml",
        &[config_map("web", json!({"site": "shop"}))],
    );
    let list = node.run("render -o json").ok().json();
    assert_eq!(
        list["items"][0]["data"],
        json!({"greeting": "hello", "k": "v", "site": "shop"})
    );
    assert_eq!(node.json("images")["images"], json!(["web:1.0.0"]));
    node.run("check").ok();
    node.run("check manifests/web.yaml").ok();
    assert!(!node.state_dir().join("charts").exists());

    set_values(&node, json!({"data": {"port": 80}}));
    for check in ["check", "check manifests/web.yaml"] {
        node.run(check).exits(1).says("ConfigMap default/web");
    }
}

#[test]
fn a_chart_that_is_not_at_hand_stays_a_plain_object() {
    let repository = TcpListener::bind("127.0.0.1:0").unwrap();
    repository.set_nonblocking(true).unwrap();
    let url = format!("http://{}", repository.local_addr().unwrap());
    let node = Node::offline();
    node.declare(
        "web.yaml",
        &[helm_chart(json!({"chart": "web", "repo": url}))],
    );
    assert_eq!(
        without_helm(&node, "render -o json").ok().json()["items"][0]["kind"],
        "HelmChart"
    );
    node.run("check").ok();

    // Nor does a schema make a request.
    let node = with_web(node, json!({}));
    node.write(
        "charts/web/values.schema.json",
        json!({"$ref": format!("{url}/schema.json")}).to_string(),
    );
    node.run("check").ok().says("its values are not checked");
    assert!(repository.accept().is_err());
}

#[test]
fn check_warns_of_a_chart_name_without_a_repository() {
    let node = Node::offline();
    node.declare(
        "web.yaml",
        &[helm_chart(json!({"chart": "podinfo", "version": "6.0.0"}))],
    );
    node.run("check").ok().says("add spec.repo");
}

#[test]
fn check_finds_a_slip_in_the_kind_or_the_group_of_a_chart() {
    let node = Node::offline();
    for slip in [json!({"kind": "Helmchart"}), json!({"apiVersion": "v1"})] {
        let chart = with(helm_chart(json!({"chart": "./web"})), slip);
        node.declare("web.yaml", &[chart])
            .run("check")
            .exits(1)
            .says("did you mean apiVersion: helm.cattle.io/v1, kind: HelmChart?");
    }
}
