//! Fields that exclude each other: the file switches from one to another, after someone edited the first.

use serde_json::{Value, json};

use super::{assert_mentions, node_with, saved, ship, widget_crd, with_container, with_pod};
use crate::support::Node;
use crate::support::fixtures::{custom, deployment, with, yaml};

/// A Deployment with one alternative of several unions. `mark` is in each value that can be edited.
fn before(mark: &str) -> Value {
    let http = format!("{{httpGet: {{path: /{mark}, port: 80}}}}");
    with_pod(&format!(
        "{{securityContext: {{seccompProfile: {{type: Localhost, localhostProfile: {mark}}}}},
          volumes: [{{name: data, hostPath: {{path: /{mark}, type: Directory}}}}],
          containers: [{{
            name: app, image: 'app:1', livenessProbe: {http}, lifecycle: {{preStop: {http}}},
            volumeMounts: [{{name: data, mountPath: /data, subPath: {mark}}}],
            env: [{{name: A, value: {mark}}}, {{name: B, valueFrom: {{secretKeyRef: {{name: {mark}, key: k}}}}}}],
          }}]}}"
    ))
}

fn after() -> Value {
    let source = "{configMapKeyRef: {name: ours, key: k}}";
    with_pod(&format!(
        "{{securityContext: {{seccompProfile: {{type: RuntimeDefault}}}},
          volumes: [{{name: data, emptyDir: {{}}}}],
          containers: [{{
            name: app, image: 'app:2', livenessProbe: {{exec: {{command: [check]}}}},
            lifecycle: {{preStop: {{sleep: {{seconds: 1}}}}}},
            volumeMounts: [{{name: data, mountPath: /data, subPathExpr: ours}}],
            env: [{{name: A, valueFrom: {source}}}, {{name: B, valueFrom: {source}}}],
          }}]}}"
    ))
}

const EDITED_UNIONS: usize = 7;

fn pod(node: &Node) -> Value {
    node.field("deploy/app", "/spec/template/spec")
}

#[test]
fn the_file_wins_and_the_edits_are_saved() {
    let node = node_with(&[before("old")]);
    node.patch("deploy/app", before("mine"));
    node.declare("app.yaml", &[after()]).run("plan").exits(1);
    node.apply();

    let expected = node.create(&with(after(), json!({"metadata": {"name": "expected"}})));
    assert_eq!(pod(&node), expected["spec"]["template"]["spec"]);
    assert_eq!(
        saved(&node, "app.yaml").matches("mine").count(),
        EDITED_UNIONS
    );
    assert_eq!(node.edits("app.yaml"), [""; 0]);
    node.assert_settled();
}

#[test]
fn the_edits_win_over_upgrades_until_a_reset() {
    let node = Node::new();
    ship(&node, 1, &[before("old")]).apply();
    node.patch("deploy/app", before("mine"));
    let mut expected = pod(&node);
    for release in [2, 3] {
        let image = json!(format!("app:{release}"));
        let mut upgraded = after();
        upgraded["spec"]["template"]["spec"]["containers"][0]["image"] = image.clone();
        ship(&node, release, &[upgraded]).apply();
        expected["containers"][0]["image"] = image;
        assert_eq!(pod(&node), expected, "release {release}");
        assert_mentions(&node.warnings("app"), &["livenessProbe.exec"]);
        node.assert_settled();
    }

    node.run("reset app --yes").ok();
    assert!(!pod(&node).to_string().contains("mine"));
    assert_eq!(node.edits("app"), [""; 0]);
}

#[test]
fn a_handler_that_the_file_drops_goes_whole() {
    let hook = |path: &str| {
        with_container(&format!(
            "lifecycle: {{preStop: {{httpGet: {{path: {path}, port: 80}}}}}}"
        ))
    };
    let node = node_with(&[hook("/old")]);
    node.patch("deploy/app", hook("/mine"));
    node.declare("app.yaml", &[with_container("{}")]).apply();
    assert_eq!(
        node.container("deploy/app", "app")["lifecycle"],
        Value::Null
    );
    assert_mentions(&saved(&node, "app.yaml"), &["/mine"]);
}

#[test]
fn a_changed_field_brings_back_the_type_that_it_needs() {
    let surging = |surge: u32| {
        let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge}});
        with(
            deployment("app", "app:1"),
            json!({"spec": {"strategy": strategy}}),
        )
    };
    let node = node_with(&[surging(1)]);
    node.patch(
        "deploy/app",
        yaml("spec: {strategy: {type: Recreate, rollingUpdate: null}}"),
    );
    node.declare("app.yaml", &[surging(2)]).apply();
    assert_eq!(
        node.field("deploy/app", "/spec/strategy/rollingUpdate/maxSurge"),
        2
    );
    assert_mentions(&saved(&node, "app.yaml"), &["Recreate"]);
}

#[test]
fn a_crd_declares_its_own_unions() {
    let source = "{type: object, properties: {at: {type: string}}}";
    let union = |rule: &str| {
        format!("{{type: object, properties: {{git: {source}, s3: {source}}}, {rule}}}")
    };
    let schema = format!(
        "{{type: object, properties: {{a: {}, b: {}, c: {}}}}}",
        union("oneOf: [{required: [git]}, {required: [s3]}]"),
        union("maxProperties: 1"),
        union("x-kubernetes-validations: [{rule: 'has(self.git) != has(self.s3)'}]"),
    );
    let definition = widget_crd(&[("v1", &schema)]);
    let widget = |kind: &str, at: &str| {
        let source = json!({kind: {"at": at}});
        custom(
            "Widget",
            "app",
            json!({"a": source, "b": source, "c": source}),
        )
    };
    let node = node_with(&[definition.clone(), widget("git", "old")]);
    node.patch("widget/app", widget("git", "mine"));
    node.declare("app.yaml", &[definition, widget("s3", "new")])
        .apply();
    assert_eq!(
        node.field("widget/app", "/spec"),
        widget("s3", "new")["spec"]
    );
    assert_eq!(saved(&node, "app.yaml").matches("mine").count(), 3);
}
