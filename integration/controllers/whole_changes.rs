//! A change to an addon is written whole or not at all.

use serde_json::{Value, json};

use super::site::{
    Site, await_quota_usage, change, depending_on, in_namespace, node_port_service, pod, quota,
    secret, service, stands, with_daemon_and_commands,
};
use super::webhook::{Verdict, Webhook, await_refusals, guarded};
use crate::support::fixtures::{annotated, config_map, crd, custom, deployment, with};
use crate::support::{Node, eventually};

/// A Deployment and a Service that both select `app: LABEL`.
fn shop(label: &str) -> Vec<Value> {
    let labels = json!({"app": label});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    vec![
        with(deployment("web", "web:1"), json!({"spec": spec})),
        service("front", json!({"selector": labels})),
    ]
}

fn selected(node: &Node) -> Value {
    node.field("svc/front", "/spec/selector/app")
}

fn settings(release: u32) -> Value {
    config_map("settings", json!({"release": release.to_string()}))
}

fn release(node: &Node) -> Value {
    node.field("cm/settings", "/data/release")
}

with_daemon_and_commands!(a_refused_selector_keeps_the_last_revision_in_force);
fn a_refused_selector_keeps_the_last_revision_in_force(site: &Site) {
    site.declare("shop.yaml", &[shop("old"), vec![settings(1)]].concat());
    site.until_healthy();

    let audit = site.audit();
    let mut next = [shop("new"), vec![secret("added", "x")]].concat();
    site.declare("shop.yaml", &next);
    site.until_status_says("shop.yaml", "spec.selector");
    assert_eq!(site.addon("shop.yaml")["state"], "failed");
    for command in ["plan", "apply"] {
        site.run(command)
            .says("Deployment default/web")
            .says("last revision stays in force")
            .says("held back with Deployment default/web: Service default/front, Secret default/added");
    }
    site.run("wait --timeout 0s").exits(1);
    assert_eq!(audit.object_writes(), []);

    site.delete("svc/front");
    site.until("the Service is back as it was", || selected(site) == "old");
    assert!(stands(site, "cm/settings") && !site.exists("secret/added"));

    next[0] = annotated(next[0].clone(), "manifestd.io/recreate", "true");
    site.declare("shop.yaml", &next);
    site.in_one_run("the whole change is made", || {
        selected(site) == "new" && site.exists("secret/added") && !site.exists("cm/settings")
    });
    site.until_healthy();
}

with_daemon_and_commands!(deleting_the_refused_object_lets_the_change_through);
fn deleting_the_refused_object_lets_the_change_through(site: &Site) {
    site.declare("shop.yaml", &shop("old"));
    site.until_healthy();
    site.declare("shop.yaml", &shop("new"));
    site.until_status_says("shop.yaml", "spec.selector");

    site.delete("deploy/web");
    site.in_one_run("both have the new selector", || {
        selected(site) == "new"
            && site.field("deploy/web", "/spec/selector/matchLabels/app") == "new"
    });
}

#[test]
fn a_refused_change_stays_unwritten_after_a_lost_store_and_on_a_second_node() {
    let first = Node::new();
    let second = Node::on(&first, "node-b");
    for node in [&first, &second] {
        node.declare("shop.yaml", &shop("old")).apply();
    }

    let audit = first.audit();
    let newcomer = Node::on(&first, "node-c");
    for node in [&first, &second, &newcomer] {
        node.declare("shop.yaml", &shop("new"));
        node.run("apply").exits(1).says("spec.selector");
        node.run("apply").exits(1).says("spec.selector");
        node.lose_store()
            .run("apply")
            .exits(1)
            .says("spec.selector");
    }
    // A second attempt that is refused too does not make the refused one the revision in force.
    first.declare("shop.yaml", &shop("newer"));
    first.run("apply").exits(1).says("spec.selector");
    assert_eq!(audit.object_writes(), []);

    first.declare("shop.yaml", &shop("old")).apply();
    assert_eq!(first.addon("shop.yaml")["state"], "applied");
}

