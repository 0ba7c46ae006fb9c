//! Generated passwords and keys never change by themselves.

use serde_json::{Value, json};

use super::web::*;
use crate::support::{Node, run};

/// The two ways in which charts generate a password: see the chart's Secret.
const STYLES: [&str; 2] = ["random", "lookup"];

fn checksum(node: &Node) -> Value {
    node.field("deploy/web", "/spec/template/metadata/annotations")
}

#[test]
fn they_stay_through_every_kind_of_change() {
    for style in STYLES {
        let node = with_web(Node::new(), json!({"secret": style})).applied();
        let first = (node.get("secret/web")["data"].clone(), checksum(&node));
        let stays_after = |what: &str| {
            node.apply();
            assert_eq!(
                (node.get("secret/web")["data"].clone(), checksum(&node)),
                first,
                "{style}: {what}"
            );
            node.assert_settled();
        };
        set_values(&node, json!({"secret": style, "replicas": 2}));
        stays_after("new values");
        write_chart(&node, "charts/web", "2.0.0");
        run(&mut command_with(&node, &[("helm", "helm-3")], "apply")).ok();
        stays_after("an upgrade by another Helm");
        node.run("rollback web.yaml --yes").ok();
        stays_after("a rollback");
        write_chart(&node, "charts/web", "3.0.0");
        node.lose_store();
        stays_after("a lost store");
        node.delete("secret/web");
        set_values(&node, json!({"secret": style, "replicas": 3}));
        stays_after("a deleted Secret");
        set_values(&node, json!({})).apply();
        assert!(!node.exists("secret/web"));
        set_values(&node, json!({"secret": style})).apply();
        assert_eq!(
            node.get("secret/web")["data"],
            first.0,
            "{style}: a Secret that comes back"
        );
    }
}

#[test]
fn the_rest_of_a_secret_still_follows_the_values_and_restarts_the_pods() {
    for style in STYLES {
        let node = with_web(Node::new(), json!({"secret": style})).applied();
        let password = secret_value(&node, "password");
        let before = checksum(&node);
        set_values(&node, json!({"secret": style, "host": "replica"})).apply();
        assert_eq!(
            secret_value(&node, "url"),
            format!("db://app:{password}@replica")
        );
        assert_ne!(checksum(&node), before);

        let key = secret_value(&node, "key");
        set_values(&node, json!({"secret": style, "password": "chosen"})).apply();
        assert_eq!(secret_value(&node, "url"), "db://app:chosen@db");
        assert_eq!(secret_value(&node, "key"), key);
    }
}

#[test]
fn an_edited_password_stays_an_edit_and_restarts_nothing() {
    for style in STYLES {
        let node = with_web(Node::new(), json!({"secret": style})).applied();
        let before = checksum(&node);
        node.patch("secret/web", json!({"data": {"password": "ZWRpdGVk"}}));
        write_chart(&node, "charts/web", "2.0.0");
        node.apply();
        assert_eq!(secret_value(&node, "password"), "edited");
        assert_eq!(node.edits("web.yaml"), ["data.password"], "{style}");
        assert_eq!(checksum(&node), before);
    }
}

#[test]
fn values_that_are_nowhere_fail_the_addon_until_they_are_regenerated() {
    let node = with_web(Node::new(), json!({"secret": "lookup"})).applied();
    node.lose_store().delete("secret/web");
    node.run("apply").exits(1).says("--regenerate");
    assert!(!node.exists("secret/web"));
    node.run("reset web.yaml --regenerate --yes").ok();
    assert_eq!(secret_value(&node, "password").len(), 16);
    node.assert_settled();
}

#[test]
fn regenerating_makes_new_ones_once_and_restarts_the_pods() {
    for style in STYLES {
        let node = with_web(Node::new(), json!({"secret": style}));
        let _daemon = node.start();
        node.apply();
        let old = (
            secret_value(&node, "password"),
            secret_value(&node, "key"),
            checksum(&node),
        );
        node.run("reset web.yaml --regenerate").says("Secret");
        node.apply();
        assert_eq!(secret_value(&node, "password"), old.0);

        node.run("reset web.yaml --regenerate --yes").ok();
        let password = secret_value(&node, "password");
        assert!(
            password != old.0 && secret_value(&node, "key") != old.1 && checksum(&node) != old.2,
            "{style}"
        );
        assert_eq!(
            secret_value(&node, "url"),
            format!("db://app:{password}@db")
        );
        set_values(&node, json!({"secret": style, "replicas": 2})).apply();
        assert_eq!(secret_value(&node, "password"), password);
    }
}

#[test]
fn a_secret_that_a_chart_leaves_out_once_it_exists_is_not_pruned() {
    let node = with_web(Node::new(), json!({}));
    let once = r#"{{ if not (lookup "v1" "Secret" .Release.Namespace "once") }}
apiVersion: v1
kind: Secret
metadata: {name: once}
stringData: {token: "{{ randAlphaNum 20 }}"}
{{ end }}"#;
    node.write("charts/web/templates/once.yaml", once).apply();
    let data = node.get("secret/once")["data"].clone();
    set_values(&node, json!({"replicas": 2})).apply();
    node.lose_store().apply();
    assert_eq!(node.get("secret/once")["data"], data);
}

#[test]
fn a_salted_hash_follows_the_operators_password_and_a_time_stamp_stays() {
    let node = with_web(Node::new(), json!({"user": "admin", "password": "first"}));
    let template = r#"apiVersion: v1
kind: Secret
metadata: {name: web}
stringData:
  auth: {{ htpasswd .Values.user .Values.password | quote }}
  since: {{ now | unixEpoch | quote }}
"#;
    node.write("charts/web/templates/auth.yaml", template)
        .apply();
    let (auth, since) = (secret_value(&node, "auth"), secret_value(&node, "since"));

    set_values(&node, json!({"user": "root", "password": "first"})).apply();
    assert_eq!(secret_value(&node, "auth"), auth.replace("admin:", "root:"));

    set_values(&node, json!({"user": "root", "password": "second"})).apply();
    let auth = secret_value(&node, "auth");
    assert!(bcrypt::verify("second", auth.strip_prefix("root:").unwrap()).unwrap());
    assert_eq!(secret_value(&node, "since"), since);
}

#[test]
fn a_lost_store_restarts_no_pod_whose_secret_has_a_drop_in() {
    let node = with_web(Node::new(), json!({"secret": "random"}));
    let patch = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"a": "b"}});
    node.declare("web.yaml.d/site.yaml", &[patch]).apply();
    let audit = node.audit();
    node.lose_store().apply();
    assert_eq!(audit.object_writes(), []);
}
