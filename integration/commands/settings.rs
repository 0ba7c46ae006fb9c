//! Settings, as the binary takes them.

use serde_json::json;

use super::items;
use crate::support::fixtures::config_map;
use crate::support::{Node, run};

#[test]
fn a_flag_beats_a_variable_which_beats_a_fragment_which_beats_the_file() {
    let node = Node::offline();
    for layer in ["manifests", "etc/fragment", "variable", "flag"] {
        node.put(
            &node.path(layer).join("a.yaml"),
            config_map("a", json!({"from": layer})).to_string(),
        );
    }
    let from = |arguments: &str, variable: &str| {
        run(node.command(arguments).env("MANIFESTD_DIR", variable))
            .ok()
            .json()["items"][0]["data"]["from"]
            .clone()
    };
    assert_eq!(from("render -o json", ""), "manifests");
    node.put(&node.path("etc/config.yaml.d/10.yaml"), "dir: fragment");
    assert_eq!(from("render -o json", ""), "etc/fragment");
    assert_eq!(from("render -o json", "variable"), "variable");
    assert_eq!(from("render -o json --dir flag", "variable"), "flag");
    assert_eq!(from("--dir flag -o json render", "variable"), "flag");
}

#[test]
fn a_bad_setting_stops_every_command_before_it_writes() {
    let node = Node::new().embedded();
    let audit = node.audit();
    node.set("dns.upstream", ["192.0.2.53"]);
    for command in ["apply", "run", "check", "status"] {
        node.run(command)
            .exits(2)
            .says("config.yaml:")
            .says(r#"did you mean "dns.upstreams"?"#);
    }
    node.unset("dns.upstream");

    let line = "\n    rewrite name a.example b.example";
    for (key, value) in [
        ("dns.domain", json!(format!("cluster.local{line}"))),
        ("dns.clusterIP", json!(format!("10.43.0.10{line}"))),
        ("dns.upstreams", json!([format!("192.0.2.53{line}")])),
        (
            "dns.stubDomains",
            json!({"corp.example { }": ["192.0.2.53"]}),
        ),
        ("dns.stubDomains", json!({"corp.example": ["192.0.2.53 {"]})),
        ("dns.reverseCIDRs", json!(["10.0.0.0/8 #"])),
        ("dns.hosts", json!({"nas other": "192.0.2.9"})),
        ("registry", json!("registry.example\nprivileged: true")),
        ("images", json!({"coredns": "coredns:1\nprivileged: true"})),
        ("nodeName", json!("a b")),
    ] {
        node.set(key, value)
            .run("apply")
            .exits(2)
            .says(&format!("{key}: "));
        node.unset(key);
    }
    node.run("check --disable metric-server")
        .exits(1)
        .says(r#"did you mean "metrics-server"?"#);
    assert!(audit.requests().is_empty() && !node.state_dir().exists());
}

#[test]
fn a_misspelt_addon_holds_the_bundles_and_lets_the_files_apply() {
    let node = Node::new().embedded();
    node.set("disable", ["metric-server"])
        .declare("a.yaml", &[config_map("a", json!({}))]);
    node.run("apply")
        .exits(1)
        .says(r#"did you mean "metrics-server"?"#);
    assert!(node.exists("cm/a") && !node.exists("deploy/kube-system/metrics-server"));
    node.run("status")
        .exits(1)
        .says(r#"did you mean "metrics-server"?"#);
    node.run("wait --timeout 0s").exits(1);

    node.set("disable", ["metrics-server"]).apply();
    let status = node.status();
    let records = node
        .list("addons")
        .into_iter()
        .map(|record| record["spec"]["addon"].clone());
    let names = items(&status["addons"])
        .iter()
        .map(|addon| addon["name"].clone())
        .chain(records);
    assert_eq!(
        names.filter(|name| name.to_string().contains('(')).count(),
        0,
        "the failure is still listed"
    );
}

#[test]
fn a_misspelt_addon_renames_nothing_and_strands_no_drop_in() {
    let node = Node::offline().embedded();
    node.declare("coredns.yaml.d/more.yaml", &[config_map("more", json!({}))])
        .declare("traefik/routes.yaml", &[config_map("routes", json!({}))])
        .write("traefik/kustomization.yaml", "resources: [routes.yaml]")
        .set("disable", ["metric-server"]);
    node.run("check")
        .exits(1)
        .says("did you mean")
        .says("1 problem");
    node.run("render").exits(1).says("# traefik/\n");
}

#[test]
fn the_first_kubeconfig_that_exists_is_used() {
    let node = Node::new();
    node.unset("kubeconfig").put(
        &node.path("admin.conf"),
        std::fs::read(node.kubeconfig()).unwrap(),
    );
    let plan = |kubeconfig: &str| run(node.command("plan").env("KUBECONFIG", kubeconfig));
    plan("absent").exits(2).says("absent");
    plan("absent:admin.conf").ok();
}

#[test]
fn the_manuals_example_is_the_defaults() {
    let manual = include_str!("../../docs/settings.md");
    let defaults = manual
        .split("```yaml\n")
        .find(|block| block.starts_with("dir: "))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let node = Node::offline();
    node.put(&node.path("defaults.yaml"), defaults)
        .put(&node.path("empty.yaml"), "");
    let render = |config: &str| {
        let mut command = node.command(&format!(
            "render --config {config} --dir manifests --state-dir state --kubeconfig absent"
        ));
        run(command.env("MANIFESTD_BASE_DIRS", "[]")).ok().stdout
    };
    assert_eq!(render("defaults.yaml"), render("empty.yaml"));
}
