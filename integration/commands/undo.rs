//! `reset`, `history`, `rollback` and `rollback: auto`.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Machine, Mode, image, items, memory, raise_memory};
use crate::support::fixtures::{config_map, deployment, with};
use crate::support::{Cluster, Node, Options, eventually, throughout};

both_ways!(
    reset_shows_then_drops_and_history_remembers,
    a_rollback_keeps_edits_and_holds_until_the_input_changes
);

fn release(node: &Node, number: u32) -> &Node {
    node.declare("web.yaml", &[deployment("web", &format!("web:{number}"))])
}

fn revisions(node: &Node, addon: &str) -> Vec<Value> {
    items(&node.json(&format!("history {addon}"))["revisions"]).to_vec()
}

fn reset_shows_then_drops_and_history_remembers(mode: Mode) {
    let node = Machine::boot(Node::with_bundle("v1"), mode);
    raise_memory(&node, "demo");
    node.patch(
        "cm/demo",
        json!({"data": {"greeting": null, "extra": "mine"}}),
    );

    let audit = node.audit();
    node.run("reset demo")
        .ok()
        .says("300Mi → 100Mi")
        .says("add --yes");
    assert_eq!(items(&node.json("reset demo")["changes"]).len(), 2);
    node.run("reset demo configmap/dmeo --yes")
        .exits(2)
        .says("dmeo");
    assert!(audit.object_writes().is_empty());

    node.run("reset demo configmap/demo --yes").ok();
    assert_eq!(
        node.field("cm/demo", "/data"),
        json!({"greeting": "hello", "release": "1"})
    );
    assert_eq!(memory(&node, "demo"), "300Mi");
    assert_eq!(
        node.run("reset demo --yes -o json").ok().json()["changed"],
        1
    );
    assert_eq!(memory(&node, "demo"), "100Mi");
    node.run("diff").ok().says("No edits.");

    node.run("history demo")
        .ok()
        .says("300Mi")
        .says("mine")
        .says("kubectl-set");
    let saved = revisions(&node, "demo")
        .into_iter()
        .flat_map(|revision| items(&revision["saved"]).to_vec());
    let values: Vec<_> = saved
        .flat_map(|saved| items(&saved["values"]).to_vec())
        .collect();
    assert!(
        values
            .iter()
            .any(|value| value["live"] == "300Mi" && value["declared"] == "100Mi"),
        "{values:#?}"
    );

    // The fields are manifestd's again.
    node.switch_bundle("v2").apply();
    assert_eq!(memory(&node, "demo"), "110Mi");
}

fn a_rollback_keeps_edits_and_holds_until_the_input_changes(mode: Mode) {
    let node = Node::new();
    release(&node, 1);
    let mut node = Machine::boot(node, mode);
    node.run("rollback web.yaml --yes")
        .exits(2)
        .says("revision");
    release(&node, 2).apply();
    node.declare(
        "web.yaml",
        &[deployment("web", "web:3"), config_map("added", json!({}))],
    )
    .apply();
    raise_memory(&node, "web");
    let numbers: Vec<_> = revisions(&node, "web.yaml")
        .iter()
        .map(|entry| entry["revision"].clone())
        .collect();
    assert_eq!(numbers, [1, 2, 3]);
    node.run("history web.yaml 1").ok().says("image: web:1");
    node.run("rollback web.yaml 9 --yes").exits(2).says("9");

    node.run("rollback web.yaml")
        .ok()
        .says("web:3 → web:2")
        .says("add --yes");
    node.apply();
    assert_eq!(image(&node, "web"), "web:3");
    node.run("rollback web.yaml 1 --yes -o json").ok().json();
    node.reboot();
    assert_eq!(image(&node, "web"), "web:1");
    assert_eq!(memory(&node, "web"), "300Mi");
    assert!(!node.exists("cm/added"));
    assert_eq!(node.addon("web.yaml")["state"], "held");
    node.run("plan").ok();

    // Neither a comment nor another addon is a change of input.
    let text = std::fs::read_to_string(node.dir().join("web.yaml")).unwrap();
    node.write("web.yaml", format!("# broken\n{text}"))
        .declare("other.yaml", &[config_map("other", json!({}))])
        .apply();
    assert_eq!(image(&node, "web"), "web:1");
    release(&node, 4).apply();
    assert_eq!(image(&node, "web"), "web:4");
    assert_eq!(memory(&node, "web"), "300Mi");
    assert_eq!(node.addon("web.yaml")["state"], "applied");
}

#[test]
fn a_second_rollback_undoes_the_first_and_is_called_a_rollback() {
    let node = Node::new();
    release(&node, 1).apply();
    release(&node, 2).apply();
    node.run("rollback web.yaml --yes").ok();
    node.run("rollback web.yaml --yes")
        .ok()
        .says("rollback to revision 2");
    assert_eq!(image(&node, "web"), "web:2");
    assert_eq!(node.addon("web.yaml")["state"], "applied");
    assert_eq!(
        revisions(&node, "web.yaml").last().unwrap()["causes"],
        json!(["rollback"])
    );
    node.assert_settled();
}

fn refused_release(node: &Node) -> &Node {
    node.declare(
        "web.yaml",
        &[with(
            deployment("web", "web:bad"),
            json!({"spec": {"replica": 2}}),
        )],
    )
    .run("apply")
    .exits(1);
    node
}

