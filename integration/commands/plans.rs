//! A plan shows real changes only, and leaves no trace.

use serde_json::json;

use super::{Machine, Mode, files_in, items};
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment, documents, yaml};

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1
          resources:
            limits: {cpu: 0.5}
";

#[track_caller]
fn assert_empty(node: &Node, command: &str) {
    node.run(command).ok().says("No changes.");
    assert_eq!(node.json(command)["changes"], json!([]));
}

#[test]
fn a_change_that_is_taken_back_leaves_no_plan_and_no_trace() {
    let node = Node::new().embedded();
    node.write("web.yaml", WEB).apply();
    let audit = node.audit();
    let state = files_in(&node.state_dir());

    node.write("web.yaml", WEB.replace("web:1", "web:2"))
        .run("plan")
        .exits(1)
        .says("web:1 → web:2");
    assert_empty(node.write("web.yaml", WEB), "plan");
    node.set("dns.upstreams", ["192.0.2.53"])
        .run("plan")
        .exits(1)
        .says("+    forward . 192.0.2.53");
    assert_empty(node.unset("dns.upstreams"), "plan");
    node.remove("web.yaml")
        .run("plan")
        .exits(1)
        .says("- Deployment default/web");
    assert_empty(node.write("web.yaml", WEB), "plan");

    audit.assert_no_writes();
    assert!(
        files_in(&node.state_dir()) == state,
        "plan wrote in the state directory"
    );
}

#[test]
fn the_first_plan_makes_no_state_directory() {
    let node = Node::new();
    let audit = node.audit();
    node.write("web.yaml", WEB)
        .run("plan")
        .exits(1)
        .says("1 to create");
    audit.assert_no_writes();
    assert!(!node.state_dir().exists());
}

both_ways!(a_staged_directory_is_only_previewed);
fn a_staged_directory_is_only_previewed(mode: Mode) {
    let node = Node::new();
    node.write("web.yaml", WEB);
    let node = Machine::boot(node, mode);
    let audit = node.audit();
    let staged = node.path("staged/web.yaml");

    node.put(&staged, WEB.replace("web:1", "web:2"))
        .run("plan --dir staged")
        .exits(1)
        .says("web:1 → web:2");
    assert_empty(node.put(&staged, WEB), "plan --dir staged");
    node.run("plan --dir stagde")
        .exits(2)
        .says("is not a directory");
    assert_empty(&node, "plan");
    assert!(audit.object_writes().is_empty());
    assert_eq!(items(&node.json("history web.yaml")["revisions"]).len(), 1);
}

#[test]
fn another_spelling_is_no_change() {
    let node = Node::new();
    node.write("web.yaml", WEB).apply();
    let sorted = serde_yaml::to_string(&yaml(WEB)).unwrap();
    let (head, rest) = WEB.split_once('\n').unwrap();
    for spelling in [
        sorted,
        format!("{rest}{head}\n"),
        format!(
            "# The shop\n---\n{}\n\n---\n",
            WEB.replace("web:1", "'web:1'  # pinned")
        ),
        WEB.trim_end().to_owned(),
        format!("\u{feff}{}", WEB.replace('\n', "\r\n")),
        yaml(WEB).to_string(),
        WEB.replace(
            "  name: web\nspec",
            "  name: web\n  namespace: default\nspec",
        ),
        WEB.replace("0.5", "500m"),
    ] {
        assert_empty(node.write("web.yaml", &spelling), "plan");
    }
    node.remove("web.yaml")
        .write("web.json", yaml(WEB).to_string());
    assert_eq!(node.json("plan")["changes"], json!([]));
}

#[test]
fn invisible_changes_inside_values_are_shown() {
    let node = Node::new();
    let before = json!({"space": "a b", "width": "ab", "end": "a", "text": "one\ntwo\n", "last": "one\ntwo\n"});
    let after = json!({"space": "a\u{a0}b", "width": "a\u{200b}b", "end": "a ", "text": "one \ntwo\r\n", "last": "one\ntwo"});
    node.declare("app.yaml", &[config_map("app", before)])
        .apply();
    let plan = node
        .declare("app.yaml", &[config_map("app", after)])
        .run("plan")
        .exits(1);
    for shown in [
        r"a b → a\u{a0}b",
        r"ab → a\u{200b}b",
        r#"a → "a ""#,
        "+one·\n",
        "+two\\r\n",
        "\\ no final newline",
    ] {
        plan.clone().says(shown);
    }
}

#[test]
fn apply_answers_with_the_plan_and_how_much_it_changed() {
    let node = Node::new();
    node.declare(
        "a.yaml",
        &[config_map("gone", json!({})), deployment("web", "web:1")],
    )
    .apply();
    node.declare(
        "a.yaml",
        &[config_map("new", json!({})), deployment("web", "web:2")],
    );
    let plan = node.json("plan");
    let applied = node.apply();
    assert_eq!(plan.get("changed"), None);
    assert_eq!(applied["changed"], 3);
    assert_eq!(plan["changes"], applied["changes"]);
    let action = |name: &str| {
        items(&plan["changes"])
            .iter()
            .find(|change| change["name"] == name)
            .unwrap()["action"]
            .clone()
    };
    assert_eq!(action("gone"), "delete");
    assert_eq!(action("new"), "create");
    assert_eq!(action("web"), "update");
}

#[test]
fn any_error_is_2_for_plan_and_diff_and_1_for_the_rest() {
    let node = Node::new();
    node.write("good.yaml", WEB).write("bad.yaml", "kind: [");
    node.run("plan good.yaml").exits(1);
    for (command, code) in [
        ("plan", 2),
        ("apply", 1),
        ("diff", 2),
        ("status", 1),
        ("check", 1),
        ("render", 1),
    ] {
        node.run(command).exits(code).says("bad.yaml:");
        assert!(
            node.run(&format!("{command} -o json"))
                .exits(code)
                .json()
                .is_object()
        );
    }
}

#[test]
fn a_plan_tells_what_the_server_would_refuse() {
    let node = Node::new();
    node.write("web.yaml", WEB).apply();
    node.write(
        "web.yaml",
        WEB.replace("spec:\n  selector", "spec:\n  replica: 2\n  selector"),
    );
    node.run("plan").exits(2).says("replicas");
    node.write("web.yaml", WEB).write(
        "new.yaml",
        documents(&[config_map("Not_A_Name", json!({}))]),
    );
    node.run("plan").exits(2).says("Not_A_Name");
}

#[test]
fn without_a_cluster_there_is_no_plan() {
    let node = Node::offline();
    node.write("web.yaml", WEB);
    for command in ["plan", "diff", "apply"] {
        let output = node.run(command).exits(2).says("cannot reach the cluster");
        assert_eq!(output.stdout, "");
    }
}
