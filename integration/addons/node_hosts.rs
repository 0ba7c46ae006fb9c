//! `NodeHosts` follows the Nodes.

use std::time::Duration;

use crate::support::{eventually, throughout};

use super::*;

#[test]
fn node_hosts_follows_both_families_and_keeps_added_lines() {
    let node = with_coredns();
    let hash = node.field(CONFIG, "/metadata/annotations/manifestd.io~1hash");
    let lists = |text: &str| eventually(text, || node.field(CONFIG, "/data/NodeHosts") == text);
    let daemon = node.start();

    join(&node, "b", &["192.0.2.2"]);
    join(&node, "a", &["192.0.2.1", "2001:db8::1"]);
    lists("192.0.2.1 a\n192.0.2.2 b\n2001:db8::1 a\n");
    node.patch(
        CONFIG,
        json!({"data": {"NodeHosts": "192.0.2.2 b\n# storage\n192.0.2.9 nas\n"}}),
    );
    lists("192.0.2.1 a\n192.0.2.2 b\n2001:db8::1 a\n# storage\n192.0.2.9 nas\n");
    join(&node, "a", &["192.0.2.7"]);
    lists("192.0.2.2 b\n192.0.2.7 a\n# storage\n192.0.2.9 nas\n");
    daemon.stop();

    assert_eq!(node.edits("coredns"), [""; 0]);
    assert_eq!(node.addon("coredns")["revision"], 1);
    assert_eq!(
        node.field(CONFIG, "/metadata/annotations/manifestd.io~1hash"),
        hash
    );
    node.assert_settled();

    node.delete("node/b");
    node.run("plan").ok();
    assert_contains(node.field(CONFIG, "/data/NodeHosts"), "192.0.2.2 b");
    node.lose_store().apply();
    ship_upgrade(&node);
    node.apply();
    assert_eq!(
        node.field(CONFIG, "/data/NodeHosts"),
        "192.0.2.7 a\n# storage\n192.0.2.9 nas\n"
    );
}

#[test]
fn a_nodes_host_name_is_listed_beside_its_name() {
    let node = with_coredns();
    join(&node, "a", &[]);
    let addresses = json!([
        {"type": "InternalIP", "address": "192.0.2.1"},
        {"type": "Hostname", "address": "edge-1"},
    ]);
    node.set_status("node/a", json!({"addresses": addresses}));
    node.apply();
    assert_eq!(
        node.field(CONFIG, "/data/NodeHosts"),
        "192.0.2.1 a edge-1\n"
    );
    node.assert_settled();
}

#[test]
fn a_skipped_coredns_gets_no_node_hosts() {
    let node = with_coredns();
    join(&node, "a", &["192.0.2.1"]);
    node.write("coredns.skip", "").apply();
    assert_eq!(node.field(CONFIG, "/data/NodeHosts"), json!(null));
}

#[test]
fn a_heartbeat_of_a_node_costs_no_request() {
    let node = Node::new().embedded();
    join(&node, "a", &["192.0.2.1"]);
    let _daemon = node.start();
    eventually("the Node is listed", || {
        !node.field(CONFIG, "/data/NodeHosts").is_null()
    });
    eventually("the daemon is quiet", || {
        let audit = node.audit();
        std::thread::sleep(Duration::from_secs(1));
        audit.requests().is_empty()
    });

    let audit = node.audit();
    node.set_status(
        "node/a",
        json!({"conditions": [{"type": "Ready", "status": "True"}]}),
    );
    throughout(Duration::from_secs(1), "nothing is asked", || {
        audit.requests().is_empty()
    });
}
