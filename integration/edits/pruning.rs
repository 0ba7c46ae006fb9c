//! What is pruned, and every guard against pruning by accident.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::{app, assert_mentions, colour, edit_colour, node_with, orphans, saved, ship};
use crate::support::fixtures::{annotated, config_map, crd, custom, documents, namespace, yaml};
use crate::support::{Node, eventually, throughout};

fn empty(name: &str) -> Value {
    config_map(name, json!({}))
}

/// Whether the object exists and nobody has asked to delete it.
fn is_undeleted(node: &Node, object: &str) -> bool {
    node.try_get(object)
        .is_some_and(|found| found["metadata"]["deletionTimestamp"].is_null())
}

#[test]
fn a_pruned_object_is_saved_first_with_its_edits() {
    let node = node_with(&[app("red"), empty("other")]);
    edit_colour(&node, "mine");
    let applied = node.declare("app.yaml", &[empty("other")]).apply();

    assert_eq!(applied["changes"][0]["action"], "delete");
    assert!(!node.exists("cm/app"));
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
    assert_mentions(&node.events("Pruned").concat(), &["ConfigMap default/app"]);
    node.assert_settled();
}

#[test]
fn the_history_of_a_removed_file_can_still_be_read() {
    let node = node_with(&[app("red")]);
    edit_colour(&node, "mine");
    node.remove("app.yaml").apply();
    assert!(!node.exists("cm/app"));
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
}

#[test]
fn a_file_removed_while_the_daemon_is_stopped_is_pruned_after_its_start() {
    let node = node_with(&[app("red")]);
    node.declare("other.yaml", &[empty("other")]).apply();
    let _daemon = node.set("pruneAfter", "200ms").remove("app.yaml").start();
    eventually("it is pruned", || !node.exists("cm/app"));
    assert!(node.exists("cm/other"));
}

#[test]
fn a_file_that_is_being_rewritten_loses_nothing() {
    let whole = documents(&[empty("first"), app("red")]);
    let node = Node::new();
    node.write("app.yaml", &whole).apply();
    let _daemon = node.set("pruneAfter", "1h").start();
    let audit = node.audit();

    let stages = [
        Some(documents(&[empty("first")])),
        Some(whole[..whole.len() - 9].to_owned()),
        Some(String::new()),
        None,
        Some(whole.clone()),
    ];
    for (index, stage) in stages.into_iter().enumerate() {
        match stage {
            Some(text) => node.write("app.yaml", text),
            None => node.remove("app.yaml"),
        };
        let seen = json!({"stage": index.to_string()});
        node.declare("seen.yaml", &[config_map("seen", seen.clone())]);
        eventually("a pass has seen this stage", || {
            node.field("cm/seen", "/data") == seen
        });
    }
    node.apply();
    assert!(
        audit
            .object_writes()
            .iter()
            .all(|write| write.name == "seen"),
        "{:#?}",
        audit.object_writes()
    );
}

#[test]
fn an_empty_unreadable_or_dangling_file_prunes_nothing_even_on_apply() {
    let node = Node::new();
    let names = ["zero", "broken", "dangling"];
    for name in names {
        node.declare(&format!("{name}.yaml"), &[empty(name)]);
    }
    node.apply();
    node.write("zero.yaml", "")
        .write("broken.yaml", "kind: [")
        .remove("dangling.yaml");
    std::os::unix::fs::symlink(node.path("nowhere"), node.dir().join("dangling.yaml")).unwrap();

    node.run("apply").exits(1);
    node.lose_store().run("apply").exits(1);
    assert_eq!(
        names.map(|name| node.exists(&format!("cm/{name}"))),
        [true; 3]
    );
}

#[test]
fn an_object_that_a_broken_file_mentions_is_not_pruned() {
    let node = node_with(&[empty("moved-here"), empty("unwanted")]);
    node.remove("app.yaml")
        .write("new.yaml", "kind: ConfigMap\nmetadata: {name: moved-here\n");
    node.run("apply").exits(1);
    assert!(node.exists("cm/moved-here"));
    assert!(!node.exists("cm/unwanted"));

    node.remove("new.yaml").apply();
    assert!(!node.exists("cm/moved-here"));
}

