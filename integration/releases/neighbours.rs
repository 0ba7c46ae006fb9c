//! What lies beside a release: loose files, markers, and other files of the same release.

use super::site::*;
use crate::support::*;

/// Drops a version in under a name of its own.
fn ship_as_new_file(node: &Node, version: u32) {
    node.write(
        &format!("site-{version}.release"),
        pack("site", version, &shop(version)),
    );
}

#[test]
fn a_kustomization_that_would_swallow_a_loose_file_is_refused() {
    let node = Node::new();
    node.declare("loose.yaml", &[stamped("loose", 0)]).apply();
    let mut files = shop(1);
    files.push((
        "kustomization.yaml",
        "resources: [config.yaml, web.yaml, odd.yaml]".into(),
    ));
    ship(&node, 1, &files);
    node.run("apply")
        .exits(1)
        .says("loose.yaml would be inside a kustomization");
    assert!(node.exists("cm/loose") && !node.exists("cm/web"));
    node.remove("loose.yaml").apply();
    assert!(runs_shop(&node, 1));
}

#[test]
fn nothing_is_pruned_while_the_next_file_is_copied_under_a_temporary_name() {
    let node = Node::new();
    node.declare("loose.yaml", &[stamped("loose", 0)]);
    ship_as_new_file(&node, 1);
    node.apply();
    node.remove("site-1.release");
    for partial in [".site-2.release.ZiZYbe", "site-2.release.part"] {
        node.write(partial, "half").run("apply");
        assert!(runs_shop(&node, 1), "{partial}");
        node.remove(partial);
    }
    node.apply();
    assert!(!node.exists("cm/web"));
}

#[test]
fn a_cut_file_stops_counting_once_a_later_version_has_arrived() {
    let node = Node::new();
    ship_as_new_file(&node, 1);
    node.apply();
    node.write("site-2.release", &pack("site", 2, &shop(2))[..100]);
    node.run("apply").exits(1);
    ship_as_new_file(&node, 3);
    node.apply();
    assert_eq!(standing(&node), "3 applied");
    node.write("site-2.release", "another cut file");
    assert_eq!(standing(&node), "3 failed");
}

#[test]
fn a_marker_holds_a_release_whose_file_gets_another_name() {
    let node = Node::new();
    ship_as_new_file(&node, 1);
    node.apply();
    ship_as_new_file(&node, 2);
    for marker in ["site.release.skip", "site-1.release.skip"] {
        node.write(marker, "").run("apply").ok().says(marker);
        assert!(runs_shop(&node, 1));
        node.remove(marker);
    }
}
