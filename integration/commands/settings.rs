//! Settings, as the binary takes them.

use serde_json::json;

use super::items;
use crate::support::fixtures::config_map;
use crate::support::{Daemon, Node, run};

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
fn the_manual_lists_the_real_defaults() {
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

#[test]
fn a_settings_file_that_has_lost_its_content_is_a_bad_setting() {
    let node = Node::new();
    let fragment = node.path("etc/config.yaml.d/10.yaml");
    node.put(&node.path("etc/config.yaml.d/never-filled.yaml"), "")
        .put(&fragment, "vars: {SITE: north}")
        .declare("a.yaml", &[config_map("a", json!({"site": "%{SITE}%"}))])
        .apply();
    for (remains, cause) in [
        ("", "the file is empty"),
        (" \n", "the file is empty"),
        ("\0\0\0\0", "NUL bytes"),
        ("vars:\n\0\0\0", "NUL bytes"),
    ] {
        node.put(&fragment, remains);
        for command in ["apply", "run", "check"] {
            node.run(command).exits(2).says("10.yaml: ").says(cause);
        }
    }
    assert_eq!(node.field("cm/a", "/data/site"), "north");

    node.put(&fragment, "# Nothing.\n").apply();
    node.put(&fragment, "").apply();
}

#[test]
fn the_daemon_refuses_an_emptied_file_that_named_its_state_directory() {
    let node = Node::offline();
    let as_service = |arguments: &str| {
        let mut command = node.command(arguments);
        command.env("STATE_DIRECTORY", node.path("service-state"));
        command
    };
    let mut daemon = Daemon::spawn(&mut as_service("run"));
    daemon.wait_for_socket(&node.state_dir());
    node.put(&node.config(), "");
    daemon.wait_for_log("keeping the last good settings");
    daemon.kill();

    let mut restarted = as_service("run --state-dir other --dir manifests --kubeconfig absent");
    run(&mut restarted)
        .exits(2)
        .says("config.yaml: the file is empty");
}

#[test]
fn a_typing_slip_gets_the_message_that_it_gets_in_a_manifest() {
    let node = Node::offline();
    let fragment = node.path("etc/config.yaml.d/10.yaml");
    for (text, message) in [
        (
            "dns:\n\tdomain: a.example\n",
            ":2: this line is indented with a tab",
        ),
        (
            "dns:\n\u{a0}\u{a0}domain: a.example\n",
            ":2: there is a no-break space",
        ),
        (
            "resync: 1m\npruneAfter:\u{a0}1m\n",
            "there is a no-break space",
        ),
        ("resync:\u{a0}1m\n", ":1: there is a no-break space"),
        ("```yaml\nresync: 1m\n```\n", ":1: a Markdown fence"),
    ] {
        node.put(&fragment, text)
            .run("check")
            .exits(2)
            .says(message);
    }
}
