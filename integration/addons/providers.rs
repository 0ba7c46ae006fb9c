//! The `dns` settings, under each provider and from one to the other.

use crate::support::eventually;

use super::resolver::assert_serves;
use super::*;

fn set_forwarding(node: &Node) {
    node.set("dns.upstreamnameservers", ["192.0.2.53"])
        .set("dns.stubdomains", json!({"corp.example": ["192.0.2.54"]}));
}

#[test]
fn forwarding_settings_come_and_go_under_kube_dns() {
    let config = "cm/kube-system/kube-dns";
    let node = Node::new().embedded();
    set_forwarding(node.set("dns.provider", "kube-dns"));
    node.apply();
    let data = json!({"upstreamNameservers": r#"["192.0.2.53"]"#, "stubDomains": r#"{"corp.example":["192.0.2.54"]}"#});
    assert_eq!(node.field(config, "/data"), data);
    assert!(!node.exists(DEPLOYMENT));
    let uid = node.uid(config);

    node.unset("dns.upstreamnameservers")
        .unset("dns.stubdomains")
        .apply();
    assert_eq!(
        (node.uid(config), node.field(config, "/data")),
        (uid, json!(null))
    );
}

#[test]
fn kube_dns_is_never_given_more_upstreams_than_it_takes() {
    let upstreams = ["192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"];
    let node = Node::new().embedded();
    node.set("dns.provider", "kube-dns")
        .set("dns.upstreams", &upstreams[..3])
        .apply();
    let before = node.field("cm/kube-system/kube-dns", "/data");

    node.set("dns.upstreams", upstreams);
    for command in ["check", "apply"] {
        node.run(command)
            .exits(1)
            .says("kube-dns takes at most three `dns.upstreams`");
    }
    assert_eq!(node.field("cm/kube-system/kube-dns", "/data"), before);
    node.set("dns.provider", "coredns").run("check").ok();
}

#[test]
fn forwarding_settings_come_and_go_under_coredns_beside_an_edit() {
    let node = with_coredns();
    let edited = corefile(&node).replace("    errors\n", "    errors\n    log\n");
    edit_corefile(&node, &edited);
    set_forwarding(&node);
    node.apply();
    for part in [
        "    log\n",
        "forward . 192.0.2.53\n",
        "corp.example:53 {",
        "forward . 192.0.2.54\n",
    ] {
        assert_contains(corefile(&node), part);
    }
    assert_serves(&node);

    node.unset("dns.upstreamnameservers")
        .unset("dns.stubdomains")
        .apply();
    assert_eq!(corefile(&node), edited);
}

#[test]
fn switching_keeps_the_service_and_the_old_provider_until_the_new_one_is_ready() {
    let node = Node::new().embedded();
    node.set("pruneAfter", "1s").apply();
    node.set_all_ready();
    let service = (node.uid(SERVICE), node.field(SERVICE, "/spec"));

    for (old, new) in [("coredns", "kube-dns"), ("kube-dns", "coredns")] {
        let objects = ["deploy", "cm", "sa"].map(|kind| format!("{kind}/kube-system/{old}"));
        node.set("dns.provider", new).apply();
        node.apply();
        assert!(
            objects.iter().all(|object| node.exists(object)),
            "{old} went before {new} was ready"
        );

        let daemon = node.start();
        node.set_ready(&format!("deploy/kube-system/{new}"));
        eventually("the old provider is gone", || {
            objects.iter().all(|object| !node.exists(object))
        });
        daemon.stop();
        assert_eq!((node.uid(SERVICE), node.field(SERVICE, "/spec")), service);
    }
}

#[test]
fn a_skipped_provider_keeps_the_service() {
    let node = Node::new().embedded().applied();
    let service = node.uid(SERVICE);
    node.write("coredns.yaml.skip", "");
    for provider in ["kube-dns", "none"] {
        assert_eq!(
            node.set("dns.provider", provider).apply()["moves"],
            json!([])
        );
        assert_eq!(node.uid(SERVICE), service);
    }
}

#[test]
fn the_address_can_be_chosen() {
    let node = Node::new().embedded();
    node.set("dns.clusterIP", "10.43.0.53").apply();
    node.unset("dns.clusterIP").apply();
    assert_eq!(node.field(SERVICE, "/spec/clusterIP"), "10.43.0.53");

    node.set("dns.clusterIP", "10.43.0.54")
        .run("apply")
        .exits(1)
        .says("clusterIP");
    node.delete(SERVICE);
    node.apply();
    assert_eq!(node.field(SERVICE, "/spec/clusterIP"), "10.43.0.54");
}

#[test]
fn a_setting_that_is_no_address_domain_or_image_is_refused_by_name() {
    for (key, value) in [
        ("dns.domain", json!("cluster.local {\n}\nevil")),
        ("dns.upstreams", json!(["192.0.2.53 # x"])),
        (
            "dns.stubDomains",
            json!({"a.example b.example": ["192.0.2.53"]}),
        ),
        ("dns.hosts", json!({"nas\nfallthrough": ["192.0.2.4"]})),
        ("dns.reverseCIDRs", json!(["}"])),
        ("registry", json!("mirror.example\nhostPID: true")),
        ("images", json!({"coredns": "a b"})),
    ] {
        let node = Node::offline().embedded();
        node.set(key, value).run("apply").exits(2).says(key);
    }
}
