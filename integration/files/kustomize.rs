//! A directory with a kustomization is one addon, built by the real kustomize.

use serde_json::json;

use super::{becomes, install, rendered, run_with_bin, typed, why_ignored};
use crate::support::{Daemon, Node, tool};

const OVERLAY: &str = "resources: [../base]\nnamePrefix: shop-\npatches:\n- path: patch.yaml\n";

/// The addon `shop`, which makes the ConfigMap `shop-a` from the directory `base`.
fn with_shop(node: Node) -> Node {
    node.write("base/kustomization.yaml", "resources: [a.yaml]\n")
        .write("base/a.yaml", typed("a", "base"));
    node.write("shop/kustomization.yaml", OVERLAY)
        .write("shop/patch.yaml", typed("a", "patched"));
    node
}

#[test]
fn its_base_is_not_applied_and_it_is_built_again_only_when_its_input_changes() {
    let node = with_shop(Node::new());
    let runs = || {
        std::fs::read_to_string(node.path("runs"))
            .unwrap()
            .lines()
            .count()
    };
    install(
        &node,
        "kustomize",
        &format!(
            "echo >>{:?}; exec {:?} \"$@\"",
            node.path("runs"),
            tool("kustomize")
        ),
    );
    node.write("shop/forgotten.yaml", typed("forgotten", "v"));
    let _daemon = Daemon::spawn(node.command("run").env("PATH", node.path("bin")));
    becomes(&node, "shop-a", "patched");
    node.write("other.yaml", typed("other", "v"));
    becomes(&node, "other", "v");
    assert_eq!(runs(), 1);
    assert!(!node.exists("cm/a") && !node.exists("cm/forgotten"));
    assert!(
        why_ignored(&node, "base").contains("base")
            && why_ignored(&node, "shop/forgotten.yaml").contains("kustomization")
    );

    node.write("base/a.yaml", typed("a", "base") + "  new: key\n")
        .write("shop.yaml.d/10.yaml", typed("shop-a", "drop-in"));
    becomes(&node, "shop-a", "drop-in");
    assert_eq!(
        node.field("cm/shop-a", "/data"),
        json!({"k": "drop-in", "new": "key"})
    );
}

#[test]
fn a_missing_program_or_a_broken_part_fails_that_addon_alone_and_prunes_nothing() {
    let node = with_shop(Node::new()).applied();
    node.write("other.yaml", typed("other", "v"));
    run_with_bin(&node, "apply").exits(1).says("install");
    assert!(node.exists("cm/other"));

    node.write("base/a.yaml", "")
        .run("apply")
        .exits(1)
        .says(" base/a.yaml: the file is empty");
    node.write("base/a.yaml", typed("a", "base"))
        .write("shop/kustomization.yaml", format!("{OVERLAY}\t:"));
    node.run("apply").exits(1).says("shop/kustomization.yaml:5");
    node.write("shop/kustomization.yaml", OVERLAY);
    node.rename("shop/kustomization.yaml", "shop/kustomization.yaml.skip")
        .apply();
    assert_eq!(node.addon("shop")["state"], "skipped");
    assert!(node.exists("cm/shop-a") && !node.exists("cm/a"));
}

#[test]
fn kubectl_stands_in_for_kustomize() {
    let node = with_shop(Node::offline());
    install(
        &node,
        "kubectl",
        &format!("exec {:?} \"$@\"", tool("kubectl")),
    );
    run_with_bin(&node, "render").ok().says("name: shop-a");
}

#[test]
fn generators_read_their_files_and_the_top_directory_can_be_the_kustomization() {
    let node = Node::offline();
    let generator = "configMapGenerator:\n- {name: made, envs: [.env], options: {disableNameSuffixHash: true}}\n";
    node.write("kustomization.yaml", generator)
        .write(".env", "k=yes\n");
    assert_eq!(rendered(&node), ["made=yes"]);
}

#[test]
fn remote_input_is_refused_before_anything_runs() {
    let node = Node::offline();
    install(&node, "kustomize", &format!("echo >{:?}", node.path("ran")));
    let step = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: https://example.invalid/p.yaml\n";
    node.write("shop/step.yaml", step);
    for kustomization in [
        "resources: ['https://user:hunter2@example.invalid/repo?ref=v1']",
        "Components: ['git@example.invalid:org/repo']",
        "patches: [{path: 'https://example.invalid/p.yaml'}]",
        "configMapGenerator: [{name: a, files: ['key=https://example.invalid/f?a=b']}]",
        "transformers: [step.yaml]",
    ] {
        let output = run_with_bin(
            node.write("shop/kustomization.yaml", kustomization),
            "check",
        )
        .exits(1)
        .says("never fetched");
        assert!(
            !output.text().contains("hunter2") && !node.path("ran").exists(),
            "{kustomization}"
        );
    }
}

#[test]
fn its_errors_do_not_quote_a_secret() {
    let node = Node::offline();
    let nameless = "apiVersion: v1\nkind: Secret\nstringData:\n  k: hunter2\n";
    node.write("a/kustomization.yaml", "resources: [s.yaml]")
        .write("a/s.yaml", nameless);
    node.write(
        "b/kustomization.yaml",
        "secretGenerator: [{name: s, literals: [hunter2]}]",
    );
    node.write(
        "c/kustomization.yaml",
        format!("patches:\n- patch: {nameless:?}"),
    );
    let output = node
        .run("check")
        .exits(1)
        .says("3 problems")
        .says("kustomize failed");
    assert!(!output.text().contains("hunter2"), "{}", output.text());
}
