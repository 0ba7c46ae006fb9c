//! Every addon, on the oldest and the newest Kubernetes and in each IP family.

use serde_json::Value;

use crate::support::{Cluster, Options, Version, fixtures};

use super::*;

const OPTIONAL: [&str; 4] = ["kubelet-api-rbac", "limit-range", "runtimes", "traefik"];

fn with_everything(node: Node) -> Node {
    node.set("enable", OPTIONAL)
        .set("dns.nodeLocal", true)
        .set("dns.autoscaler", true);
    node.set("dns.hosts", json!({"nas": ["192.0.2.4"]}))
        .set("dns.reverseCIDRs", ["10.43.0.0/16"]);
    node.embedded()
}

fn name(object: &Value) -> String {
    let text = |pointer: &str| {
        object
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or("default")
    };
    format!(
        "{}/{}/{}",
        text("/kind"),
        text("/metadata/namespace"),
        text("/metadata/name")
    )
}

fn applies_and_goes(version: Version, service_range: &'static str, dns_addresses: &[&str]) {
    let cluster = Cluster::fresh(Options {
        version,
        service_range,
        ..Options::default()
    });
    let node = with_everything(Node::on(&cluster, "node-a"));
    let mut objects = Vec::new();
    for provider in ["coredns", "kube-dns"] {
        node.set("dns.provider", provider).apply();
        node.assert_settled();
        assert_eq!(
            node.field(SERVICE, "/spec/clusterIPs"),
            json!(dns_addresses)
        );
        let rendered = node.json("render");
        node.kubectl_with(
            "apply --server-side --force-conflicts --dry-run=server --warnings-as-errors -f -",
            rendered.to_string(),
        );
        objects.extend(rendered["items"].as_array().unwrap().iter().map(name));
    }
    assert!(objects.iter().all(|object| node.exists(object)));

    let status = node.status();
    let addons: Vec<_> = status["addons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|addon| &addon["name"])
        .collect();
    assert_eq!(addons.len(), 10);
    node.unset("enable").set("disable", addons).apply();
    // With no controller, nothing takes the finalizers off what was deleted.
    objects.retain(|object| {
        node.try_get(object)
            .is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null())
    });
    assert_eq!(objects, [""; 0]);
}

#[test]
fn every_addon_applies_and_goes_on_1_29_with_both_families() {
    applies_and_goes(
        Version::V1_29,
        "10.96.0.0/12,fd00:43::/112",
        &["10.96.0.10", "fd00:43::a"],
    );
}

#[test]
fn every_addon_applies_and_goes_on_1_34_with_ipv6_first() {
    applies_and_goes(
        Version::V1_34,
        "fd00:43::/112,10.43.0.0/16",
        &["fd00:43::a", "10.43.0.10"],
    );
}

#[test]
fn an_ipv6_cluster_gets_an_ipv6_address() {
    let cluster = Cluster::fresh(Options {
        version: Version::V1_29,
        service_range: "fd00:43::/112",
        ..Options::default()
    });
    let node = with_everything(Node::on(&cluster, "node-a")).applied();
    assert_eq!(
        node.field(SERVICE, "/spec/clusterIPs"),
        json!(["fd00:43::a"])
    );
    let cache = node.container("ds/kube-system/node-local-dns", "node-cache");
    assert_eq!(cache["args"][0], "-localip=fd00:169:254::a,fd00:43::a");
    assert_contains(
        &node.container("deploy/kube-system/metrics-server", "metrics-server")["image"],
        ":v0.7.",
    );
}

#[test]
fn the_variant_for_the_cluster_is_applied() {
    let node = Node::new();
    for (folder, range) in [("demo", "<1.30"), ("demo/new", ">=1.30")] {
        let dir = node.bundle_dir().join(folder);
        node.put(
            &dir.join("addon.yaml"),
            format!("version: 1.0.0\nkubernetes: '{range}'\n"),
        );
        node.put(
            &dir.join("all.yaml"),
            fixtures::documents(&[fixtures::config_map("demo", json!({"for": range}))]),
        );
    }
    node.apply();
    assert_eq!(node.field("cm/demo", "/data/for"), ">=1.30");
}

#[test]
fn registry_moves_every_image_and_images_lists_them() {
    for provider in ["coredns", "kube-dns"] {
        let node = with_everything(Node::offline());
        node.set("dns.provider", provider)
            .set("registry", "mirror.example");
        let rendered = node.run("render").ok().stdout;
        let listed = node.run("images").ok().stdout;
        let images: Vec<_> = rendered
            .split("image: ")
            .skip(1)
            .map(|rest| rest.split(['\n', '\\']).next().unwrap())
            .collect();
        assert!(images.len() >= 7, "{images:?}");
        for image in images.iter().map(|image| image.trim_matches('"')) {
            assert!(image.starts_with("mirror.example/"), "{image}");
            assert_contains(&listed, image);
        }
    }
}

#[test]
fn every_container_has_requests_a_probe_and_no_privilege() {
    for provider in ["coredns", "kube-dns"] {
        let rendered = with_everything(Node::offline())
            .set("dns.provider", provider)
            .json("render");
        let pods = rendered["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|object| object.pointer("/spec/template/spec"));
        let containers: Vec<_> = pods
            .flat_map(|pod| pod["containers"].as_array().unwrap())
            .collect();
        assert!(containers.len() >= 6);
        for container in containers {
            assert!(
                container["resources"]["requests"].is_object()
                    && container["livenessProbe"].is_object(),
                "{container}"
            );
            assert_eq!(
                container["securityContext"]["allowPrivilegeEscalation"], false,
                "{container}"
            );
            assert_eq!(
                container["securityContext"]["capabilities"]["drop"],
                json!(["ALL"]),
                "{container}"
            );
        }
    }
}

#[test]
fn a_name_that_the_catalogue_lacks_is_not_passed_over_in_silence() {
    let node = Node::new().embedded();
    let audit = node.audit();
    node.set("disable", ["core-dns"])
        .run("apply")
        .exits(1)
        .says(r#"did you mean "coredns""#);
    node.run("apply --disable coredns --bundle-dir missing")
        .exits(1)
        .says("check the setting `bundleDir`");
    assert_eq!(audit.object_writes(), []);

    node.unset("disable")
        .set("enable", ["servicelb"])
        .set("images.pause", "pause:3");
    for command in ["apply", "check"] {
        node.run(command)
            .ok()
            .says(r#"`enable` names "servicelb""#)
            .says(r#"`images` names "pause""#);
    }
}
