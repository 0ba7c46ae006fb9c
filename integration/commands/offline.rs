//! `render`, `images` and `check`, which need no cluster.

use serde_json::json;

use super::items;
use crate::support::fixtures::{config_map, crd, custom, deployment, namespace, with};
use crate::support::{Node, run_with_input};

fn names(node: &Node, command: &str) -> Vec<String> {
    let list = node.run(&format!("{command} -o json")).ok().json();
    let name = |item: &serde_json::Value| {
        format!(
            "{}/{}",
            item["metadata"]["namespace"].as_str().unwrap_or("-"),
            item["metadata"]["name"].as_str().unwrap()
        )
    };
    items(&list["items"]).iter().map(name).collect()
}

#[test]
fn namespaces_are_filled_in_and_dropped_as_a_cluster_would() {
    let node = Node::offline();
    let misplaced = |object| with(object, json!({"metadata": {"namespace": "x"}}));
    node.declare(
        "a.yaml",
        &[
            config_map("map", json!({})),
            misplaced(namespace("space")),
            custom("Unknown", "unknown", json!({})),
        ],
    );
    node.declare(
        "b.yaml",
        &[
            custom("Near", "near", json!({})),
            misplaced(custom("Wide", "wide", json!({}))),
        ],
    );
    node.declare(
        "crds.yaml",
        &[
            crd("Near"),
            with(crd("Wide"), json!({"spec": {"scope": "Cluster"}})),
        ],
    );
    assert_eq!(
        names(&node, "render a.yaml b.yaml"),
        [
            "default/map",
            "-/space",
            "-/unknown",
            "default/near",
            "-/wide"
        ]
    );
    assert!(!node.state_dir().exists());
}

#[test]
fn each_object_is_rendered_once_by_its_owner() {
    let node = Node::offline();
    node.switch_bundle("v1")
        .declare("a.yaml", &[config_map("demo", json!({"by": "a"}))]);
    node.declare("b.yaml", &[config_map("demo", json!({"by": "b"}))]);
    let all = node.json("render");
    assert_eq!(items(&all["items"]).len(), 2);
    assert_eq!(all["items"][0]["data"], json!({"by": "a"}));
    assert_eq!(node.json("render demo")["items"], json!([all["items"][1]]));
}

#[test]
fn skipped_and_disabled_addons_are_rendered_only_by_name() {
    let node = Node::offline();
    node.switch_bundle("v1")
        .set("disable", ["demo"])
        .declare("web.yaml", &[deployment("web", "web:1")])
        .write("web.skip", "");
    node.write("web.yaml.skip", "");
    assert_eq!(names(&node, "render"), [""; 0]);
    assert_eq!(names(&node, "render demo web.yaml").len(), 3);
    assert_eq!(node.run("images").ok().stdout, "");
    assert_eq!(node.run("images --all").ok().stdout, "demo:1\nweb:1\n");
}

#[test]
fn what_is_rendered_is_what_is_applied() {
    let node = Node::new().embedded();
    node.declare(
        "app.yaml",
        &[config_map(
            "app",
            json!({"on": "yes", "mode": "0644", "text": " a\n\tb\n\n"}),
        )],
    )
    .apply();
    let rendered = node.run("render").ok().stdout;
    let mut diff = node.kubectl_command();
    run_with_input(
        diff.args(["diff", "--server-side", "--force-conflicts", "-f", "-"]),
        rendered,
    )
    .ok();
}

#[test]
fn images_are_found_wherever_a_pod_gets_them() {
    let node = Node::offline().embedded();
    let pod = json!({"initContainers": [{"name": "a", "image": "init:1"}], "volumes": [{"name": "v", "image": {"reference": "data:1"}}]});
    let web = with(
        deployment("web", "web:1"),
        json!({"spec": {"template": {"spec": pod}}}),
    );
    node.declare(
        "a.yaml",
        &[
            web,
            custom("Database", "db", json!({"image": "db:1"})),
            config_map("c", json!({"image": "logo.png"})),
        ],
    );
    assert_eq!(
        node.json("images a.yaml"),
        json!({"images": ["data:1", "db:1", "init:1", "web:1"], "guessed": []})
    );

    let helper = node
        .set("registry", "registry.example")
        .run("images local-storage")
        .ok()
        .says("busybox");
    assert!(
        helper
            .stdout
            .lines()
            .all(|image| image.starts_with("registry.example/"))
    );
}

#[test]
fn a_broken_addon_is_reported_beside_the_output_of_the_others() {
    let node = Node::offline();
    node.declare("web.yaml", &[deployment("web", "web:1")])
        .switch_bundle("v1");
    node.write(
        "demo.yaml.d/10.yaml",
        "{kind: Deployment, metadata: {name: dmeo}}",
    );
    let output = node
        .run("images")
        .exits(1)
        .says("demo.yaml.d/10.yaml:1")
        .says("the nearest is Deployment default/demo");
    assert_eq!(output.stdout, "web:1\n");
    assert_eq!(
        node.run("check -o json").exits(1).json()["problems"][0]["file"],
        "demo.yaml.d/10.yaml"
    );
    node.run("render web.yaml").ok();
}

#[test]
fn images_in_arguments_variables_and_config_maps_are_marked_as_guesses() {
    let node = Node::offline();
    let container = json!({
        "name": "a",
        "image": "org/manager:1",
        "command": ["manager", "--engine-image", "org/engine:head", "--manager-image", "org/manager:1"],
        "args": ["--reloader=quay.example/org/reloader:v2", "--server=https://a.example:6443/b"],
        "env": [{"name": "HELPER_IMAGE", "value": "busybox:1.37"}, {"name": "DB", "value": "db.example:5432"}],
    });
    let manager = with(
        deployment("a", "a"),
        json!({"spec": {"template": {"spec": {"containers": [container]}}}}),
    );
    let config = config_map(
        "c",
        json!({"config.json": r#"{"proxy": {"image":"org/proxy:3"}}"#}),
    );
    node.declare("a.yaml", &[manager, config]);

    let guessed = [
        "busybox:1.37",
        "org/engine:head",
        "org/proxy:3",
        "quay.example/org/reloader:v2",
    ];
    assert_eq!(node.json("images")["guessed"], json!(guessed));
    let output = node.run("images").ok();
    assert_eq!(
        output.stdout,
        "busybox:1.37\norg/engine:head\norg/manager:1\norg/proxy:3\nquay.example/org/reloader:v2\n"
    );
    assert_eq!(output.stderr.matches("is guessed").count(), guessed.len());
}
