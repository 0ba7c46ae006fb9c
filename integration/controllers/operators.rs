//! An operator outlives its custom resources, and an addon those that depend on it.

use serde_json::{Value, json};

use super::site::{
    Site, account, change, depending_on, secret, stands, with_daemon_and_commands, with_finalizer,
    workload,
};
use crate::support::Node;
use crate::support::fixtures::{annotated, config_map, crd, custom, deployment};

const OPERATOR: [&str; 5] = [
    "deploy/operator",
    "sa/operator",
    "clusterrole/operator",
    "clusterrolebinding/operator",
    "cm/operator",
];

fn operator() -> Vec<Value> {
    let volumes = json!([{"name": "settings", "configMap": {"name": "operator"}}]);
    let pod = json!({"serviceAccountName": "operator", "volumes": volumes});
    vec![
        workload("operator", "operator:1", pod),
        config_map("operator", json!({})),
    ]
}

fn permissions() -> Vec<Value> {
    let group = "rbac.authorization.k8s.io";
    let rules = json!([{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["*"]}]);
    let role = json!({"apiVersion": format!("{group}/v1"), "kind": "ClusterRole", "metadata": {"name": "operator"}, "rules": rules});
    let binding = json!({
        "apiVersion": format!("{group}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "operator"},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "operator"},
        "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": "default"}],
    });
    vec![account("operator"), role, binding]
}

fn widget() -> Value {
    custom("Widget", "one", json!({}))
}

/// Adds the finalizer, as the operator would.
fn take_charge(node: &Node) {
    node.patch_as("operator", "widget/one", with_finalizer(json!({})));
}

fn finalize(node: &Node, object: &str) {
    node.patch_as(
        "operator",
        object,
        json!({"metadata": {"finalizers": null}}),
    );
}

fn is_terminating(node: &Node, object: &str) -> bool {
    node.field(object, "/metadata/deletionTimestamp")
        .is_string()
}

#[track_caller]
fn assert_operator_stands(node: &Node) {
    for object in OPERATOR {
        assert!(stands(node, object), "{object}");
    }
}

fn operator_is_gone(node: &Node) -> bool {
    OPERATOR.iter().all(|object| !node.exists(object))
}

with_daemon_and_commands!(an_operator_stays_until_its_resources_have_gone);
fn an_operator_stays_until_its_resources_have_gone(site: &Site) {
    site.declare(
        "all.yaml",
        &[operator(), permissions(), vec![crd("Widget"), widget()]].concat(),
    );
    site.until_healthy();
    take_charge(site);

    site.remove("all.yaml");
    site.until_status_says("all.yaml", "example.com/clean-up");
    let objects = &site.addon("all.yaml")["objects"];
    assert_eq!(objects[0]["name"], "one");
    assert_eq!(objects[0]["state"], "terminating");
    site.run("status").says("example.com/clean-up");
    site.run("plan").says("until Widget default/one is deleted");
    site.run("prune --yes");
    assert_operator_stands(site);
    assert!(stands(site, "crd/widgets.example.com"));

    finalize(site, "widget/one");
    site.in_one_run("the operator is pruned", || operator_is_gone(site));
}

with_daemon_and_commands!(an_operator_stays_for_a_resource_that_its_resource_owns);
fn an_operator_stays_for_a_resource_that_its_resource_owns(site: &Site) {
    site.declare(
        "all.yaml",
        &[operator(), permissions(), vec![crd("Widget"), widget()]].concat(),
    );
    site.until_healthy();
    let mut part = with_finalizer(custom("Widget", "part", json!({})));
    part["metadata"]["ownerReferences"] = json!([{
        "apiVersion": part["apiVersion"], "kind": "Widget", "name": "one",
        "uid": site.field("widget/one", "/metadata/uid"), "blockOwnerDeletion": true,
    }]);
    site.create(&part);

    site.remove("all.yaml");
    site.until("the owned resource is deleted", || {
        is_terminating(site, "widget/part")
    });
    site.apply();
    assert_operator_stands(site);

    finalize(site, "widget/part");
    site.until("the operator is pruned", || operator_is_gone(site));
}

with_daemon_and_commands!(an_operator_in_several_files_stays_too);
fn an_operator_in_several_files_stays_too(site: &Site) {
    let files = [
        ("crds.yaml", vec![crd("Widget")]),
        ("rbac.yaml", permissions()),
        ("operator.yaml", operator()),
        ("widgets.yaml", vec![widget()]),
        ("unrelated.yaml", vec![secret("unrelated", "x")]),
    ];
    for (name, objects) in &files {
        site.declare(&format!("shop/{name}"), objects);
    }
    site.until_healthy();
    take_charge(site);

    site.remove("shop");
    site.until("the resource is deleted", || {
        is_terminating(site, "widget/one") && !site.exists("secret/unrelated")
    });
    site.apply();
    assert_operator_stands(site);

    finalize(site, "widget/one");
    site.in_one_run("the operator is pruned", || operator_is_gone(site));
}