#[test]
fn every_kind_of_final_refusal_holds_the_change_back() {
    let node = Node::with_controllers();
    let webhook = Webhook::start(Verdict::Deny);
    node.create(&webhook.configuration("yes"));
    node.create(&node_port_service("theirs", 30080));
    node.create(&quota("secrets", 0));
    await_quota_usage(&node, "secrets", 0);
    await_refusals(&node, "yes");
    let frozen = |value: &str| {
        with(
            config_map("frozen", json!({"a": value})),
            json!({"immutable": true}),
        )
    };
    let front = |port: u16| service("front", json!({"ports": [{"port": port}]}));
    node.declare("app.yaml", &[settings(1), front(80), frozen("1")])
        .apply();

    let empty = || config_map("refused", json!({}));
    let refusals = [
        (frozen("2"), "cannot change in place"),
        (with(empty(), json!({"dta": {}})), "dta"),
        (service("refused", json!({"type": "Nodeport"})), "Nodeport"),
        (in_namespace(empty(), "nowhere"), "nowhere"),
        (custom("Gadget", "refused", json!({})), "Gadget"),
        (
            pod("refused", json!({"serviceAccountName": "nobody"})),
            "nobody",
        ),
        (
            secret("refused", "x"),
            "secrets \"refused\" is forbidden: exceeded quota",
        ),
        (
            guarded(secret("guarded", "x"), "yes"),
            "webhook \"guard.example.com\" denied",
        ),
        (node_port_service("refused", 30080), "already allocated"),
        (guarded(empty(), "yes"), "not on a Friday"),
    ];
    for (refused, cause) in refusals {
        let audit = node.audit();
        node.declare("app.yaml", &[settings(2), front(81), refused]);
        node.run("plan").exits(2).says(cause);
        node.run("apply").exits(1).says(cause);
        assert_eq!(audit.object_writes(), [], "{cause}");
    }
}

#[test]
fn a_change_to_a_crd_does_not_excuse_an_unrelated_refusal() {
    let node = Node::new();
    node.declare("app.yaml", &[shop("old"), vec![crd("Widget")]].concat())
        .apply();
    let audit = node.audit();
    let others = vec![
        crd("Widget"),
        crd("Gadget"),
        custom("Gadget", "new", json!({})),
    ];
    node.declare("app.yaml", &[shop("new"), others].concat());
    node.run("apply").exits(1).says("spec.selector");
    assert_eq!(audit.object_writes(), []);
}

with_daemon_and_commands!(a_webhook_that_is_down_leaves_the_addon_pending);
fn a_webhook_that_is_down_leaves_the_addon_pending(site: &Site) {
    let webhook = Webhook::start(Verdict::Down);
    site.create(&webhook.configuration("yes"));
    await_refusals(site, "yes");
    site.declare("app.yaml", &[settings(1)]);
    site.until_healthy();

    site.declare(
        "app.yaml",
        &[settings(2), guarded(secret("key", "x"), "yes")],
    );
    site.until_status_says("app.yaml", "failed calling webhook");
    assert_eq!(site.addon("app.yaml")["state"], "pending");
    site.run("plan").says("failed calling webhook");
    assert_eq!(release(site), "1");

    webhook.set(Verdict::Allow);
    site.in_one_run("the change is made", || {
        release(site) == "2" && site.exists("secret/key")
    });
}

#[test]
fn an_object_that_has_already_failed_holds_nothing_back() {
    let node = Node::new();
    let broken = |kind: &str| service("broken", json!({"type": kind}));
    node.declare("app.yaml", &[settings(1), broken("Nonsense")]);
    node.run("apply").exits(1);
    assert_eq!(release(&node), "1", "a first apply writes what it can");

    node.declare("app.yaml", &[settings(2), broken("Nonsense")]);
    node.run("apply").exits(1).says("Nonsense");
    assert_eq!(release(&node), "2");

    node.lose_store()
        .declare("app.yaml", &[settings(3), broken("Rubbish")]);
    node.run("apply").exits(1).says("Rubbish");
    assert_eq!(release(&node), "3");

    let second = Node::on(&node, "node-b");
    second.declare("app.yaml", &[settings(4), broken("Rubbish")]);
    second.run("apply --yes").exits(1).says("Rubbish");
    assert_eq!(release(&node), "4");
}

