//! What manifestd writes and says, held against the real CoreDNS.

use std::process::Command;

use crate::support::{run, tool};

use super::resolver::Resolver;
use super::*;

#[test]
fn settings_and_imports_answer_real_queries() {
    let [upstream, stub, custom] = ["192.0.2.1", "192.0.2.2", "192.0.2.3"].map(Resolver::answering);
    let node = Node::new().embedded();
    node.set("dns.domain", "k8s.example")
        .set("dns.upstreams", [upstream.address()]);
    node.set("dns.stubDomains", json!({"corp.example": [stub.address()]}))
        .set("dns.reverseCIDRs", ["10.43.0.0/16"]);
    node.set(
        "dns.hosts",
        json!({"nas.example": ["192.0.2.4", "2001:db8::4"]}),
    );
    node.write(
        "coredns.yaml.d/10-alias.corefile",
        "log\nrewrite name files.example nas.example\n",
    );
    node.set("dns.nodeLocal", true);
    join(&node, "worker", &["192.0.2.5", "2001:db8::5"]);
    node.create(&json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns-custom", "namespace": "kube-system"},
        "data": {
            "alias.override": "rewrite name storage.example nas.example\n",
            "lab.server": format!("lab.example:53 {{\n    forward . {}\n}}\n", custom.address()),
        },
    }));
    node.apply();

    let resolver = Resolver::of_cluster(&node).unwrap();
    let cache = Resolver::node_cache(&node, &resolver);
    for (name, address) in [
        ("kube-dns.kube-system.svc.k8s.example", "10.43.0.10"),
        ("www.example", "192.0.2.1"),
        ("db.corp.example", "192.0.2.2"),
        ("db.lab.example", "192.0.2.3"),
        ("nas.example", "192.0.2.4"),
        ("nas.example", "2001:db8::4"),
        ("files.example", "192.0.2.4"),
        ("storage.example", "192.0.2.4"),
        ("worker", "192.0.2.5"),
        ("worker", "2001:db8::5"),
    ] {
        resolver.assert_resolves(name, address);
        cache.assert_resolves(name, address);
    }
}

#[test]
fn status_is_unhealthy_exactly_when_coredns_refuses_the_corefile() {
    let banner = run(Command::new(tool("coredns")).arg("-version")).stdout;
    let node = Node::new();
    ship_coredns(
        &node,
        "1.0.0",
        banner
            .lines()
            .next()
            .unwrap()
            .trim_start_matches("CoreDNS-"),
        &[],
    );
    node.apply();
    node.set_ready(DEPLOYMENT);
    let original = corefile(&node);

    for (after, added, is_refused) in [
        ("    loop\n", "log . \"{remote} }\"\nwhoami", false),
        ("    loop\n", "lgo", true),
        ("    loop\n", "homemade", true),
        ("    loop\n", "hosts", true),
        ("    loop\n", "cache 5", true),
        ("    loop\n", "errors", true),
        ("    loop\n", "loop", true),
        ("    loop\n", "proxy lab.example 192.0.2.1", true),
        ("    loop\n", "federation", true),
        ("    loop\n", "whoami {", true),
        ("pods insecure\n", "upstream", true),
        ("pods insecure\n", "resyncperiod 5m", true),
        ("pods insecure\n", "transfer to *", true),
        ("*.server\n", ".:53 {\nwhoami\n}", true),
        ("*.server\n", "lab.example:53 {\nwhoami }", true),
        (
            "*.server\n",
            "(quiet) {\nerrors\n}\nlab.example:53 {\nimport quiet\n}",
            false,
        ),
    ] {
        edit_corefile(
            &node,
            &original.replacen(after, &format!("{after}{added}\n"), 1),
        );
        let status = node.addon("coredns");
        assert_eq!(
            Resolver::of_cluster(&node).is_err(),
            is_refused,
            "the real CoreDNS, with {added}"
        );
        assert_eq!(
            status["health"] == "unhealthy",
            is_refused,
            "with {added}: {}",
            status["message"]
        );
    }
}
