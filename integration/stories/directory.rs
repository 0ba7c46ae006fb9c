//! A file's life, from being dropped in to being deleted.

use serde_json::json;

use crate::support::fixtures::config_map;
use crate::support::{Node, eventually};

#[test]
fn a_file_in_a_new_subdirectory_is_applied_changed_and_pruned() {
    let node = Node::new();
    node.set("pruneAfter", "200ms");
    let daemon = node.start();

    node.declare(
        "shop/eu/prices.yaml",
        &[config_map("prices", json!({"tea": "3", "cake": "4"}))],
    );
    eventually("it is applied", || {
        node.field("cm/prices", "/data") == json!({"tea": "3", "cake": "4"})
    });
    let metadata = &node.get("cm/prices")["metadata"];
    assert_eq!(metadata["labels"]["manifestd.io/managed"], "true");
    assert_eq!(
        metadata["annotations"]["manifestd.io/owner"],
        "shop/eu/prices.yaml"
    );

    node.declare(
        "shop/eu/prices.yaml",
        &[config_map("prices", json!({"tea": "3"}))],
    );
    eventually("the key is removed", || {
        node.field("cm/prices", "/data") == json!({"tea": "3"})
    });

    node.remove("shop/eu/prices.yaml");
    eventually("it is pruned", || !node.exists("cm/prices"));
    eventually("each change has its line", || {
        daemon.log().matches("ConfigMap default/prices").count() >= 3
    });
    let log = daemon.stop();
    assert_eq!(log.matches("ConfigMap default/prices").count(), 3, "{log}");
}

#[test]
fn a_file_that_turns_malformed_fails_alone() {
    let node = Node::new();
    node.declare("web.yaml", &[config_map("web", json!({"port": "80"}))])
        .apply();

    node.write(
        "web.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata:\n\tport: '81'\n",
    );
    node.declare("db.yaml", &[config_map("db", json!({}))]);
    node.run("apply").exits(1).says("web.yaml:6").says("tab");

    assert_eq!(node.field("cm/web", "/data/port"), "80");
    assert!(node.exists("cm/db"));
    assert_eq!(node.addon("web.yaml")["state"], "failed");
    assert_eq!(node.addon("db.yaml")["state"], "applied");
}