#[test]
fn a_skip_marker_holds_the_objects_of_a_file_that_is_gone() {
    for marker in [
        "apps/app.yaml.skip",
        "apps/app.skip",
        "apps/.skip",
        "apps.skip",
        ".skip",
    ] {
        let node = Node::new();
        node.declare("apps/app.yaml", &[app("red")]).apply();
        node.rename("apps/app.yaml", marker).apply();
        assert!(node.exists("cm/app"), "{marker}");
        node.declare("other.yaml", &[empty("other")])
            .remove(marker)
            .apply();
        assert!(!node.exists("cm/app"), "{marker}");
    }
}

#[test]
fn what_holds_data_is_orphaned_until_prune() {
    let storage = "accessModes: [ReadWriteOnce]";
    let claim = yaml(&format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: claim}},
          spec: {{{storage}, resources: {{requests: {{storage: 1Gi}}}}}}}}"
    ));
    let volume = yaml(&format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: volume}},
          spec: {{{storage}, capacity: {{storage: 1Gi}}, hostPath: {{path: /srv/data}}}}}}"
    ));
    let precious = annotated(empty("precious"), "manifestd.io/prune", "false");
    let disposable = annotated(namespace("disposable"), "manifestd.io/prune", "true");
    let node = node_with(&[
        namespace("shop"),
        crd("Widget"),
        claim,
        volume,
        precious,
        disposable,
        app("red"),
    ]);
    node.apply_as("someone", &custom("Widget", "theirs", json!({})));
    let kept = [
        "ns/shop",
        "crd/widgets.example.com",
        "pvc/claim",
        "pv/volume",
        "cm/precious",
    ];

    node.remove("app.yaml").apply();
    assert!(!node.exists("cm/app") && !is_undeleted(&node, "ns/disposable"));
    node.lose_store().apply();
    assert_eq!(
        orphans(&node),
        ["claim", "precious", "shop", "volume", "widgets.example.com"]
    );
    node.run("prune").says("Namespace shop").says("--yes");
    assert_eq!(kept.map(|object| is_undeleted(&node, object)), [true; 5]);
    assert!(node.exists("widget/theirs"));

    node.run("prune --yes").ok();
    assert_eq!(kept.map(|object| is_undeleted(&node, object)), [false; 5]);
}

#[test]
fn a_prune_annotation_put_on_the_live_object_counts() {
    let node = node_with(&[app("red")]);
    node.kubectl("annotate cm/app manifestd.io/prune=false");
    node.remove("app.yaml").apply();
    assert_eq!(orphans(&node), ["app"]);
    assert!(node.exists("cm/app"));
}

#[test]
fn an_object_that_was_there_before_its_file_is_orphaned() {
    let node = Node::new();
    node.create(&app("red"));
    node.declare("app.yaml", &[app("red")]).apply();
    node.rename("app.yaml", "renamed.yaml").apply();
    node.lose_store().remove("renamed.yaml").apply();
    assert_eq!(orphans(&node), ["app"]);
    assert!(node.exists("cm/app"));
}

#[test]
fn an_orphan_that_is_declared_again_is_no_orphan_any_more() {
    let node = node_with(&[namespace("shop")]);
    node.remove("app.yaml").apply();
    assert_eq!(orphans(&node), ["shop"]);
    node.declare("other.yaml", &[namespace("shop")])
        .run("prune --yes")
        .ok();
    node.apply();
    assert_eq!(orphans(&node), [""; 0]);
    assert!(is_undeleted(&node, "ns/shop"));
}

#[test]
fn an_upgrade_prunes_what_it_drops_unless_that_was_edited() {
    let node = Node::new();
    ship(&node, 1, &[app("red"), empty("untouched"), empty("rest")]).apply();
    edit_colour(&node, "mine");
    ship(&node, 2, &[empty("rest")]).apply();
    assert!(!node.exists("cm/untouched"));
    assert_eq!(colour(&node), "mine");
    assert_eq!(orphans(&node), ["app"]);
}

