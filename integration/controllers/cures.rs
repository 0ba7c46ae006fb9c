//! A refusal in the dry run that another part of the same change cures holds nothing back.

use serde_json::{Value, json};

use super::site::{
    account, await_quota_usage, in_namespace, node_port_service, pod, quota, secret, service,
};
use super::webhook::{Verdict, Webhook, await_refusals, guarded};
use crate::support::fixtures::{config_map, crd, custom, job, namespace, with};
use crate::support::{Node, eventually};

/// Declares `objects` beside a ConfigMap that changes each time, so that a dry run is due.
fn declare(node: &Node, objects: &[Value]) {
    let release = config_map("release", json!({"objects": json!(objects).to_string()}));
    node.declare("app.yaml", &[objects, &[release]].concat());
}

/// The plan must see no failure, and one `apply` must make the whole change.
#[track_caller]
fn assert_completes(node: &Node, objects: &[Value]) {
    declare(node, objects);
    node.run("plan").exits(1);
    node.apply();
    assert_eq!(node.addon("app.yaml")["state"], "applied");
    node.run("plan").ok();
}

/// For a cure that the server learns of by a watch or from a controller, and so a moment late.
#[track_caller]
fn assert_completes_soon(node: &Node, objects: &[Value]) {
    declare(node, objects);
    node.run("plan").exits(1);
    eventually("apply succeeds", || node.run("apply").code == 0);
    assert_eq!(node.addon("app.yaml")["state"], "applied");
}

/// The CRD of `Widget` in these versions, with these integer fields in its `spec`.
fn widgets(versions: &[&str], fields: &[&str]) -> Value {
    let fields = fields
        .iter()
        .map(|field| (*field, json!({"type": "integer"})));
    let spec = json!({"type": "object", "properties": fields.collect::<Value>()});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == "v1", "schema": schema});
    let versions: Value = versions.iter().map(version).collect();
    with(crd("Widget"), json!({"spec": {"versions": versions}}))
}

#[test]
fn a_crd_its_new_field_and_its_new_version() {
    let node = Node::new();
    assert_completes(&node, &[]);
    let widget = |spec: Value| custom("Widget", "one", spec);
    assert_completes(
        &node,
        &[widget(json!({"size": 1})), widgets(&["v1"], &["size"])],
    );

    let heavy = widget(json!({"size": 1, "weight": 2}));
    assert_completes_soon(
        &node,
        &[heavy.clone(), widgets(&["v1"], &["size", "weight"])],
    );
    assert_eq!(node.field("widget/one", "/spec/weight"), 2);

    let newer = with(
        heavy,
        json!({"apiVersion": "example.com/v2", "spec": {"size": 3}}),
    );
    assert_completes(&node, &[newer, widgets(&["v1", "v2"], &["size", "weight"])]);
    assert_eq!(node.field("widget/one", "/spec/size"), 3);
}

#[test]
fn a_namespace_and_a_crd_in_the_same_file_or_in_another() {
    let node = Node::new();
    assert_completes(&node, &[]);
    assert_completes(
        &node,
        &[in_namespace(secret("key", "x"), "shop"), namespace("shop")],
    );

    node.declare("base.yaml", &[namespace("till"), crd("Gadget")]);
    let gadget = in_namespace(custom("Gadget", "one", json!({})), "till");
    assert_completes(
        &node,
        &[
            in_namespace(secret("key", "x"), "till"),
            gadget,
            namespace("shop"),
        ],
    );
}

#[test]
fn an_account_a_class_and_a_namespaces_default_account() {
    let node = Node::with_controllers();
    assert_completes(&node, &[]);
    let urgent = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 7});
    let sandbox = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "runsc"});
    let objects = [
        pod("a", json!({"serviceAccountName": "worker"})),
        pod("b", json!({"priorityClassName": "urgent"})),
        pod("c", json!({"runtimeClassName": "sandbox"})),
        in_namespace(pod("d", json!({})), "shop"),
        account("worker"),
        urgent,
        sandbox,
        namespace("shop"),
    ];
    assert_completes_soon(&node, &objects);
}

