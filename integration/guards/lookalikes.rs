//! Things that look like something else: a key like a default, a policy like an immutable field.

use serde_json::{Value, json};

use super::app;
use crate::support::fixtures::{annotated, config_map, with, yaml};
use crate::support::{Node, eventually};

#[test]
fn a_key_that_is_named_like_a_default_is_still_saved_and_still_an_edit() {
    let node = Node::new();
    node.create(&config_map("app", json!({"serviceAccount": "theirs"})));
    node.declare(
        "app.yaml",
        &[config_map("app", json!({"serviceAccount": "ours"}))],
    )
    .apply();
    assert!(
        node.json("history app.yaml")
            .to_string()
            .contains(r#""live":"theirs""#)
    );

    node.patch(
        "cm/app",
        json!({"data": {"protocol": "TCP"}, "metadata": {"labels": {"scheme": "HTTP"}}}),
    );
    assert_eq!(
        node.edits("app.yaml"),
        ["data.protocol", "metadata.labels.scheme"]
    );
}

#[test]
fn a_policy_that_says_immutable_causes_no_re_creation() {
    let node = Node::new();
    let class = |team: &str| {
        let class = yaml(
            "{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disks}",
        );
        with(
            class,
            json!({"metadata": {"name": "app", "labels": {"team": team}}}),
        )
    };
    node.declare("app.yaml", &[class("a")]).apply();
    let uid = node.uid("sc/app");
    let admission = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "teams"}, "spec": spec});
    let rule = yaml(
        "{apiGroups: [storage.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: ['*']}",
    );
    let validation = json!({"expression": "false", "message": "the team is immutable"});
    let policy =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    node.create(&admission("ValidatingAdmissionPolicy", policy));
    node.create(&admission(
        "ValidatingAdmissionPolicyBinding",
        yaml("{policyName: teams, validationActions: [Deny]}"),
    ));
    let dry_run = "annotate sc/app a=b --dry-run=server";
    eventually("the policy holds", || {
        node.try_kubectl(dry_run)
            .text()
            .contains("the team is immutable")
    });

    node.declare("app.yaml", &[class("b")])
        .run("apply")
        .exits(1)
        .says("the team is immutable");
    assert_eq!(node.uid("sc/app"), uid);
}

#[test]
fn a_past_skip_does_not_weaken_later_changes() {
    let node = Node::new();
    let rejected = config_map("rejected", json!({"not a key": ""}));
    node.declare("app.yaml", &[app("red"), rejected.clone()])
        .run("apply")
        .exits(1);
    node.write("app.yaml.skip", "").apply();
    node.remove("app.yaml.skip").run("apply").exits(1);

    node.patch("cm/app", json!({"data": {"colour": "edited"}}));
    node.declare("app.yaml", &[app("newest"), rejected])
        .run("apply")
        .exits(1);
    assert_eq!(node.field("cm/app", "/data/colour"), "newest");
}

#[test]
fn an_edit_that_raises_no_generation_is_seen() {
    let node = Node::new();
    let class = yaml(
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: app}, value: 1, description: ours}",
    );
    node.declare(
        "app.yaml",
        &[annotated(class, "manifestd.io/mode", "enforce")],
    )
    .apply();
    node.patch("priorityclass/app", json!({"description": "edited"}));
    node.apply();
    assert_eq!(node.field("priorityclass/app", "/description"), "ours");
}

#[test]
fn argo_cd_is_known_by_the_common_label_only_where_it_wrote_that() {
    let node = Node::new();
    for (manager, name) in [("argocd-controller", "argos"), ("kubectl", "ours")] {
        let label = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}});
        node.apply_as(manager, &with(config_map(name, json!({})), label));
        node.declare(
            &format!("{name}.yaml"),
            &[config_map(name, json!({"key": "value"}))],
        );
    }
    node.apply();
    assert_eq!(node.addon("argos.yaml")["state"], "foreign");
    assert_eq!(node.addon("ours.yaml")["state"], "applied");

    node.run("adopt argos.yaml --yes").ok();
    assert_eq!(node.addon("argos.yaml")["state"], "applied");
    assert!(
        node.field("cm/argos", "/metadata/labels/app.kubernetes.io~1instance")
            .is_null()
    );
}

#[test]
fn an_object_too_large_for_etcd_is_not_sent_again() {
    let node = Node::new();
    let audit = node.audit();
    let large = with(
        yaml("{apiVersion: apps/v1, kind: ControllerRevision, revision: 1}"),
        json!({"metadata": {"name": "app"}, "data": {"text": "x".repeat(1_800_000)}}),
    );
    node.declare("app.yaml", &[large])
        .run("apply")
        .exits(1)
        .says("too large");
    let mut writes = audit.object_writes();
    writes.retain(|write| write.resource == "controllerrevisions");
    assert_eq!(writes.len(), 1);
}
