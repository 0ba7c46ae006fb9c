//! The harness's own promises, on which other tests' verdicts rest.

use serde_json::json;

use super::Cluster;
use super::fixtures::{config_map, crd, custom, deployment};

#[test]
fn a_leased_cluster_holds_nothing_of_its_last_user() {
    for _ in 0..3 {
        let cluster = Cluster::lease();
        assert!(cluster.list("deploy").is_empty());
        assert!(!cluster.exists("crd/widgets.example.com"));
        assert!(
            cluster
                .field("ns/default", "/metadata/labels/used")
                .is_null()
        );

        cluster.create(&deployment("web", "web:1"));
        cluster.set_all_ready();
        cluster.create(&crd("Widget"));
        cluster.apply_as("someone", &custom("Widget", "one", json!({})));
        cluster.patch(
            "ns/default",
            json!({"metadata": {"labels": {"used": "yes"}}}),
        );
        let spec = json!({"type": "NodePort", "clusterIP": "10.43.0.10", "ports": [{"port": 53, "nodePort": 30053}]});
        cluster.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": spec}));
    }
}

#[test]
fn a_restored_snapshot_undoes_later_writes() {
    let cluster = Cluster::lease();
    cluster.create(&config_map("settings", json!({"colour": "red"})));
    let snapshot = cluster.snapshot();
    cluster.kubectl_edit("cm/settings", "s/red$/blue/");
    assert_eq!(cluster.field("cm/settings", "/data/colour"), "blue");
    cluster.restore(&snapshot);
    assert_eq!(cluster.field("cm/settings", "/data/colour"), "red");
}
