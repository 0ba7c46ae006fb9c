//! The mount of the directory fails, and leaves a mount point that is not quite empty.

use std::fs;

use super::{app, data};
use crate::support::Node;

const GREETING: &str = "kind: ConfigMap\nmetadata: {name: demo}\ndata: {greeting: moin}\n";

#[test]
fn a_skeleton_of_directories_does_not_pass_for_the_files() {
    let node = Node::with_bundle("v1");
    node.write("demo.yaml.d/greeting.yaml", GREETING)
        .write("README.md", "The manifests of this site.")
        .declare("apps/shop/app.yaml", &[app("{tax: '19'}")])
        .apply();
    fs::rename(node.dir(), node.path("unmounted")).unwrap();
    for directory in ["apps/shop", "demo.yaml.d"] {
        fs::create_dir_all(node.dir().join(directory)).unwrap();
    }
    node.write("README.md", "A mount point.")
        .write("apps/.gitkeep", "");

    let audit = node.audit();
    node.run("apply").says("may be a failed mount");
    node.lose_store().run("apply").says("may be a failed mount");
    let daemon = node.lose_store().start();
    daemon.wait_for_log("may be a failed mount");
    daemon.stop();
    assert_eq!(audit.object_writes(), []);

    fs::remove_dir_all(node.dir()).unwrap();
    fs::rename(node.path("unmounted"), node.dir()).unwrap();
    node.declare("apps/shop/app.yaml", &[app("{tax: '7'}")])
        .apply();
    assert_eq!(data(&node)["tax"], "7");
    assert_eq!(node.field("cm/demo", "/data/greeting"), "moin");
}

#[test]
fn the_last_file_of_a_subdirectory_can_be_removed() {
    let node = Node::new();
    node.declare("apps/app.yaml", &[app("{tax: '19'}")]).apply();
    node.remove("apps/app.yaml").apply();
    assert!(!node.exists("cm/app"));

    let _daemon = node.start();
    assert_eq!(node.apply()["warnings"], serde_json::json!([]));
}
