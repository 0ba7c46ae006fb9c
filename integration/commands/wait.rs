//! `wait` ends when what is on disk is applied and healthy, and otherwise says what is not.

use serde_json::json;

use super::{Machine, Mode, image};
use crate::support::fixtures::{config_map, deployment};
use crate::support::{Node, Process, eventually};

both_ways!(it_waits_for_what_is_on_disk_now);
fn it_waits_for_what_is_on_disk_now(mode: Mode) {
    let node = Node::new();
    node.declare("web.yaml", &[deployment("web", "web:1")]);
    let node = Machine::boot(node, mode);
    assert_eq!(
        node.run("wait --timeout 300ms -o json").exits(1).json()["waiting"],
        json!(["web.yaml"])
    );
    node.set_ready("deploy/web");
    node.run("wait --timeout 2m")
        .ok()
        .says("1 addon applied and healthy.");

    // The old revision is healthy, and must not count.
    let timed_out = node
        .declare("web.yaml", &[deployment("web", "web:2")])
        .run("wait --timeout 0s")
        .exits(1);
    let mut waiting = Process::start(&mut node.command("wait web.yaml --timeout 2m -o json"));
    if mode == Mode::Stopped {
        timed_out.says("No daemon is running");
        node.apply();
    }
    eventually("it is applied", || image(&node, "web") == "web:2");
    assert!(waiting.is_running());
    node.set_ready("deploy/web");
    assert!(waiting.wait().success());
    assert!(waiting.log().contains(r#""ready": true"#));
}

both_ways!(a_timeout_says_why_pods_are_not_ready);
fn a_timeout_says_why_pods_are_not_ready(mode: Mode) {
    let waiting = |reason: &str| {
        let state = json!({"waiting": {"reason": reason, "message": "from the kubelet"}});
        json!({"containerStatuses": [{"name": "app", "image": "a", "imageID": "", "ready": false, "restartCount": 4, "state": state}]})
    };
    let no_room = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient memory"});
    let troubles = [
        ("pull", waiting("ImagePullBackOff")),
        ("crash", waiting("CrashLoopBackOff")),
        ("big", json!({"conditions": [no_room]})),
    ];
    let node = Node::new();
    node.declare("fine.yaml", &[config_map("fine", json!({}))]);
    for (name, status) in troubles {
        node.declare(&format!("{name}.yaml"), &[deployment(name, "app:1")]);
        node.create(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("{name}-1"), "labels": {"app": name}},
            "spec": {"containers": [{"name": "app", "image": "app:1"}]},
        }));
        node.set_status(&format!("pod/{name}-1"), status);
    }
    let node = Machine::boot(node, mode);

    let output = node
        .run("wait --timeout 1s")
        .exits(1)
        .says("waiting for 3 addons");
    assert!(!output.stdout.contains("fine.yaml"));
    output
        .says("ImagePullBackOff")
        .says("CrashLoopBackOff")
        .says("Insufficient memory");
    node.run("wait fine.yaml --timeout 2m").ok();
}

#[test]
fn an_addon_that_is_left_alone_counts_only_when_named() {
    let node = Node::new();
    node.declare("web.yaml", &[deployment("web", "web:1")])
        .write("web.yaml.skip", "")
        .apply();
    node.run("wait --timeout 0s")
        .ok()
        .says("web.yaml is skipped");
    node.run("wait web.yaml --timeout 0s")
        .exits(1)
        .says("web.yaml.skip");
    node.run("wait wbe.yaml")
        .exits(2)
        .says(r#"did you mean "web.yaml"?"#);
}

#[test]
fn a_cluster_that_is_not_there_yet_is_waited_for() {
    Node::offline()
        .run("wait --timeout 300ms")
        .exits(1)
        .says("cannot reach the cluster")
        .says("Timed out");
}
