//! The harness's own promises, on which other tests' verdicts rest.

use serde_json::{Value, json};

use super::fixtures::{config_map, crd, custom, deployment, job, namespace, with};
use super::{Behaviour, Cluster, Node, eventually};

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

#[track_caller]
fn wait_for_field(cluster: &Cluster, object: &str, pointer: &str, value: impl Into<Value>) {
    let value = value.into();
    eventually(&format!("{pointer} of {object} is {value}"), || {
        cluster.field(object, pointer) == value
    });
}

#[track_caller]
fn wait_for_pod(cluster: &Cluster, image: &str, pointer: &str, value: &str) {
    eventually(&format!("{pointer} of a pod of {image} is {value}"), || {
        let pods = cluster.pods(image);
        pods.iter()
            .any(|pod| pod["status"].pointer(pointer) == Some(&value.into()))
    });
}

#[test]
fn an_image_says_what_its_pods_do() {
    let cluster = Cluster::with_controllers();
    let waiting = "/containerStatuses/0/state/waiting/reason";
    let last_end = "/containerStatuses/0/lastState/terminated/reason";
    let cases = [
        ("never-ready", "/phase", "Running"),
        ("crashing", last_end, "OOMKilled"),
        ("failing", waiting, "CrashLoopBackOff"),
        ("unpullable", waiting, "ImagePullBackOff"),
        ("unschedulable", "/conditions/0/reason", "Unschedulable"),
    ];
    for (image, pointer, value) in cases {
        cluster.create(&deployment(image, image));
        wait_for_pod(&cluster, image, pointer, value);
    }
    cluster.create(&deployment("web", "web:1"));
    cluster.create(&job("good", "migrate:1"));
    cluster.create(&job("bad", "migrate:failing"));
    cluster.create(&job("endless", "migrate:running"));

    wait_for_field(&cluster, "deploy/web", "/status/availableReplicas", 1);
    wait_for_field(&cluster, "job/good", "/status/succeeded", 1);
    wait_for_field(&cluster, "job/bad", "/status/failed", 1);
    wait_for_field(&cluster, "job/endless", "/status/ready", 1);
    for (name, _, _) in cases {
        let ready = cluster.field(&format!("deploy/{name}"), "/status/readyReplicas");
        assert!(ready.is_null(), "{name}");
    }
}

#[test]
fn a_held_rollout_goes_on_when_it_is_released() {
    let node = Node::with_controllers();
    node.declare("web.yaml", &[deployment("web", "web:1")]);
    node.apply();
    wait_for_field(&node, "deploy/web", "/status/availableReplicas", 1);

    node.hold_pods("web:2");
    node.declare("web.yaml", &[deployment("web", "web:2")]);
    node.apply();
    let waiting = "/containerStatuses/0/state/waiting/reason";
    wait_for_pod(&node, "web:2", waiting, "ContainerCreating");
    assert_eq!(node.pods("web:1").len(), 1);

    node.release_pods("web:2");
    eventually("the old pod is gone", || node.pods("web:1").is_empty());
    node.set_behaviour("web:2", Behaviour::Crashing);
    wait_for_pod(&node, "web:2", waiting, "CrashLoopBackOff");
}

#[test]
fn garbage_is_collected_and_namespaces_end() {
    let cluster = Cluster::with_controllers();
    cluster.create(&namespace("shop"));
    cluster.delete("ns/shop");
    cluster.create(&crd("Widget"));
    let owner = cluster.apply_as("someone", &custom("Widget", "owner", json!({})));
    let reference = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "owner", "uid": owner["metadata"]["uid"]});
    let owned = json!({"metadata": {"ownerReferences": [reference]}});
    cluster.create(&with(config_map("owned", json!({})), owned));

    cluster.delete("widget/owner");
    eventually("the dependent is collected", || !cluster.exists("cm/owned"));
    eventually("the Namespace is gone", || !cluster.exists("ns/shop"));
}
