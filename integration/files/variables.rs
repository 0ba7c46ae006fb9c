//! A `%{NAME}%` that no variable defines.

use super::typed;
use crate::support::Node;

#[test]
fn an_undefined_variable_is_a_warning_and_fails_under_strict_vars() {
    let node = Node::new();
    node.set("vars.SITE", "north")
        .write("a.yaml", typed("a", "https://%{SIET}%.example"))
        .write(
            "k3s.yaml",
            typed("k3s", "https://%{KUBERNETES_API}%/charts"),
        );
    let warns = |command: &str, status: i32| {
        let output = node
            .run(command)
            .exits(status)
            .says("a.yaml:6: ConfigMap default/a: .data.k has %{SIET}%")
            .says(r#"did you mean "SITE"?"#);
        assert!(!output.text().contains("k3s.yaml:6"), "{}", output.text());
    };
    warns("check", 0);
    warns("plan", 1);
    node.apply();
    warns("status", 0);

    node.set("strictVars", true)
        .write("a.yaml", typed("a", "changed-%{SIET}%"));
    warns("check", 1);
    warns("apply", 1);
    assert_eq!(node.field("cm/a", "/data/k"), "https://%{SIET}%.example");
    assert_eq!(node.addon("k3s.yaml")["state"], "applied");
}

#[test]
fn an_undefined_variable_is_reported_where_it_comes_from() {
    let node = Node::offline();
    node.switch_bundle("v1")
        .set("strictVars", true)
        .write("demo.yaml.d/10.yaml", typed("demo", "a-%{ONE}%"))
        .write("shop/kustomization.yaml", "resources: [all.yaml]")
        .write("shop/all.yaml", typed("shop", "a-%{TWO}%"))
        .write("web.yaml", typed("web", "a-%{REPLACED}%"))
        .write("web.yaml.d/10.yaml", typed("web", "fixed"));
    node.run("check")
        .exits(1)
        .says("demo.yaml.d/10.yaml:1: ")
        .says("shop/kustomization.yaml: ")
        .says("2 problems");
}
