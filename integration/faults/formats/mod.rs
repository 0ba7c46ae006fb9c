//! What an earlier release left behind must open with nothing to write.
//!
//! Each numbered directory holds a node as one format stored it: its files, bundles, settings and state directory, and
//! the cluster's objects and `Addon` records by etcd key. They are never changed. A new format adds one, with
//! `FORMAT=N cargo test --test integration -- --ignored record_a_format`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::fixtures::{annotated, config_map, deployment, namespace, yaml};
use crate::support::{Node, eventually, run};

const DIRECTORIES: [&str; 3] = ["manifests", "bundles", "state"];

const SETTINGS: &str = "
enable: [demo]
upgrades: manual
rollback: auto
rolloutTimeout: 15m
pruneAfter: 1m
recreateAfter: never
resync: 10m
registry: registry.example
vars: {SITE: north}
dns: {provider: none, domain: site.local, upstreams: [192.0.2.1]}
";

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("integration/faults/formats")
}

fn copy(from: &Path, into: &Path) {
    run(Command::new("cp").arg("-r").arg(from).arg(into)).ok();
}

fn configure(node: &Node, settings: &str) {
    for (key, value) in yaml(settings).as_object().unwrap() {
        node.set(key, value);
    }
}

fn open(fixture: &Path) -> Node {
    let node = Node::new();
    for name in DIRECTORIES {
        copy(&fixture.join(name), &node.path(""));
    }
    configure(
        &node,
        &fs::read_to_string(fixture.join("config.yaml")).unwrap(),
    );
    let objects: BTreeMap<String, Value> =
        serde_json::from_slice(&fs::read(fixture.join("etcd.json")).unwrap()).unwrap();
    for (key, object) in &objects {
        node.put_in_etcd(key, object);
    }
    eventually("the records are served", || {
        node.record("web.yaml").is_some()
    });
    node
}

#[test]
fn every_format_opens_with_nothing_to_write() {
    let paths = fixtures()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let formats: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!formats.is_empty());
    for fixture in formats {
        let node = open(&fixture);
        node.assert_settled();
        assert_eq!(node.status()["warnings"], json!([]));
        assert_eq!(node.status()["orphaned"][0]["name"], "retired");
        assert_eq!(node.edits("web.yaml"), ["data.text", "spec.replicas"]);
        node.run("history web.yaml -o json")
            .says("displaced by revision 2");

        // Only the stored merge base lets this change in beside the edit.
        let file = fs::read_to_string(node.dir().join("web.yaml")).unwrap();
        node.write("web.yaml", file.replace("line 999", "upgraded"))
            .apply();
        let text = node.field("cm/web", "/data/text").to_string();
        assert!(
            text.contains("edited") && text.contains("upgraded"),
            "{text}"
        );

        // The records and annotations are enough by themselves.
        drop(node);
        open(&fixture).lose_store().assert_settled();
    }
}

#[test]
#[ignore = "writes a fixture"]
fn record_a_format() {
    let fixture =
        fixtures().join(std::env::var("FORMAT").expect("FORMAT is the new directory's name"));
    let node = Node::with_bundle("v1");
    configure(&node, SETTINGS);
    // The text is large enough to be stored outside sled.
    let text: String = (500..1000).map(|n| format!("line {n}\n")).collect();
    let web = |key| {
        [
            config_map("web", json!({"key": key, "site": "%{SITE}%", "text": text})),
            deployment("web", "web:1"),
        ]
    };
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"user": "app"}});
    node.declare("web.yaml", &web("1"))
        .declare("retired.yaml", &[namespace("retired")]);
    node.declare(
        "apps/db.yaml",
        &[annotated(secret, "manifestd.io/mode", "enforce")],
    );
    node.declare("held.yaml", &[config_map("held", json!({}))]);
    node.write(
        "demo.yaml.d/replicas.yaml",
        "kind: Deployment\nmetadata: {name: demo}\nspec: {replicas: 2}\n",
    )
    .apply();
    node.patch("deploy/web", json!({"spec": {"replicas": 0}}));
    node.patch(
        "cm/web",
        json!({"data": {"key": "displaced by revision 2", "text": text.replace("line 500", "edited")}}),
    );
    node.declare("web.yaml", &web("2"))
        .remove("retired.yaml")
        .write("held.yaml.skip", "")
        .apply();
    node.assert_settled();

    fs::create_dir(&fixture).expect("a recorded format stays as it is");
    for name in DIRECTORIES {
        copy(&node.path(name), &fixture);
    }
    fs::write(fixture.join("config.yaml"), SETTINGS.trim_start()).unwrap();
    fs::write(
        fixture.join("etcd.json"),
        format!("{:#}\n", json!(dump(&node))),
    )
    .unwrap();
}

/// What manifestd has written to the cluster, and kube-system, by which it knows the cluster.
fn dump(node: &Node) -> BTreeMap<String, Value> {
    let prefixes = [
        ("ns", "namespaces"),
        ("crd", "apiextensions.k8s.io/customresourcedefinitions"),
        ("addons", "manifestd.io/addons"),
        ("secret", "secrets/default"),
        ("cm", "configmaps/default"),
        ("deploy", "deployments/default"),
    ];
    let mut objects = BTreeMap::new();
    for (kind, prefix) in prefixes {
        for name in node
            .list(kind)
            .iter()
            .map(|object| object["metadata"]["name"].as_str().unwrap())
        {
            let Some(mut object) = node.try_get(&format!("{kind}/{name}")) else {
                continue;
            };
            if name == "kube-system" || object.to_string().contains("manifestd.io") {
                object["metadata"]
                    .as_object_mut()
                    .unwrap()
                    .remove("resourceVersion");
                objects.insert(format!("/registry/{prefix}/{name}"), object);
            }
        }
    }
    objects
}
