//! A bad file gets a message with its file, line, object, cause and mend.

use serde_json::json;

use super::{set_mode, shell, typed, why_ignored};
use crate::support::Node;
use crate::support::fixtures::config_map;

/// A Deployment whose container goes on at line 15.
fn deployment(name: &str, rest: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  selector:\n    matchLabels: {{app: a}}\n  \
         template:\n    metadata:\n      labels: {{app: a}}\n    spec:\n      containers:\n      - name: a\n        image: a\n{rest}"
    )
}

fn bare(api_version: &str, kind: &str) -> String {
    format!("# A note.\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: a\n")
}

/// Each case is a file's name, its text, and the parts of its message after the name.
#[track_caller]
fn assert_told(messages: &[String], cases: &[(&str, String, &[&str])]) {
    for (name, _, parts) in cases {
        let start = format!("{name}.yaml{}", parts[0]);
        let told = |message: &String| {
            message.contains(&start) && parts.iter().all(|part| message.contains(part))
        };
        assert!(
            messages.iter().any(told),
            "{name} should say {parts:?}, in:\n{}",
            messages.join("\n")
        );
    }
    assert!(
        !messages.concat().contains("hunter2") && !messages.concat().contains("31337"),
        "{messages:#?}"
    );
}

#[test]
fn check_reports_every_fault_that_needs_no_cluster_in_one_run() {
    let annotated = |annotation: &str| {
        typed("a", "v").replace(
            "data:\n  k",
            &format!("  annotations:\n    {annotation}\ndata:\n  k"),
        )
    };
    let secret = |rest: &str| {
        format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n{rest}")
    };
    let cases: &[(&str, String, &[&str])] = &[
        ("tab", typed("a", "v").replace("  k", "\tk"), &[":6: ", "tab", "spaces"]),
        ("tab-later", typed("a", "v") + "\tl: w\n", &[":7: ", "tab", "spaces"]),
        ("no-kind", typed("a", "v").replace("kind: ConfigMap\n", ""), &[":1: kind is missing", "add it"]),
        ("no-version", typed("a", "v").replace("apiVersion", "apiversion"), &[":1: apiVersion is missing"]),
        ("no-name", typed("", "v"), &[":4: metadata.name is missing", "give the ConfigMap a name"]),
        ("generated", typed("a", "v").replace("name:", "generateName:"), &[":4: generateName", "use `name`"]),
        ("slash", typed("../a", "v"), &[":4: metadata.name may not"]),
        ("unset", typed("a-%{SITE}%", "v"), &[":4: ", "`vars`"]),
        ("lables", typed("a", "v").replace("data:\n  k", "  lables:\n    k"), &[":5: ConfigMap default/a: ", "\"labels\"?"]),
        ("boolean", typed("a", "yes"), &[":6: ConfigMap default/a: .data.k must be a string", "quotes"]),
        ("number", deployment("a", "        env:\n        - name: P\n          value: 8080\n"), &[":17: Deployment default/a: ", "env[0].value", "quotes"]),
        ("mode", annotated("manifestd.io/mode: enforced"), &[":6: ", "\"enforce\", \"create-only\""]),
        ("prune", annotated("manifestd.io/prune: false"), &[":6: ", "quotes"]),
        ("depends", annotated("manifestd.io/depends-on: a,,b"), &[":6: ", "commas"]),
        ("twice", typed("a", "v") + "---\n" + &typed("a\n  namespace: default", "v"), &[":8: ConfigMap default/a: ", "first on line 1"]),
        ("joined", typed("a", "v") + &typed("b", "v"), &[":9: ", "`---`"]),
        ("second", "a: [\n---\n".to_owned() + &typed("a", "1"), &[":8: ConfigMap default/a: "]),
        ("item", "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: a}\n  data: {k: 1}\n".into(), &[":7: ConfigMap default/a: "]),
        ("helm-value", typed("{{ .Release.Name }}", "v"), &[":4: ", "Helm template", "`helm template`"]),
        ("helm-quoted", typed("\"{{ .Release.Name }}\"", "v"), &[":4: ", "Helm template"]),
        ("helm-if", format!("{{{{- if .Values.on }}}}\n{}{{{{- end }}}}\n", typed("a", "v")), &[":1: ", "Helm template"]),
        ("values", "replicaCount: 1\nimage:\n  tag: a\n".into(), &[":1: ", "Helm values", "move it"]),
        ("page", "<!DOCTYPE html>\n<html><title>404: Not Found</title></html>\n".into(), &[":1: ", "HTML", "download"]),
        ("conflict", typed("a", "v") + "<<<<<<< HEAD\n  l: a\n=======\n  l: b\n>>>>>>> other\n", &[":7: ", "merge conflict"]),
        ("json", "{\"kind\": \"ConfigMap\",\n \"data\": {\"k\": \"hunter2\"\n".into(), &[":3: ", "JSON"]),
        ("empty", String::new(), &[": the file is empty", "comment"]),
        ("secret-syntax", secret("  a: hunter2: x\n"), &[":6: ", "quotes"]),
        ("secret-number", secret("  a: 31337\n  b: hunter2\n"), &[":6: Secret default/s: ", "quotes"]),
    ];
    let node = Node::offline();
    for (name, text, _) in cases {
        node.write(&format!("{name}.yaml"), text);
    }
    node.write("good.yaml", typed("good", "v"));
    let report = node.run("check").exits(1).text();
    assert_told(&report.lines().map(String::from).collect::<Vec<_>>(), cases);
    assert!(!report.contains("good.yaml"), "{report}");
}

