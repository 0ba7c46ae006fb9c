//! Helm hooks in the output of `helm template`.

use serde_json::{Value, json};

use super::typed;
use crate::support::Node;
use crate::support::fixtures::{annotated, config_map};

fn hook(name: &str, events: &str) -> Value {
    annotated(
        config_map(name, json!({"k": "hook"})),
        "helm.sh/hook",
        events,
    )
}

#[test]
fn no_test_and_no_delete_or_rollback_hook_runs_on_an_install() {
    let node = Node::new();
    let nameless =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "probe-"}});
    node.declare(
        "chart.yaml",
        &[
            config_map("shared", json!({"k": "plain"})),
            hook("shared", "post-delete"),
            hook("uninstall", "pre-delete"),
            hook("undo", "Pre-Rollback, post-rollback"),
            annotated(nameless, "helm.sh/hook", "test"),
        ],
    );
    node.declare("shop/all.yaml", &[hook("built", "test-success")])
        .write("shop/kustomization.yaml", "resources: [all.yaml]");

    let says_so = |command: &str, status: i32| {
        node.run(command)
            .exits(status)
            .says("Pod probe is left out")
            .says("ConfigMap built is left out")
    };
    says_so("check", 0);
    says_so("plan", 1);
    let rendered = says_so("render", 0).stdout;
    assert!(rendered.contains("uninstall") && !rendered.contains("built"));
    node.apply();
    says_so("status", 0);

    for name in ["uninstall", "undo", "built"] {
        assert!(!node.exists(&format!("cm/{name}")), "{name}");
    }
    assert_eq!(node.field("cm/shared", "/data/k"), "plain");
    node.assert_settled();
}

#[test]
fn the_annotation_counts_as_the_drop_ins_leave_it() {
    let node = Node::offline();
    node.declare(
        "a.yaml",
        &[
            hook("freed", "test"),
            hook("patched", "test"),
            config_map("made-a-hook", json!({})),
        ],
    );
    node.write(
        "a.yaml.d/10.yaml",
        "{kind: ConfigMap, metadata: {name: freed, annotations: {helm.sh/hook: null}}}",
    )
    .write("a.yaml.d/20.yaml", typed("patched", "v"))
    .declare("a.yaml.d/30.yaml", &[hook("made-a-hook", "test")]);
    assert_eq!(super::rendered(&node), ["freed=hook"]);

    // Of a hook and an ordinary object with one name, a drop-in is for the ordinary one.
    let ordinary = config_map("patched", json!({"k": "plain"}));
    node.declare("a.yaml", &[ordinary, hook("patched", "post-install")])
        .remove("a.yaml.d/10.yaml")
        .remove("a.yaml.d/30.yaml");
    assert_eq!(super::rendered(&node), ["patched=v", "patched=hook"]);
}
