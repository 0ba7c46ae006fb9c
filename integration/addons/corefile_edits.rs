//! A Corefile that someone has changed, through restarts and upgrades.

use crate::support::{eventually, fixtures};

use super::resolver::assert_serves;
use super::*;

#[test]
fn an_added_line_survives_an_upgrade_whose_changes_arrive() {
    let node = with_coredns();
    node.kubectl_edit("-n kube-system cm/coredns", "s/^\\( *\\)ready$/&\\n\\1log/");
    let edited = corefile(&node);
    assert_contains(&edited, "    ready\n    log\n");
    node.apply();
    assert_eq!(corefile(&node), edited);

    ship_upgrade(&node);
    node.apply();
    assert_eq!(
        corefile(&node),
        edited.replace("lameduck 5s", "lameduck 9s")
    );
    assert_eq!(image(&node), release("v1.14.7"));
    node.assert_settled();
    assert_serves(&node);

    node.lose_store().apply();
    assert_contains(corefile(&node), "    log\n");
}

#[test]
fn a_replaced_corefile_is_kept_and_its_fault_is_named() {
    let own = ".:53 {
    errors
    health
    ready :8181
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        upstream
    }
    forward . 192.0.2.53
}
";
    let node = with_coredns();
    node.set_ready(DEPLOYMENT);
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "coredns", "namespace": "kube-system"}, "data": {"Corefile": own}});
    node.kubectl_with("apply -f -", config_map.to_string());

    let _daemon = node.start();
    join(&node, "worker", &["192.0.2.5"]);
    eventually("the Node is listed", || {
        node.field(CONFIG, "/data/NodeHosts") == "192.0.2.5 worker\n"
    });
    assert_eq!(corefile(&node), own);
    let status = node.addon("coredns");
    assert_eq!(status["health"], "unhealthy");
    assert_contains(
        &status["message"],
        "line 7: `upstream` was retired in CoreDNS 1.7.0; remove this line",
    );

    edit_corefile(&node, &own.replace("        upstream\n", ""));
    eventually("it is healthy", || {
        node.addon("coredns")["health"] == "healthy"
    });
    assert_serves(&node);
}

/// The addon as it would have been for CoreDNS 1.3, which has no `ready`.
fn with_coredns_1_3() -> Node {
    let node = Node::new();
    let changes = [
        ("        ready\n", ""),
        ("forward .", "proxy ."),
        ("pods insecure\n", "pods insecure\n            upstream\n"),
        (
            "path: /ready\n              port: 8181",
            "path: /health\n              port: 8080",
        ),
    ];
    ship_coredns(&node, "0.9.0", "1.3.1", &changes);
    node.applied()
}

#[test]
fn an_old_corefile_is_migrated_before_the_image_moves() {
    let old = "# Ask the network team before changing this.
.:53 {
  errors
  health
  kubernetes cluster.local in-addr.arpa ip6.arpa {
     pods   insecure
     upstream
  }
  proxy . 192.0.2.53 # the office
  cache 300
}
";
    let node = with_coredns_1_3();
    edit_corefile(&node, old);
    ship_coredns(&node, "1.0.0", "v1.14.7", &[]);
    let audit = node.audit();
    node.apply();

    let migrated = old
        .replace("     upstream\n", "")
        .replace("proxy", "forward")
        .replace("health\n", "health\n  ready\n");
    assert_eq!(corefile(&node), migrated);
    assert_eq!(image(&node), release("v1.14.7"));
    let written: Vec<_> = audit
        .object_writes()
        .into_iter()
        .map(|write| write.resource)
        .collect();
    assert_eq!(written, ["configmaps", "deployments"]);
    assert_contains(
        node.json("history coredns 2"),
        json!(old).to_string().as_str(),
    );
    node.assert_settled();
    assert_serves(&node);

    node.lose_store().apply();
    assert_eq!(corefile(&node), migrated);
}

