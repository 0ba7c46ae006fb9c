//! What the garbage collector would delete together with a pruned object.

use serde_json::json;

use super::site::{
    Site, change, claim, orphan_reason, owned_by, saved_body, secret, stands,
    with_daemon_and_commands,
};
use crate::support::fixtures::{annotated, config_map, crd, custom, deployment, with};
use crate::support::{Node, eventually};

with_daemon_and_commands!(a_resource_that_owns_a_claim_is_an_orphan);
fn a_resource_that_owns_a_claim_is_an_orphan(site: &Site) {
    site.declare("crd.yaml", &[crd("Database")]);
    site.declare(
        "db.yaml",
        &[
            custom("Database", "orders", json!({})),
            secret("other", "x"),
        ],
    );
    site.until_healthy();
    let database = site.get("database/orders");
    let between = site.create(&owned_by(config_map("between", json!({})), &[&database]));
    site.create(&owned_by(claim("data"), &[&between]));

    site.remove("db.yaml");
    site.in_one_run("it is an orphan", || {
        orphan_reason(site, "orders").is_some() && !site.exists("secret/other")
    });
    assert!(
        orphan_reason(site, "orders")
            .unwrap()
            .contains("PersistentVolumeClaim default/data")
    );
    site.apply();
    site.run("prune")
        .says("PersistentVolumeClaim default/data")
        .says("ConfigMap default/between");
    assert!(stands(site, "database/orders") && stands(site, "pvc/data"));

    site.run("prune --yes").ok();
    eventually("the claim is collected", || !site.exists("pvc/data"));
    let saved = saved_body(site, "db.yaml", "PersistentVolumeClaim", "data");
    assert_eq!(saved["spec"]["resources"]["requests"]["storage"], "1Gi");
    assert!(saved["metadata"]["ownerReferences"].is_null());
}

#[test]
fn plan_and_prune_see_the_orphan_before_any_apply_and_with_a_lost_store() {
    let node = Node::with_controllers();
    node.declare("app.yaml", &[config_map("owner", json!({}))])
        .apply();
    let precious = annotated(secret("precious", "x"), "manifestd.io/prune", "false");
    node.create(&owned_by(precious, &[&node.get("cm/owner")]));
    node.remove("app.yaml");

    let plan = node.json("plan");
    assert_eq!(plan["changes"], json!([]));
    assert_eq!(plan["orphaned"][0]["name"], "owner");
    let preview = node.json("prune");
    assert_eq!(
        change(&preview, "owner")["takesAlong"][0]["name"],
        "precious"
    );

    node.declare("other.yaml", &[secret("other", "x")]).apply();
    node.lose_store().apply();
    assert!(orphan_reason(&node, "owner").is_some());
    assert!(stands(&node, "secret/precious"));
}

#[test]
fn a_stateful_set_that_would_delete_its_claims_is_an_orphan() {
    let node = Node::with_controllers();
    let set = |name: &str, when_deleted: &str| {
        let spec = json!({
            "serviceName": name, "volumeClaimTemplates": [claim("data")],
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
        });
        with(
            deployment(name, "db:1"),
            json!({"kind": "StatefulSet", "spec": spec}),
        )
    };
    node.declare(
        "db.yaml",
        &[set("deleting", "Delete"), set("retaining", "Retain")],
    )
    .apply();
    eventually("the claims are there", || {
        node.field("pvc/data-deleting-0", "/metadata/ownerReferences")
            .is_array()
            && node.exists("pvc/data-retaining-0")
    });

    node.remove("db.yaml").apply();
    assert!(orphan_reason(&node, "deleting").is_some());
    assert!(stands(&node, "sts/deleting") && !node.exists("sts/retaining"));
}

#[test]
fn other_dependents_are_saved_and_one_that_an_addon_declares_keeps_its_owner() {
    let node = Node::with_controllers();
    let owners = ["plain", "shared", "declared"].map(|name| config_map(name, json!({})));
    node.declare("app.yaml", &owners)
        .declare("ours.yaml", &[secret("ours", "x")])
        .apply();
    node.create(&owned_by(
        secret("generated", "hunter2"),
        &[&node.get("cm/plain")],
    ));
    let stranger = node.create(&config_map("stranger", json!({})));
    node.create(&owned_by(
        claim("data"),
        &[&node.get("cm/shared"), &stranger],
    ));
    node.patch(
        "secret/ours",
        owned_by(json!({}), &[&node.get("cm/declared")]),
    );

    node.remove("app.yaml");
    node.run("plan").says("Secret default/generated");
    node.apply();
    eventually("the dependent is collected", || {
        !node.exists("secret/generated")
    });
    assert_eq!(
        saved_body(&node, "app.yaml", "Secret", "generated")["data"]["password"],
        "aHVudGVyMg=="
    );
    assert!(!node.run("history app.yaml 1").text().contains("aHVudGVyMg"));
    assert!(!node.exists("cm/shared"), "its claim has another owner");

    node.run("prune --yes").says("Secret default/ours");
    assert!(
        stands(&node, "cm/declared") && stands(&node, "secret/ours") && stands(&node, "pvc/data")
    );
}

#[test]
fn a_re_creation_does_not_take_a_claim_along() {
    let node = Node::with_controllers();
    let frozen = |value: &str| {
        let object = with(
            config_map("owner", json!({"a": value})),
            json!({"immutable": true}),
        );
        annotated(object, "manifestd.io/recreate", "true")
    };
    node.declare("app.yaml", &[frozen("1")]).apply();
    node.create(&owned_by(claim("data"), &[&node.get("cm/owner")]));

    node.declare("app.yaml", &[frozen("2")]);
    node.run("plan")
        .exits(2)
        .says("PersistentVolumeClaim default/data");
    node.run("apply")
        .exits(1)
        .says("PersistentVolumeClaim default/data");
    assert_eq!(node.field("cm/owner", "/data/a"), "1");

    node.patch("pvc/data", json!({"metadata": {"ownerReferences": null}}));
    node.create(&owned_by(
        secret("generated", "x"),
        &[&node.get("cm/owner")],
    ));
    node.apply();
    assert_eq!(node.field("cm/owner", "/data/a"), "2");
    assert!(saved_body(&node, "app.yaml", "Secret", "generated").is_object());
}