#[test]
fn an_addon_that_the_catalogue_loses_is_orphaned_and_a_disabled_one_pruned() {
    let node = Node::with_bundle("v1");
    ship(&node, 1, &[app("red")]).apply();
    fs::remove_dir_all(node.bundle_dir().join("app")).unwrap();
    node.set("disable", ["demo"]).apply();
    assert_eq!(orphans(&node), ["app"]);
    assert!(node.exists("cm/app") && !node.exists("deploy/demo"));
}

#[test]
fn a_copy_of_our_object_is_not_pruned() {
    let node = node_with(&[app("red")]);
    let mut copy = node.get("cm/app");
    let marks = copy["metadata"].take();
    copy["metadata"] =
        json!({"name": "copy", "labels": marks["labels"], "annotations": marks["annotations"]});
    node.create(&copy);
    node.lose_store().apply();
    node.remove("app.yaml").apply();
    assert!(node.exists("cm/copy") && !node.exists("cm/app"));
}

/// A node whose file, and drop-in for a bundled addon, have gone with their directory.
fn node_with_a_missing_directory() -> Node {
    let node = Node::with_bundle("v1");
    node.write(
        "demo.yaml.d/greeting.yaml",
        "kind: ConfigMap\nmetadata: {name: demo}\ndata: {greeting: moin}\n",
    );
    node.set("pruneAfter", "100ms")
        .declare("app.yaml", &[app("red")])
        .apply();
    fs::rename(node.dir(), node.path("unmounted")).unwrap();

    node
}

#[test]
fn an_empty_mount_point_at_boot_resets_and_prunes_nothing() {
    for store_is_lost in [false, true] {
        let node = node_with_a_missing_directory();
        fs::create_dir(node.dir()).unwrap();
        if store_is_lost {
            node.lose_store();
        }
        let audit = node.audit();
        let _daemon = node.start();
        eventually("status warns", || {
            node.status()["warnings"].to_string().contains("mount")
        });
        throughout(Duration::from_secs(1), "nothing is written", || {
            audit.object_writes().is_empty()
        });

        fs::rename(node.path("unmounted"), node.dir()).unwrap();
        node.declare("app.yaml", &[app("blue")]);
        eventually("work goes on once it is mounted", || {
            colour(&node) == "blue"
        });
        assert_eq!(node.field("cm/demo", "/data/greeting"), "moin");
    }
}

#[test]
fn a_missing_directory_holds_everything_until_apply_yes() {
    let node = node_with_a_missing_directory();
    let audit = node.audit();
    node.run("apply").says("apply --yes");
    assert_eq!(audit.object_writes(), []);

    node.run("apply --yes").ok();
    assert!(!node.exists("cm/app"));
    assert_eq!(node.field("cm/demo", "/data/greeting"), "hello");
}

#[test]
fn helms_keep_policy_forbids_pruning_unless_our_annotation_allows_it() {
    let keep = |name| annotated(empty(name), "helm.sh/resource-policy", "keep");
    let overruled = annotated(keep("overruled"), "manifestd.io/prune", "true");
    let node = node_with(&[app("red"), keep("kept"), overruled]);
    node.declare("app.yaml", &[app("red")]).apply();
    assert_eq!(orphans(&node), ["kept"]);
    assert!(node.exists("cm/kept"));
    assert!(!node.exists("cm/overruled"));
}

#[test]
fn what_was_saved_can_be_read_while_its_object_terminates_also_with_a_lost_store() {
    let node = Node::new();
    node.declare("stays.yaml", &[config_map("stays", json!({}))]);
    node.declare("goes.yaml", &[config_map("goes", json!({"key": "value"}))])
        .apply();
    node.patch(
        "cm/goes",
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    );
    node.remove("goes.yaml").lose_store().run("apply");
    let history = node.json("history goes.yaml");
    assert_eq!(
        history["revisions"][0]["saved"][0]["body"]["data"]["key"],
        "value"
    );
}