#[test]
fn a_refused_change_to_one_object_still_holds_back_the_next_change() {
    let node = Node::new();
    node.declare("shop.yaml", &shop("old")).apply();
    node.declare("shop.yaml", &[shop("new").remove(0), shop("old").remove(1)]);
    node.run("apply").exits(1).says("spec.selector");

    // Nothing of that revision was written, so it never came into force.
    node.declare("shop.yaml", &shop("new"));
    node.run("apply").exits(1).says("spec.selector");
    assert_eq!(selected(&node), "old");
}

#[test]
fn only_a_change_to_several_objects_of_an_applied_addon_costs_a_dry_run() {
    let node = Node::new();
    let dry_runs = |objects: &[Value]| {
        let audit = node.audit();
        node.declare("app.yaml", objects).apply();
        let requests = audit.requests();
        requests
            .iter()
            .filter(|request| request.uri.contains("dryRun"))
            .count()
    };
    let other = |release: u32| with(settings(release), json!({"metadata": {"name": "other"}}));
    assert_eq!(dry_runs(&[settings(1), other(1), secret("same", "x")]), 0);
    assert_eq!(dry_runs(&[settings(2), other(1), secret("same", "x")]), 0);
    assert_eq!(dry_runs(&[settings(3), other(3), secret("same", "x")]), 2);
}

#[test]
fn plan_shows_and_checks_a_change_that_waits_for_a_dependency() {
    let site = Site::with_commands();
    let dependent = |label: &str, release: u32| {
        [
            shop(label),
            vec![depending_on(settings(release), "db.yaml")],
        ]
        .concat()
    };
    site.declare("db.yaml", &[deployment("db", "db:1")]);
    site.declare(
        "shop.yaml",
        &[dependent("old", 1), vec![secret("dropped", "x")]].concat(),
    );
    site.until_healthy();
    site.hold_pods("db:2");
    site.declare("db.yaml", &[deployment("db", "db:2")]);
    site.declare("shop.yaml", &dependent("old", 2));

    // The dependency is healthy now, and will not be once its own change is made.
    for _ in ["before the dependency's change", "after it"] {
        let plan = site.json("plan");
        assert_eq!(change(&plan, "settings")["fields"][0]["to"], "2");
        for name in ["settings", "dropped"] {
            assert_eq!(
                change(&plan, name)["waits"],
                "it waits for db.yaml to be healthy",
                "{plan:#}"
            );
        }
        site.run("plan").exits(1).says("waits for db.yaml");
        site.apply();
        assert_eq!(release(&site), "1");
        assert!(stands(&site, "secret/dropped"));
    }

    site.declare("shop.yaml", &dependent("new", 2));
    site.run("plan").exits(2).says("spec.selector");
}

#[test]
fn a_policy_waits_for_a_crd_whose_write_has_failed_in_passing() {
    let node = Node::new();
    let webhook = Webhook::start(Verdict::Down);
    node.create(&webhook.configuration("yes"));
    await_refusals(&node, "yes");
    let api_version = "admissionregistration.k8s.io/v1";
    let rule = json!({
        "apiGroups": ["apiextensions.k8s.io"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"],
    });
    let policy = json!({
        "apiVersion": api_version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "no-crds"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]},
    });
    let binding = json!({
        "apiVersion": api_version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "no-crds"},
        "spec": {"policyName": "no-crds", "validationActions": ["Deny"]},
    });
    node.declare(
        "app.yaml",
        &[guarded(crd("Widget"), "yes"), settings(1), policy, binding],
    );

    node.run("apply").says("guard.example.com");
    assert_eq!(release(&node), "1");
    let _daemon = node.start();
    node.run("apply").says("guard.example.com");
    assert!(!node.exists("ValidatingAdmissionPolicyBinding/no-crds"));

    webhook.set(Verdict::Allow);
    eventually("all is applied", || {
        node.exists("crd/widgets.example.com")
            && node.exists("ValidatingAdmissionPolicyBinding/no-crds")
    });
}