#[test]
fn what_only_the_cluster_refuses_is_explained() {
    let cases: &[(&str, String, &[&str])] = &[
        (
            "field",
            deployment("field", "  replica: 2\n"),
            &[
                ":15: Deployment default/field: unknown field .spec.replica (did you mean \"replicas\"?)",
            ],
        ),
        (
            "type",
            deployment("type", "        workingDir: 8080\n"),
            &[
                ":15: Deployment default/type: ",
                "must be a string",
                "quotes",
            ],
        ),
        (
            "quoted",
            deployment("quoted", "  replicas: \"2\"\n"),
            &[":15: ", "must be a whole number", "without quotes"],
        ),
        (
            "volumes",
            deployment(
                "volumes",
                "      volumes:\n      - name: v\n      - name: v\n",
            ),
            &[":17: ", "same name"],
        ),
        (
            "invalid",
            deployment("invalid", "  replicas: -1\n"),
            &[
                ":15: Deployment default/invalid: ",
                "greater than or equal to 0",
            ],
        ),
        (
            "retired",
            bare("policy/v1beta1", "PodDisruptionBudget"),
            &[":2: PodDisruptionBudget ", "use apiVersion: policy/v1,"],
        ),
        (
            "moved",
            bare("extensions/v1beta1", "Ingress"),
            &[":2: Ingress ", "networking.k8s.io/v1"],
        ),
        (
            "groupless",
            bare("v1", "Deployment"),
            &[":2: ", "apiVersion: apps/v1"],
        ),
        (
            "no-crd",
            bare("example.com/v1", "Widget"),
            &[":2: Widget ", "CustomResourceDefinition"],
        ),
        (
            "chart",
            bare("helm.cattle.io/v1", "HelmChart")
                + "  annotations: {manifestd.io/helm: controller}\n",
            &[":2: HelmChart ", "Helm controller"],
        ),
        (
            "no-namespace",
            typed("a\n  namespace: absent", "v"),
            &[":5: ConfigMap absent/a: ", "declare a Namespace"],
        ),
        (
            "secret",
            bare("v1", "Secret") + "data:\n  k: hunter2!\n",
            &[":", "Secret default/a: "],
        ),
        (
            "secret-type",
            bare("v1", "Secret").replace(": a", ": b")
                + "type: kubernetes.io/dockerconfigjson\nstringData:\n  .dockerconfigjson: hunter2\n",
            &[":", "Secret default/b: "],
        ),
    ];
    let node = Node::new();
    for (name, text, _) in cases {
        node.write(&format!("{name}.yaml"), text);
    }
    node.declare("good.yaml", &[config_map("good", json!({}))]);
    let printed = node.run("apply").exits(1).text();
    let mut messages: Vec<_> = node.status()["addons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|addon| addon["message"].as_str().unwrap_or_default().to_owned())
        .collect();
    assert_told(&messages, cases);
    messages.extend([printed, node.events("Failed").concat()]);
    assert_told(&messages, &[]);
    assert!(node.exists("cm/good"));
}

#[test]
fn a_misnamed_marker_or_drop_in_directory_is_listed_with_the_right_name() {
    let node = Node::with_bundle("v1");
    node.write("web.yaml", typed("web", "v"))
        .write("web.yaml.skipped", "")
        .write("deno.yaml.skip", "");
    node.write("demo.d/10.yaml", typed("partial", "v"))
        .write("dmeo.yaml.d/10.yaml", typed("partial", "v"));
    node.apply();
    assert!(!node.exists("cm/partial"));
    for (wrong, right) in [
        ("web.yaml.skipped", "web.yaml.skip"),
        ("deno.yaml.skip", "demo.skip"),
        ("demo.d", "demo.yaml.d"),
        ("dmeo.yaml.d", "demo.yaml.d"),
    ] {
        assert!(why_ignored(&node, wrong).contains(right), "{wrong}");
    }
    node.run("check")
        .exits(1)
        .says("demo.d: ")
        .says("dmeo.yaml.d: ")
        .says("web.yaml.skipped: ");
}

#[test]
fn check_takes_the_files_that_a_pre_commit_hook_passes() {
    let node = Node::offline();
    let partial = |name: &str| format!("kind: ConfigMap\nmetadata:\n  name: {name}\n");
    node.write("web.yaml", typed("web", "v"))
        .write("web.yaml.d/10.yaml", partial("web"))
        .write("bad.yaml", typed("a", "1"));
    node.write("shop/kustomization.yaml", "resources: [all.yaml]\n")
        .write("shop/all.yaml", typed("shop", "v"));
    node.run(
        "check manifests/web.yaml manifests/web.yaml.d/10.yaml manifests/shop/kustomization.yaml",
    )
    .ok();
    node.run("check manifests/bad.yaml absent.yaml")
        .exits(1)
        .says("manifests/bad.yaml:6: ")
        .says("absent.yaml: ");
    node.run("check manifests")
        .exits(1)
        .says("manifests/bad.yaml:6: ");

    node.write("web.yaml.d/10.yaml", partial("wbe"));
    for path in ["web.yaml", "web.yaml.d/10.yaml"] {
        node.run(&format!("check manifests/{path}"))
            .exits(1)
            .says("manifests/web.yaml.d/10.yaml:1: ");
    }
}

#[test]
fn a_world_writable_file_or_directory_is_refused_with_the_chmod_that_mends_it() {
    let node = Node::offline();
    node.write("it's $HOME.yaml", typed("a", "v"))
        .write("open/b.yaml", typed("b", "v"));
    set_mode(&node.dir().join("it's $HOME.yaml"), 0o666);
    set_mode(&node.dir().join("open"), 0o777);
    assert_eq!(node.run("render").exits(1).stdout, "");
    for problem in node.json("check")["problems"].as_array().unwrap() {
        shell(
            &node,
            problem["message"]
                .as_str()
                .unwrap()
                .split_once("run: ")
                .unwrap()
                .1,
        );
    }
    node.run("check").ok();
}
