//! What servers, controllers and webhooks do to an object is no edit, causes no second write and stops no change.

use serde_json::{Value, json};

use super::{ship, webhook};
use crate::support::fixtures::{deployment, with, yaml};
use crate::support::{Node, eventually, pki};

/// Applies three releases, the last without the store. It calls `after_first` once, and `check` after each release.
fn upgrade_twice(
    node: &Node,
    objects: impl Fn(u32) -> Vec<Value>,
    after_first: impl Fn(),
    check: impl Fn(u32),
) {
    for release in 1..=3 {
        if release == 3 {
            node.lose_store();
        }
        ship(node, release, &objects(release)).apply();
        if release == 1 {
            after_first();
        }
        assert_eq!(node.edits("app"), [""; 0], "at release {release}");
        assert_eq!(node.warnings("app"), "", "at release {release}");
        assert_eq!(
            node.json("diff")["objects"],
            json!([]),
            "at release {release}"
        );
        let audit = node.audit();
        node.apply();
        assert_eq!(audit.object_writes(), [], "at release {release}");
        check(release);
    }
}

#[test]
fn server_defaults_quantities_and_empty_values() {
    let node = Node::new();
    let objects = |release: u32| {
        let container = yaml(&format!(
            "{{name: app, image: 'app:{release}', args: [], ports: [{{containerPort: 80}}], stdin: false,
              resources: {{limits: {{cpu: 0.{release}, memory: 1024Mi}}, requests: {{}}}},
              env: [{{name: EMPTY, value: ''}}, {{name: POD, valueFrom: {{fieldRef: {{fieldPath: metadata.name}}}}}}],
              readinessProbe: {{httpGet: {{port: 80}}, initialDelaySeconds: 0}}}}"
        ));
        let pod = json!({
            "containers": [container], "nodeSelector": {}, "tolerations": [], "securityContext": {}, "hostNetwork": false,
            "volumes": [{"name": "scratch", "emptyDir": {}}, {"name": "settings", "configMap": {"name": "app"}}],
        });
        let spec =
            json!({"strategy": {}, "template": {"metadata": {"annotations": {}}, "spec": pod}});
        let claim = yaml(
            "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}",
        );
        let set = json!({"kind": "StatefulSet", "spec": {"serviceName": "db", "volumeClaimTemplates": [claim]}});
        vec![
            with(deployment("app", ""), json!({"spec": spec})),
            with(deployment("db", &format!("db:{release}")), set),
        ]
    };
    let controller = || {
        let revision =
            json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": "1"}}});
        node.patch_as("kube-controller-manager", "deploy/app", revision);
        node.set_all_ready();
    };
    upgrade_twice(&node, objects, controller, |release| {
        assert_eq!(
            node.container("deploy/app", "app")["resources"]["limits"]["cpu"],
            format!("{release}00m")
        );
        assert_eq!(
            node.container("sts/db", "db")["image"],
            format!("db:{release}")
        );
    });
}

#[test]
fn a_quantity_edited_back_in_another_spelling() {
    let node = Node::new();
    let objects = |release: u32| {
        let mut object = deployment("app", "app:1");
        object["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] =
            json!(format!("0.{release}"));
        vec![object]
    };
    let there_and_back = || {
        node.kubectl("set resources deploy/app --limits cpu=2");
        node.kubectl("set resources deploy/app --limits cpu=100m");
    };
    upgrade_twice(&node, objects, there_and_back, |release| {
        assert_eq!(
            node.container("deploy/app", "app")["resources"]["limits"]["cpu"],
            format!("{release}00m")
        );
    });
}

#[test]
fn an_aggregated_cluster_role() {
    let node = Node::new();
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "app"}});
    let selectors = |release: u32| json!([{"matchLabels": {"aggregate": release.to_string()}}]);
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    upgrade_twice(
        &node,
        |release| {
            vec![with(
                role.clone(),
                json!({"rules": [], "aggregationRule": {"clusterRoleSelectors": selectors(release)}}),
            )]
        },
        || {
            node.apply_as(
                "clusterrole-aggregation-controller",
                &with(role.clone(), json!({"rules": rules})),
            );
        },
        |release| {
            assert_eq!(
                node.field("clusterrole/app", "/aggregationRule/clusterRoleSelectors"),
                selectors(release)
            );
            assert_eq!(node.field("clusterrole/app", "/rules"), rules);
        },
    );
}

#[test]
fn an_injected_ca_bundle() {
    let node = Node::new();
    let object = "ValidatingWebhookConfiguration/app";
    let objects = |release: u32| {
        let service = json!({"namespace": "default", "name": "app"});
        let hook = |name: &str, client: Value| {
            json!({
                "name": name, "clientConfig": client, "timeoutSeconds": release,
                "admissionReviewVersions": ["v1"], "sideEffects": "None",
            })
        };
        vec![json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "app"},
            "webhooks": [
                hook("empty.example.com", json!({"service": service, "caBundle": ""})),
                hook("absent.example.com", json!({"service": service})),
            ],
        })]
    };
    let pointers = [0, 1].map(|index| format!("/webhooks/{index}/clientConfig/caBundle"));
    let inject = || {
        let operations = pointers
            .iter()
            .map(|path| json!({"op": "add", "path": path, "value": pki().ca_base64()}));
        node.patch_as("cert-manager-cainjector", object, operations.collect());
    };
    upgrade_twice(&node, objects, inject, |release| {
        assert_eq!(node.field(object, "/webhooks/0/timeoutSeconds"), release);
        assert!(
            pointers
                .iter()
                .all(|pointer| node.field(object, pointer) == pki().ca_base64())
        );
    });
}

#[test]
fn a_services_allocated_address_and_node_ports() {
    let node = Node::new();
    let objects = |release: u32| {
        let spec = json!({"type": "NodePort", "clusterIP": "", "ports": [{"port": 80, "targetPort": 8000 + release}]});
        vec![
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app"}, "spec": spec}),
        ]
    };
    let allocated = || {
        ["/spec/clusterIP", "/spec/ports/0/nodePort"].map(|pointer| node.field("svc/app", pointer))
    };
    let first = std::cell::OnceCell::new();
    upgrade_twice(
        &node,
        objects,
        || first.set(allocated()).unwrap(),
        |release| {
            assert_eq!(
                node.field("svc/app", "/spec/ports/0/targetPort"),
                8000 + release
            );
            assert_eq!(Some(&allocated()), first.get());
        },
    );
}

#[test]
fn a_mutating_webhook_that_rewrites_images_and_adds_a_sidecar() {
    let node = Node::new();
    node.create(&webhook::mirror_and_sidecar());
    eventually("the webhook is in force", || {
        let path = "/apis/apps/v1/namespaces/default/deployments?dryRun=All";
        let probe = deployment("probe", "probe:1");
        let (_, reply) = node.request("POST", path, "application/json", &probe);
        reply.to_string().contains("sidecar")
    });
    upgrade_twice(
        &node,
        |release| vec![deployment("app", &format!("app:{release}"))],
        || node.set_all_ready(),
        |release| {
            assert_eq!(
                node.container("deploy/app", "app")["image"],
                format!("mirror.example/app:{release}")
            );
            assert_eq!(
                node.container("deploy/app", "sidecar")["image"],
                "mirror.example/sidecar:1"
            );
        },
    );
}
