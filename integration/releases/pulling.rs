//! What `pack` does about remote charts, encrypted files and kustomizations.

use std::fs;

use serde_json::{Value, json};

use super::shop_chart::helm_chart;
use super::site::*;
use crate::charts::pulls::{Repository, publish};
use crate::files::sops::{encrypt_keys, new_key, state};
use crate::support::{fixtures::*, *};

/// A machine in CI, whose repository has version 1.0.0 of the chart `web`.
fn builder() -> (Node, Repository) {
    let builder = Node::offline();
    let repository = Repository::start(&builder);
    publish(&builder, "1.0.0");
    (builder, repository)
}

fn web(repository: &Repository, spec: Value) -> Value {
    let source = json!({"chart": "web", "repo": repository.url});
    helm_chart("web", with(source, spec))
}

#[track_caller]
fn pack_as(builder: &Node, name: &str, version: u32) -> (Vec<u8>, String) {
    let command = format!("pack manifests {name}.release --version {version}");
    let said = builder.run(&command).ok().text();
    let file = builder.path(&format!("{name}.release"));
    (fs::read(file).unwrap(), said)
}

fn image(node: &Node) -> Value {
    node.container("deploy/web", "web")["image"].clone()
}

#[test]
fn a_site_needs_no_network_for_a_remote_chart() {
    let (builder, repository) = builder();
    builder.declare("web.yaml", &[web(&repository, json!({"version": "1.0.0"}))]);
    let (first, _) = pack_as(&builder, "site", 1);
    publish(&builder, "2.0.0");
    assert_eq!(pack_as(&builder, "site", 1).0, first);
    builder.declare("web.yaml", &[web(&repository, json!({}))]);
    let (second, said) = pack_as(&builder, "site", 2);
    assert!(said.contains("no spec.version"), "{said}");

    repository.set_up(false);
    builder
        .run("pack manifests site.release --version 3")
        .exits(1)
        .says("manifests/web.yaml")
        .says("cannot be pulled");

    let node = Node::new();
    node.write("site.release", first).apply();
    assert_eq!(image(&node), "web:1.0.0");
    node.put(&node.path("next.release"), &second);
    node.run("images --release next.release")
        .ok()
        .says("web:2.0.0");
    node.write("site.release", second).apply();
    assert_eq!(image(&node), "web:2.0.0");
    node.run("rollback --release site --yes").ok();
    assert_eq!(image(&node), "web:1.0.0");

    let for_controller = annotated(
        web(&repository, json!({})),
        "manifestd.io/helm",
        "controller",
    );
    builder.declare("web.yaml", &[for_controller]);
    pack_as(&builder, "site", 3);
}

#[test]
fn two_releases_share_a_pulled_chart_only_if_it_is_the_same() {
    let (builder, repository) = builder();
    let site = Node::offline();
    let ship_as = |name: &str| {
        let chart = with(
            web(&repository, json!({})),
            json!({"metadata": {"name": name}}),
        );
        let addon = format!("{name}.yaml");
        builder.declare(&addon, &[chart]);
        site.write(&format!("{name}.release"), pack_as(&builder, name, 1).0);
        builder.remove(&addon);
    };
    ship_as("one");
    ship_as("two");
    site.run("check").ok();
    publish(&builder, "2.0.0");
    ship_as("two");
    site.run("check").exits(1).says("different charts");
}

#[test]
fn encrypted_files_and_kustomizations_are_packed_without_a_key() {
    let (builder, repository) = builder();
    let node = Node::new();
    let recipient = new_key(&node, "age.key");
    let encrypt = |name: &str, object: &Value, keys: &str| {
        let clear = serde_yaml::to_string(object).unwrap();
        encrypt_keys(&builder, &recipient, name, &clear, keys);
    };
    let values = json!({"version": "1.0.0", "values": {"data": {"token": "clear-value"}}});
    let chart = web(&repository, values);
    encrypt("web.yaml", &chart, "^spec$");
    let (_, said) = pack_as(&builder, "site", 1);
    assert!(said.contains("each site must pull"), "{said}");

    encrypt("web.yaml", &chart, "^values$");
    encrypt("whole.yaml", &stamped("whole", 1), ".*");
    builder
        .write("app/kustomization.yaml", "resources: [.app.yaml]\n")
        .declare("app/.app.yaml", &[stamped("app", 1)]);
    let (bytes, _) = pack_as(&builder, "site", 1);
    repository.set_up(false);

    node.write("site.release", bytes);
    node.run("plan").exits(1).says("default/app");
    node.apply();
    assert_eq!(node.field("cm/web", "/data/token"), "clear-value");
    assert!(node.exists("cm/whole") && node.exists("cm/app"));
    assert!(!state(&node).contains("clear-value"));
}