#[test]
fn what_has_no_migration_holds_the_image_until_it_is_mended() {
    let node = with_coredns_1_3();
    let original = corefile(&node);
    let edited = original.replace("    errors\n", "    errors\n    federation cluster.local\n");
    edit_corefile(&node, &edited);
    ship_coredns(&node, "1.0.0", "v1.14.7", &[]);
    node.apply();
    assert_eq!((image(&node), corefile(&node)), (release("1.3.1"), edited));
    assert_contains(
        node.warnings("coredns"),
        &format!("{NO_MIGRATION} Corefile line 3: `federation`"),
    );

    edit_corefile(&node, &original);
    node.apply();
    assert_eq!(image(&node), release("v1.14.7"));
    assert_serves(&node);
}

#[test]
fn retired_syntax_in_a_drop_in_holds_the_image() {
    let node = with_coredns_1_3();
    node.write(
        "coredns.yaml.d/10-upstream.corefile",
        "proxy . 192.0.2.53\n",
    )
    .apply();
    ship_coredns(&node, "1.0.0", "v1.14.7", &[]);
    node.apply();
    assert_eq!(image(&node), release("1.3.1"));
    assert_contains(node.warnings("coredns"), "`proxy` was retired");

    node.write(
        "coredns.yaml.d/10-upstream.corefile",
        "forward . 192.0.2.53\n",
    )
    .apply();
    assert_eq!(image(&node), release("v1.14.7"));
    assert_serves(&node);
}

#[test]
fn a_drop_in_that_coredns_would_refuse_is_not_written() {
    let node = with_coredns();
    let before = corefile(&node);
    node.write("coredns.yaml.d/10-log.corefile", "lgo\n");
    node.run("apply").exits(1).says("did you mean `log`?");
    assert_eq!(corefile(&node), before);
}

#[test]
fn a_fault_in_coredns_custom_is_noticed_by_the_daemon() {
    let node = with_coredns();
    node.set_ready(DEPLOYMENT);
    let conditions = || node.record("coredns").unwrap()["status"]["conditions"].to_string();
    let _daemon = node.start();
    eventually("it is ready", || !conditions().contains("False"));
    node.kubectl(
        "-n kube-system create configmap coredns-custom --from-literal=nas.override=hosts",
    );
    eventually("its record names the fault", || {
        conditions().contains("`hosts` may appear only once")
    });
    assert_contains(&node.addon("coredns")["message"], "nas.override line 1");
}

#[test]
fn a_file_may_declare_the_corefile_and_still_gets_node_hosts() {
    let node = with_coredns();
    let own = corefile(&node).replace("cache 30", "cache 300");
    let mut config_map = fixtures::config_map("coredns", json!({"Corefile": own}));
    config_map["metadata"]["namespace"] = "kube-system".into();
    join(&node, "worker", &["192.0.2.5"]);
    node.declare("dns.yaml", &[config_map]).apply();
    ship_upgrade(&node);
    node.apply();
    assert_eq!((corefile(&node), image(&node)), (own, release("v1.14.7")));
    assert_eq!(node.field(CONFIG, "/data/NodeHosts"), "192.0.2.5 worker\n");
}

#[test]
fn reset_and_capture_leave_node_hosts_out() {
    let node = with_coredns();
    let original = corefile(&node);
    let edited = original.replace("    errors\n", "    errors\n    log\n");
    node.patch(
        CONFIG,
        json!({"data": {"Corefile": edited, "NodeHosts": "192.0.2.9 nas\n"}}),
    );
    assert!(
        !node
            .run("capture coredns --stdout")
            .ok()
            .says("log")
            .stdout
            .contains("nas")
    );
    node.run("reset coredns --yes").ok();
    assert_eq!(
        node.field(CONFIG, "/data"),
        json!({"Corefile": original, "NodeHosts": "192.0.2.9 nas\n"})
    );
}