#[test]
fn a_rollback_passes_over_what_was_refused_and_what_is_the_same() {
    let node = Node::new();
    release(&node, 1).apply();
    release(&node, 2).apply();
    refused_release(&node);
    release(&node, 2).apply();

    node.run("history web.yaml").says("not applied whole");
    node.run("rollback web.yaml --yes").ok();
    assert_eq!(image(&node, "web"), "web:1");
}

#[test]
fn prune_does_not_take_a_refused_revision_for_applied() {
    let node = Node::new();
    release(&node, 1).apply();
    let conditions = || node.record("web.yaml").unwrap()["status"]["conditions"].clone();
    refused_release(&node);
    let failed = conditions();

    node.run("prune --yes").ok();
    assert_eq!(conditions(), failed);
    node.run("history web.yaml").says("not applied whole");
}

#[test]
fn an_object_that_stays_deleted_does_not_make_a_rollback_go_further() {
    let node = Node::new();
    let release = |image| {
        node.declare(
            "web.yaml",
            &[deployment("web", image), config_map("gone", json!({}))],
        )
        .apply()
    };
    node.set("recreateAfter", "never");
    release("web:1");
    node.delete("cm/gone");
    release("web:2");
    release("web:3");
    assert!(!node.exists("cm/gone"));

    node.run("rollback web.yaml --yes").ok();
    assert_eq!(image(&node, "web"), "web:2");
}

#[test]
fn a_bundle_can_be_rolled_back() {
    let node = Node::with_bundle("v1").applied();
    node.switch_bundle("v2").apply();
    node.run("rollback demo --yes").ok();
    node.apply();
    assert_eq!(image(&node, "demo"), "demo:1");
    node.switch_bundle("v3").apply();
    assert_eq!(image(&node, "demo"), "demo:3");
}

#[test]
fn history_keeps_what_was_pruned() {
    let node = Node::new();
    node.declare("app.yaml", &[config_map("app", json!({"a": "1"}))])
        .apply();
    node.patch("cm/app", json!({"data": {"note": "by hand"}}));
    node.remove("app.yaml").apply();
    let last = revisions(&node, "app.yaml")
        .into_iter()
        .rfind(|revision| revision["saved"] != json!([]))
        .unwrap();
    node.run(&format!("history app.yaml {}", last["revision"]))
        .ok()
        .says("note: by hand");
}

const TIMEOUT: Duration = Duration::from_secs(2);

fn rolling_back(node: Node) -> Machine {
    node.set("rollback", "auto")
        .set("rolloutTimeout", format!("{}s", TIMEOUT.as_secs()));
    release(&node, 1);
    Machine::boot(node, Mode::Running)
}

fn become_healthy(node: &Node) {
    node.set_ready("deploy/web");
    node.run("wait --timeout 2m").ok();
    node.apply();
}

#[test]
fn a_revision_that_never_becomes_healthy_is_rolled_back_once() {
    let mut node = rolling_back(Node::new());
    become_healthy(&node);
    release(&node, 2).apply();
    eventually("an Event tells of the rollback", || {
        !node.events("RolledBack").is_empty()
    });
    eventually("the old image is back", || image(&node, "web") == "web:1");
    node.run("wait web.yaml --timeout 0s").exits(1).says("held");

    // The old revision does not become healthy either, and that starts nothing.
    node.reboot();
    let generation = node.field("deploy/web", "/metadata/generation");
    throughout(TIMEOUT * 2, "it stays", || {
        node.field("deploy/web", "/metadata/generation") == generation
    });
    assert_eq!(image(&node, "web"), "web:1");
    assert_eq!(node.events("RolledBack").len(), 1);
}

#[test]
fn an_addon_that_was_never_healthy_is_not_rolled_back() {
    let node = rolling_back(Node::new());
    release(&node, 2).apply();
    throughout(TIMEOUT * 2, "the revision stays", || {
        image(&node, "web") == "web:2"
    });
    assert!(node.events("RolledBack").is_empty());
}

#[test]
fn a_revision_that_was_healthy_is_not_rolled_back_after_a_slow_boot() {
    let mut node = rolling_back(Node::new());
    become_healthy(&node);
    node.set("rolloutTimeout", "1h");
    node.reboot();
    release(&node, 2).apply();
    become_healthy(&node);

    node.set_status(
        "deploy/web",
        json!({"readyReplicas": 0, "availableReplicas": 0}),
    );
    node.set("rolloutTimeout", "1s");
    node.reboot();
    throughout(TIMEOUT * 2, "the revision stays", || {
        image(&node, "web") == "web:2"
    });
}

#[test]
fn time_without_a_cluster_does_not_count_towards_a_rollback() {
    let timeout = Duration::from_secs(12);
    let node = Node::on(&Cluster::fresh(Options::default()), "node-a");
    node.set("rollback", "auto")
        .set("rolloutTimeout", format!("{}s", timeout.as_secs()));
    release(&node, 1);
    let node = Machine::boot(node, Mode::Running);
    become_healthy(&node);
    release(&node, 2).apply();
    node.stop_server();
    std::thread::sleep(timeout);
    node.start_server();

    eventually("the daemon is back", || node.run("apply").code == 0);
    become_healthy(&node);
    assert_eq!(image(&node, "web"), "web:2");
    assert_eq!(node.events("RolledBack").len(), 0);
}