#[test]
fn a_raised_quota_a_lifted_limit_and_a_relaxed_namespace() {
    let node = Node::with_controllers();
    let limit = |memory: &str| {
        let limits = json!([{"type": "Container", "max": {"memory": memory}}]);
        json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": limits}})
    };
    let enforcing = |level: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        with(namespace("shop"), json!({"metadata": {"labels": labels}}))
    };
    assert_completes(
        &node,
        &[quota("secrets", 0), limit("100Mi"), enforcing("restricted")],
    );
    await_quota_usage(&node, "secrets", 0);
    eventually("the Namespace has its account", || {
        node.exists("sa/shop/default")
    });

    let container =
        json!({"name": "big", "image": "big:1", "resources": {"limits": {"memory": "200Mi"}}});
    let objects = [
        secret("key", "x"),
        pod("big", json!({"containers": [container]})),
        in_namespace(pod("host", json!({"hostNetwork": true})), "shop"),
        quota("secrets", 1),
        limit("1Gi"),
        enforcing("privileged"),
    ];
    assert_completes_soon(&node, &objects);
}

#[test]
fn a_webhook_that_is_narrowed_or_dropped_whether_it_denies_or_is_down() {
    let node = Node::new();
    for verdict in [Verdict::Deny, Verdict::Down] {
        let webhook = Webhook::start(verdict);
        assert_completes_soon(&node, &[webhook.configuration("first")]);
        await_refusals(&node, "first");
        let first = guarded(secret("first", "x"), "first");
        assert_completes_soon(&node, &[first.clone(), webhook.configuration("second")]);
        await_refusals(&node, "second");
        assert_completes_soon(&node, &[first, guarded(secret("second", "x"), "second")]);
    }
}

#[test]
fn a_policy_whose_parameters_change() {
    let node = Node::new();
    let api_version = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]});
    let policy = json!({
        "apiVersion": api_version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "gate"},
        "spec": {
            "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
            "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"guarded": "yes"}}},
            "validations": [{"expression": "params.data.open == 'yes'"}],
        },
    });
    let binding = json!({
        "apiVersion": api_version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "gate"},
        "spec": {
            "policyName": "gate", "validationActions": ["Deny"],
            "paramRef": {"name": "switch", "namespace": "default", "parameterNotFoundAction": "Deny"},
        },
    });
    let switch = |open: &str| config_map("switch", json!({"open": open}));
    assert_completes(&node, &[policy.clone(), binding.clone(), switch("no")]);
    await_refusals(&node, "yes");
    let admitted = guarded(config_map("admitted", json!({})), "yes");
    assert_completes_soon(&node, &[policy, binding, switch("yes"), admitted]);
}

#[test]
fn a_re_creation_and_a_port_that_another_service_gives_up() {
    let node = Node::with_controllers();
    assert_completes(
        &node,
        &[job("migrate", "migrate:1"), node_port_service("old", 30080)],
    );
    let uid = node.uid("job/migrate");
    let objects = [
        job("migrate", "migrate:2"),
        node_port_service("new", 30080),
        service("old", json!({})),
    ];
    assert_completes_soon(&node, &objects);
    assert_ne!(node.uid("job/migrate"), uid);
    assert_eq!(node.field("svc/new", "/spec/ports/0/nodePort"), 30080);
}

#[test]
fn services_that_swap_their_ports_cure_nothing_but_a_chain_of_them_does() {
    let node = Node::with_controllers();
    let release = |first: u16, second: u16, number: &str| {
        let objects = [
            node_port_service("first", first),
            node_port_service("second", second),
            config_map("release", json!({"number": number})),
        ];
        node.declare("app.yaml", &objects).run("apply")
    };
    release(30081, 30082, "1").ok();
    release(30082, 30081, "2")
        .exits(1)
        .says("already allocated");
    assert_eq!(node.field("cm/release", "/data/number"), "1");

    release(30082, 30083, "3").ok();
    assert_eq!(node.field("svc/first", "/spec/ports/0/nodePort"), 30082);
}
