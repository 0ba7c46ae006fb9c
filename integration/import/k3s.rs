//! A whole k3s server: its packaged addons, its operator's files, and edits to both.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::old_deployer::{OldDeployer, files_in};
use super::packaged::{self, COREDNS_IMAGE, helm};
use crate::support::{fixtures::*, *};

const CONFIG: &str = "cm/kube-system/coredns";
const COREDNS: &str = "deploy/kube-system/coredns";

fn server(node: &Node) -> OldDeployer<'_> {
    packaged::define_helm(node);
    let mut k3s = OldDeployer::new(node, "k3s");
    packaged::stage(&k3s);
    k3s.declare(
        "apps/web.yaml",
        &[
            deployment("web", "web:1"),
            config_map("web", json!({"a": "1", "b": "2"})),
        ],
    )
    .declare(
        "chart.yaml",
        &[helm(
            "HelmChart",
            "db",
            json!({"chart": "https://%{KUBERNETES_API}%/db.tgz"}),
        )],
    )
    .declare(
        "traefik-config.yaml",
        &[helm(
            "HelmChartConfig",
            "traefik",
            json!({"valuesContent": "a: 1\n"}),
        )],
    );
    k3s.start();
    node.patch_as(
        "k3s-supervisor@node-a",
        CONFIG,
        json!({"data": {"NodeHosts": "192.0.2.1 node-a\n"}}),
    );
    let finalizers =
        json!({"metadata": {"finalizers": ["wrangler.cattle.io/on-helm-chart-remove"]}});
    node.patch_as(
        "helm-controller@node-a",
        "helmchart/kube-system/db",
        finalizers,
    );

    node.patch(
        CONFIG,
        json!({"data": {"Corefile": corefile(node).replace("cache 30", "cache 300")}}),
    );
    node.patch("deploy/web", json!({"spec": {"replicas": 3}}));
    k3s
}

fn corefile(node: &Node) -> String {
    node.field(CONFIG, "/data/Corefile")
        .as_str()
        .unwrap()
        .to_owned()
}

fn steps<'a>(report: &'a Value, action: &str, key: &str) -> Vec<&'a str> {
    let steps = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["action"] == action);
    steps.map(|step| step[key].as_str().unwrap()).collect()
}

#[test]
fn beside_k3s_nothing_is_fought_and_a_preview_changes_nothing() {
    let node = Node::new().embedded();
    let k3s = server(&node);
    let audit = node.audit();
    node.apply();
    assert!(audit.object_writes().is_empty());
    assert_eq!(node.addon("coredns")["state"], "foreign");
    node.run("status").ok().says("manifestd import k3s");

    let audit = node.audit();
    let files = files_in(&k3s.dir());
    k3s.import("")
        .ok()
        .says("keeps your edit of Deployment default/web: spec.replicas")
        .says("--disable coredns")
        .says("add --yes");
    let report = k3s.import("-o json").ok().json();
    audit.assert_no_writes();
    assert_eq!(
        (files_in(&k3s.dir()), files_in(&node.dir())),
        (files, vec![])
    );

    let copied = ["apps/web.yaml", "chart.yaml", "traefik-config.yaml"];
    assert_eq!(steps(&report, "copy", "file"), copied);
    assert_eq!(steps(&report, "adopt", "addon").len(), copied.len() + 3);
    let left: Vec<_> = report["left"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["file"])
        .collect();
    assert_eq!(left, ["ccm.yaml", "runtimes.yaml", "traefik.yaml"]);
    // The image differs from the bundle's too, but that is k3s's doing.
    let coredns = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["addon"] == "coredns")
        .unwrap();
    let edits: Vec<_> = coredns["edits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|edit| &edit["path"])
        .collect();
    assert_eq!(edits, ["data.Corefile"]);
    assert!(coredns["defaults"].as_u64().unwrap() > 0);
}

