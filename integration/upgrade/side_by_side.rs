//! A cluster whose nodes are upgraded one after the other.

use std::time::Duration;

use serde_json::json;

use super::previous::{run_previous, running_pods, start_previous};
use crate::releases::site::{ship, standing};
use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Cluster, Node, eventually};
use crate::takeover::{declare_chart, write_chart};

/// Version 0.1 drops a null and this one does not, so to them `nulls.yaml` is two different files.
fn declare(node: &Node, value: &str) {
    let web = [
        config_map("web", json!({"key": value, "edited": "no"})),
        deployment("web", "web:1"),
        job("migrate", "migrate:1"),
    ];
    let nulls = [config_map("nulls", json!({"key": value, "empty": null}))];
    node.declare("web.yaml", &web).declare("nulls.yaml", &nulls);
}

/// Both daemons resync every second, so a loop between them would leave no pause this long.
#[track_caller]
fn wait_until_nothing_is_written(cluster: &Cluster) {
    eventually("neither node writes", || {
        let audit = cluster.audit();
        std::thread::sleep(Duration::from_secs(5));
        audit.writes().is_empty()
    });
}

#[test]
#[ignore = "needs version 0.1.0"]
fn a_node_of_each_version_share_a_cluster_without_a_write_loop() {
    let cluster = Cluster::with_controllers();
    let old = Node::on(&cluster, "node-old").embedded();
    let new = Node::on(&cluster, "node-new").embedded();
    for node in [&old, &new] {
        declare(node, "1");
        node.set("resync", "1s")
            .declare("skipped.yaml", &[config_map("skipped", json!({}))]);
        run_previous(node, "apply").ok();
        node.write("skipped.yaml.skip", "");
    }
    cluster.patch("cm/web", json!({"data": {"edited": "yes"}}));
    let old_daemon = start_previous(&old);
    run_previous(&old, "wait web.yaml coredns").ok();
    wait_until_nothing_is_written(&cluster);
    let pods = running_pods(&cluster);
    let migration = cluster.uid("job/migrate");

    let new_daemon = new.start();
    new.apply();
    wait_until_nothing_is_written(&cluster);

    for (first, second, value) in [(&new, &old, "2"), (&old, &new, "3")] {
        declare(first, value);
        eventually("the change is applied", || {
            cluster.field("cm/web", "/data/key") == value
        });
        wait_until_nothing_is_written(&cluster);
        assert_eq!(cluster.field("cm/web", "/data/key"), value);
        declare(second, value);
        wait_until_nothing_is_written(&cluster);
        assert_eq!(new.addon("web.yaml")["state"], "applied");
        assert_eq!(cluster.field("cm/nulls", "/data/key"), value);
    }

    assert_eq!(cluster.field("cm/web", "/data/edited"), "yes");
    assert_eq!(cluster.uid("job/migrate"), migration);
    assert_eq!(running_pods(&cluster), pods);

    // The new node gets the same file in a release, and a chart that the old node does not have.
    let web = std::fs::read_to_string(new.dir().join("web.yaml")).unwrap();
    ship(&new, 1, &vec![("web.yaml", web)]);
    write_chart(&new);
    declare_chart(&new, json!({"hasHooks": true}));
    new.apply();
    new.remove("web.yaml").run("wait web.yaml shop.yaml").ok();
    let audit = cluster.audit();
    wait_until_nothing_is_written(&cluster);
    assert_eq!(audit.object_writes(), []);
    assert_eq!(standing(&new), "1 applied");
    old_daemon.stop();
    new_daemon.stop();
}