#[test]
fn the_wait_outlasts_a_lost_store_and_an_apply_of_the_operator_alone() {
    let site = Site::with_commands();
    site.declare("operator.yaml", &[operator(), permissions()].concat());
    site.declare("keep.yaml", &[crd("Widget")])
        .declare("widgets.yaml", &[widget()]);
    site.until_healthy();
    take_charge(&site);

    site.remove("operator.yaml").remove("widgets.yaml");
    let plan = site.json("plan");
    assert!(
        change(&plan, "operator")["waits"]
            .as_str()
            .unwrap()
            .contains("Widget default/one")
    );
    site.run("apply operator.yaml").ok();
    assert_operator_stands(&site);

    site.apply();
    site.lose_store().apply();
    assert!(is_terminating(&site, "widget/one"));
    assert_operator_stands(&site);
}

with_daemon_and_commands!(a_resource_that_is_declared_again_is_created_once_it_has_gone);
fn a_resource_that_is_declared_again_is_created_once_it_has_gone(site: &Site) {
    site.declare("all.yaml", &[crd("Widget"), widget()]);
    site.until_healthy();
    take_charge(site);
    let uid = site.uid("widget/one");
    site.declare("all.yaml", &[crd("Widget")]);
    site.until("it is deleted", || is_terminating(site, "widget/one"));

    // Our own deletion is no person's, which this setting would respect.
    site.set("recreateAfter", "never");
    site.declare("all.yaml", &[crd("Widget"), widget()]);
    site.until_status_says("all.yaml", "it is created once that ends");
    site.run("wait --timeout 0s").exits(1);
    finalize(site, "widget/one");
    site.in_one_run("it is created anew", || {
        site.try_get("widget/one")
            .is_some_and(|live| live["metadata"]["uid"] != uid)
    });
}

with_daemon_and_commands!(a_dependent_goes_before_what_it_depends_on);
fn a_dependent_goes_before_what_it_depends_on(site: &Site) {
    site.declare("shop/db.yaml", &[deployment("db", "db:1")]);
    site.declare(
        "shop/web.yaml",
        &[depending_on(deployment("web", "web:1"), "shop/db.yaml")],
    );
    site.until_healthy();
    site.patch("deploy/web", with_finalizer(json!({})));

    site.remove("shop");
    site.until("the dependent is deleted", || {
        is_terminating(site, "deploy/web")
    });
    site.until_status_says("shop/db.yaml", "until Deployment default/web is deleted");
    assert!(stands(site, "deploy/db"));

    finalize(site, "deploy/web");
    site.in_one_run("its dependency is pruned", || !site.exists("deploy/db"));
}

#[test]
fn prune_ends_the_wait_of_an_operator_for_an_orphaned_resource() {
    let site = Site::with_commands();
    let kept = annotated(widget(), "manifestd.io/prune", "false");
    site.declare(
        "all.yaml",
        &[operator(), permissions(), vec![crd("Widget"), kept]].concat(),
    );
    site.until_healthy();
    take_charge(&site);

    site.remove("all.yaml").apply();
    assert_operator_stands(&site);
    site.run("prune --yes").ok().says(
        "Deployment default/operator is not pruned yet: it waits until Widget default/one is deleted",
    );
    assert!(is_terminating(&site, "widget/one"));
    finalize(&site, "widget/one");
    site.in_one_run("the operator is pruned", || operator_is_gone(&site));
}

with_daemon_and_commands!(a_terminating_resource_that_is_declared_again_still_holds_its_operator);
fn a_terminating_resource_that_is_declared_again_still_holds_its_operator(site: &Site) {
    site.declare("operator.yaml", &[operator(), permissions()].concat());
    site.declare("keep.yaml", &[crd("Widget")])
        .declare("widgets.yaml", &[widget()]);
    site.until_healthy();
    take_charge(site);
    let uid = site.uid("widget/one");
    site.remove("widgets.yaml");
    site.until("it is deleted", || is_terminating(site, "widget/one"));
    site.declare("widgets.yaml", &[widget()]);
    site.until_status_says("widgets.yaml", "it is created once that ends");

    // This change shows when a pass has seen the directory without the operator.
    site.remove("operator.yaml")
        .declare("later.yaml", &[config_map("later", json!({}))]);
    site.until("the later file is applied", || site.exists("cm/later"));
    site.until_status_says("operator.yaml", "until Widget default/one is deleted");
    site.run("prune --yes")
        .says("until Widget default/one is deleted");
    assert_operator_stands(site);

    finalize(site, "widget/one");
    site.until("the resource is new, and the operator is pruned", || {
        let live = site.try_get("widget/one");
        live.is_some_and(|live| live["metadata"]["uid"] != uid) && operator_is_gone(site)
    });
}

#[test]
fn an_addon_that_drops_rbac_waits_for_a_terminating_resource_and_no_other_does() {
    let site = Site::with_commands();
    site.declare("keep.yaml", &[crd("Widget")])
        .declare("widgets.yaml", &[widget()])
        .declare("rbac.yaml", &permissions())
        .declare("plain.yaml", &[config_map("plain", json!({}))])
        .apply();
    take_charge(&site);
    site.remove("widgets.yaml").apply();

    site.remove("rbac.yaml").remove("plain.yaml").apply();
    assert!(!site.exists("cm/plain") && stands(&site, "clusterrolebinding/operator"));
    let said = site.run("prune --yes").ok().text();
    assert!(
        said.contains("it waits until Widget default/one is deleted"),
        "{said}"
    );
    assert!(!said.contains("no orphan"), "{said}");

    finalize(&site, "widget/one");
    site.in_one_run("it is pruned", || {
        !site.exists("clusterrolebinding/operator")
    });
}