#[test]
fn an_import_changes_only_marks_and_k3s_then_keeps_its_hands_off() {
    let node = Node::new().embedded();
    let mut k3s = server(&node);
    let before = k3s.objects();
    let preview = k3s.import("-o json").ok().json();
    let report = k3s.import("--yes -o json").ok().json();
    assert_eq!(report["steps"], preview["steps"]);
    node.apply();

    assert_eq!(k3s.objects(), before);
    assert_eq!(
        k3s.marked(),
        ["crun", "k3s-cloud-controller-manager", "traefik"]
    );
    for addon in [
        "coredns",
        "local-storage",
        "metrics-server",
        "apps/web.yaml",
        "chart.yaml",
    ] {
        assert_eq!(node.addon(addon)["state"], "applied", "{addon}");
    }
    assert_eq!(node.edits("apps/web.yaml"), ["spec.replicas"]);
    assert_eq!(node.edits("chart.yaml"), [""; 0]);
    assert!(node.edits("coredns").contains(&"data.Corefile".into()));
    assert_eq!(
        node.field("helmchart/kube-system/db", "/metadata/finalizers")
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let [original, copy] = [k3s.dir(), node.dir()].map(|dir| dir.join("chart.yaml"));
    assert_eq!(fs::read(&copy).unwrap(), fs::read(original).unwrap());
    assert_eq!(
        fs::metadata(copy).unwrap().permissions().mode() & 0o777,
        0o600
    );

    packaged::stage(&k3s);
    k3s.start();
    assert_eq!(k3s.import("--yes -o json").ok().json()["steps"], json!([]));
    k3s.start_disabling(&["coredns", "local-storage", "metrics-server", "web"]);
    node.lose_store().apply();
    assert_eq!(k3s.objects(), before);
    node.assert_settled();
}

#[test]
fn after_an_import_files_and_settings_take_effect_around_the_edits() {
    let node = Node::new().embedded();
    server(&node).import("--yes").ok();

    node.declare(
        "apps/web.yaml",
        &[
            deployment("web", "web:2"),
            config_map("web", json!({"a": "1"})),
        ],
    );
    node.remove("traefik-config.yaml")
        .set("dns.upstreams", ["192.0.2.53"])
        .apply();
    assert_eq!(node.container("deploy/web", "web")["image"], "web:2");
    assert_eq!(node.field("deploy/web", "/spec/replicas"), 3);
    assert_eq!(node.field("cm/web", "/data"), json!({"a": "1"}));
    assert!(!node.exists("helmchartconfig/kube-system/traefik"));
    let corefile = corefile(&node);
    assert!(
        corefile.contains("cache 300") && corefile.contains("forward . 192.0.2.53"),
        "{corefile}"
    );
    assert_eq!(node.container(COREDNS, "coredns")["image"], COREDNS_IMAGE);

    node.set("images.coredns", "mirror.example/coredns:v1.13.2")
        .apply();
    assert_eq!(
        node.container(COREDNS, "coredns")["image"],
        "mirror.example/coredns:v1.13.2"
    );
}

#[test]
fn an_earlier_setting_restarts_nothing_and_takes_effect_with_a_reset() {
    let node = Node::new().embedded();
    node.set("images.coredns", "mirror.example/coredns:v1.13.2");
    server(&node)
        .import("--yes")
        .ok()
        .says("Your drop-ins or settings for coredns");
    node.apply();
    assert_eq!(node.container(COREDNS, "coredns")["image"], COREDNS_IMAGE);

    node.run("reset coredns deploy/coredns --yes").ok();
    assert_eq!(
        node.container(COREDNS, "coredns")["image"],
        "mirror.example/coredns:v1.13.2"
    );
    assert!(corefile(&node).contains("cache 300"));
}

#[test]
fn a_file_that_overrode_a_packaged_object_keeps_it() {
    let node = Node::new().embedded();
    let mut k3s = OldDeployer::new(&node, "k3s");
    k3s.declare("coredns.yaml", &packaged::coredns());
    k3s.start();
    let own = config_map(
        "coredns",
        json!({"Corefile": corefile(&node).replace("cache 30", "cache 5")}),
    );
    k3s.declare(
        "dns.yaml",
        &[with(own, json!({"metadata": {"namespace": "kube-system"}}))],
    );
    k3s.start();
    let before = k3s.objects();

    k3s.import("--yes").ok();
    k3s.start_disabling(&["coredns"]);
    assert_eq!((k3s.objects(), k3s.marked()), (before, vec![]));
    assert_eq!(
        node.get(CONFIG)["metadata"]["annotations"]["manifestd.io/owner"],
        "dns.yaml"
    );
}

#[test]
fn the_way_back_deletes_nothing() {
    let node = Node::new();
    let mut k3s = OldDeployer::new(&node, "k3s");
    k3s.declare("web.yaml", &[deployment("web", "web:1")]);
    k3s.start();
    let before = k3s.objects();
    k3s.import("--yes").ok();

    node.write(".skip", "");
    fs::remove_file(k3s.dir().join("web.yaml.skip")).unwrap();
    k3s.start();
    node.apply();
    assert_eq!((k3s.objects(), k3s.marked()), (before, vec!["web".into()]));
}
