//! What an earlier release left behind must open with nothing to write.
//!
//! Each directory holds a node as one version stored it: its files, bundles, settings and state directory, and the
//! cluster's objects and `Addon` records by etcd key. `1` is format 1 as version 0.1 wrote it, and `1-0.2` is that
//! format with what version 0.2 has added. They are never changed. A version that stores anything new adds one, with
//! `FORMAT=NAME cargo test --test integration -- --ignored record_a_format`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::releases::site::{file, ship, stamped, standing};
use crate::support::fixtures::{annotated, config_map, deployment, namespace, yaml};
use crate::support::{Node, eventually, run};
use crate::takeover::helm_chart;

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

/// A version may word the messages in the records differently, and then writes those once.
#[track_caller]
fn assert_nothing_to_write(node: &Node) {
    let records = || {
        let mut records = node.list("addons");
        for record in &mut records {
            record["metadata"] = record["metadata"]["uid"].take();
            // Each write says which machine and directory it has come from.
            record["spec"]["nodes"].take();
            for condition in record["status"]["conditions"].as_array_mut().unwrap() {
                condition["message"].take();
            }
        }
        records
    };
    let (before, audit) = (records(), node.audit());
    assert_eq!(node.apply()["changes"], json!([]));
    assert_eq!(audit.object_writes(), []);
    assert_eq!(records(), before);
    node.assert_settled();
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
        assert_nothing_to_write(&node);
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
        assert_nothing_to_write(open(&fixture).lose_store());
    }
}

#[test]
fn the_charts_hooks_and_releases_of_version_0_2_are_read() {
    let node = open(&fixtures().join("1-0.2"));
    assert_eq!(standing(&node), "2 applied");
    assert_eq!(node.edits("cache.yaml"), ["data.edited"]);

    // Only the stored render has the password now.
    let password = node.field("secret/cache", "/data");
    node.delete("secret/cache");
    node.run("reset cache.yaml secret/cache --yes").ok();
    assert_eq!(node.field("secret/cache", "/data"), password);

    // Only the state directory has the first version.
    node.run("rollback --release site --yes").ok();
    assert_eq!(node.field("cm/stock", "/data/version"), "1");

    // Only the stored run has the delete hook once the file is gone.
    let pruned = node.remove("cache.yaml").json("prune --yes");
    assert_eq!(pruned["hooks"][0]["name"], "on-delete");
    assert!(!node.exists("cm/cache"));
}

/// A chart with a generated password, an edit and hooks, and two versions of a release.
fn add_a_chart_and_a_release(node: &Node) {
    let hook = |name: &str, events: &str| {
        let hook = annotated(config_map(name, json!({})), "helm.sh/hook", events);
        annotated(hook, "helm.sh/hook-delete-policy", "hook-succeeded")
    };
    let password = json!({"password": "{{ randAlphaNum 16 }}"});
    let templates = [
        config_map("cache", json!({"edited": "no"})),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cache"}, "stringData": password}),
        hook("on-change", "pre-install,pre-upgrade"),
        hook("on-delete", "pre-delete"),
    ];
    node.write(
        "charts/cache/Chart.yaml",
        "{apiVersion: v2, name: cache, version: 1.0.0}\n",
    )
    .declare("charts/cache/templates/objects.yaml", &templates)
    .declare(
        "cache.yaml",
        &[helm_chart("cache", json!({"chart": "./charts/cache"}))],
    );
    for version in [1, 2] {
        ship(
            node,
            version,
            &vec![file("stock.yaml", &[stamped("stock", version)])],
        );
        node.apply();
    }
    node.patch("cm/cache", json!({"data": {"edited": "yes"}}));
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
    add_a_chart_and_a_release(&node);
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
        ("secret", "secrets"),
        ("cm", "configmaps"),
        ("deploy", "deployments"),
    ];
    let mut objects = BTreeMap::new();
    for (kind, prefix) in prefixes {
        for listed in node.list(kind) {
            let metadata = &listed["metadata"];
            let parts = ["namespace", "name"].map(|key| metadata[key].as_str());
            let name = Vec::from_iter(parts.into_iter().flatten()).join("/");
            // The items of a list lack their kind.
            let mut object = node.get(&format!("{kind}/{name}"));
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
