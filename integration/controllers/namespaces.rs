//! Nothing goes unsaved with a Namespace or a CRD.

use serde_json::{Value, json};

use super::site::{
    Site, claim, in_namespace, orphan_reason, saved_body, secret, stands, with_daemon_and_commands,
    workload,
};
use crate::support::Node;
use crate::support::fixtures::{annotated, config_map, crd, custom, namespace};

fn prices() -> Value {
    in_namespace(config_map("prices", json!({"tax": "19"})), "shop")
}

#[test]
fn prune_leaves_a_namespace_until_our_objects_in_it_have_been_pruned() {
    let node = Node::with_controllers();
    node.declare(
        "shop.yaml",
        &[
            namespace("shop"),
            prices(),
            in_namespace(claim("data"), "shop"),
        ],
    )
    .apply();
    node.patch("cm/shop/prices", json!({"data": {"tax": "0"}}));
    node.create(&in_namespace(secret("theirs", "x"), "shop"));
    node.create(&in_namespace(
        config_map("notes", json!({"a": "b"})),
        "shop",
    ));

    node.remove("shop.yaml");
    node.run("prune --yes").says("ConfigMap shop/prices");
    assert!(stands(&node, "ns/shop") && stands(&node, "cm/shop/prices"));
    assert!(saved_body(&node, "shop.yaml", "PersistentVolumeClaim", "data").is_object());

    node.apply();
    assert_eq!(
        saved_body(&node, "shop.yaml", "ConfigMap", "prices")["data"]["tax"],
        "0"
    );
    node.run("prune")
        .says("Namespace shop")
        .says("1 ConfigMap")
        .says("1 Secret");
    node.run("prune --yes").ok();
    assert!(!stands(&node, "ns/shop"));
    assert_eq!(
        saved_body(&node, "shop.yaml", "ConfigMap", "notes")["data"]["a"],
        "b"
    );
    assert!(saved_body(&node, "shop.yaml", "Secret", "theirs").is_object());
}

#[test]
fn one_prune_deletes_orphans_and_then_what_they_are_in() {
    let node = Node::with_controllers();
    let widget = annotated(
        custom("Widget", "ours", json!({})),
        "manifestd.io/prune",
        "false",
    );
    let objects = [
        namespace("shop"),
        crd("Widget"),
        in_namespace(widget, "shop"),
        in_namespace(claim("data"), "shop"),
    ];
    node.declare("shop.yaml", &objects).apply();
    node.create(&custom("Widget", "theirs", json!({"size": 3})));
    node.remove("shop.yaml").apply();

    node.run("prune").says("1 Widget").says("4 to delete");
    node.run("prune --yes").ok();
    assert!(!stands(&node, "ns/shop") && !stands(&node, "crd/widgets.example.com"));
    assert_eq!(
        saved_body(&node, "shop.yaml", "Widget", "theirs")["spec"]["size"],
        3
    );
    assert!(saved_body(&node, "shop.yaml", "Widget", "ours").is_object());
}

#[test]
fn what_another_addon_or_node_has_in_it_keeps_a_namespace_or_crd() {
    let node = Node::new();
    node.declare("base.yaml", &[namespace("shop"), crd("Widget")])
        .apply();
    node.remove("base.yaml")
        .declare("keep.yaml", &[secret("keep", "x")]);
    let contents = [prices(), custom("Widget", "one", json!({}))];
    let assert_both_stay = |command: &str| {
        node.run(command)
            .says("ConfigMap shop/prices")
            .says("Widget default/one");
        assert!(stands(&node, "ns/shop") && stands(&node, "crd/widgets.example.com"));
    };

    node.declare("app.yaml", &contents).apply();
    assert_both_stay("prune --yes");
    node.rename("app.yaml", "app.yaml.skip");
    assert_both_stay("prune --yes");
    node.lose_store();
    assert_both_stay("prune --yes");

    node.remove("app.yaml.skip").apply();
    let second = Node::on(&node, "node-b");
    second.declare("theirs.yaml", &contents).apply();
    assert_both_stay("prune --yes");

    // Another node's orphans are not ours to confirm.
    let orphans = contents.map(|object| annotated(object, "manifestd.io/prune", "false"));
    second.declare("theirs.yaml", &orphans).apply();
    second
        .declare("theirs.yaml", &[secret("rest", "x")])
        .apply();
    assert_both_stay("prune --yes");
    second.run("prune theirs.yaml --yes").ok();
    node.run("prune --yes").ok();
    assert!(!stands(&node, "ns/shop"));
}

with_daemon_and_commands!(a_namespace_that_may_be_pruned_goes_last_unless_it_holds_data);
fn a_namespace_that_may_be_pruned_goes_last_unless_it_holds_data(site: &Site) {
    let disposable = |name: &str| annotated(namespace(name), "manifestd.io/prune", "true");
    let volumes = json!({"volumes": [{"name": "prices", "configMap": {"name": "prices"}}]});
    let web = in_namespace(workload("web", "web:1", volumes), "shop");
    site.declare(
        "shop.yaml",
        &[disposable("shop"), disposable("vault"), prices(), web],
    );
    site.until_healthy();
    site.create(&in_namespace(claim("theirs"), "vault"));

    site.remove("shop.yaml");
    site.in_one_run("the Namespace is deleted", || !stands(site, "ns/shop"));
    for (kind, name) in [("ConfigMap", "prices"), ("Deployment", "web")] {
        assert!(saved_body(site, "shop.yaml", kind, name).is_object());
    }
    site.until("the other is an orphan", || {
        orphan_reason(site, "vault").is_some_and(|reason| reason.contains("vault/theirs"))
    });
}
