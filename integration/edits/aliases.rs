//! A field with two names changes and goes, whichever name the file uses.

use serde_json::Value;

use super::{assert_mentions, node_with, saved, with_pod};
use crate::support::Node;

const NAMES: [&str; 2] = ["serviceAccountName", "serviceAccount"];

fn account(node: &Node) -> Value {
    node.field("deploy/app", "/spec/template/spec/serviceAccountName")
}

fn declare_account(node: &Node, field: &str, account: &str) {
    node.declare("app.yaml", &[with_pod(&format!("{field}: {account}"))])
        .apply();
}

#[test]
fn a_service_account_changes_and_goes() {
    let node = Node::new();
    for field in NAMES {
        for name in ["one", "two"] {
            declare_account(&node, field, name);
            assert_eq!(account(&node), name, "{field}");
        }
        node.declare("app.yaml", &[with_pod("{}")]).apply();
        assert_eq!(account(&node), Value::Null, "{field}");
        node.assert_settled();
    }
}

#[test]
fn an_edited_service_account_follows_the_rules_for_edits() {
    let node = node_with(&[with_pod("{}")]);
    for field in NAMES {
        declare_account(&node, field, "one");
        node.kubectl("set serviceaccount deploy/app mine");
        declare_account(&node, field, "two");
        assert_eq!(account(&node), "two", "{field}");
        assert_mentions(&saved(&node, "app.yaml"), &["mine"]);

        node.kubectl("set serviceaccount deploy/app mine");
        node.declare("app.yaml", &[with_pod("{}")]).apply();
        assert_eq!(account(&node), "mine", "{field}");
        node.run("reset app.yaml --yes").ok();
        assert_eq!(account(&node), Value::Null, "{field}");
    }
}
