//! With `upgrades: manual`, a newer bundle waits for `manifestd upgrade`.

use super::{Machine, Mode, image, items, memory, raise_memory};
use crate::support::Node;

both_ways!(a_newer_bundle_waits_while_drop_ins_and_healing_go_on);
fn a_newer_bundle_waits_while_drop_ins_and_healing_go_on(mode: Mode) {
    let node = Node::with_bundle("v1");
    node.set("upgrades", "manual");
    let mut node = Machine::boot(node, mode);
    raise_memory(&node, "demo");
    node.switch_bundle("v2");
    node.reboot();
    node.reboot();
    assert_eq!(image(&node, "demo"), "demo:1");
    assert_eq!(node.addon("demo")["state"], "held");
    assert_eq!(node.addon("demo")["version"], "1.0.0");
    node.run("status")
        .ok()
        .says("2.0.0")
        .says("manifestd upgrade");
    node.run("plan").ok().says("manifestd upgrade");

    node.write(
        "demo.yaml.d/10.yaml",
        "{kind: Deployment, metadata: {name: demo}, spec: {replicas: 3}}",
    );
    node.delete("cm/demo");
    node.apply();
    assert_eq!(node.field("deploy/demo", "/spec/replicas"), 3);
    assert_eq!(image(&node, "demo"), "demo:1");
    assert_eq!(node.field("cm/demo", "/data/release"), "1");

    let audit = node.audit();
    node.run("upgrade")
        .ok()
        .says("demo:1 → demo:2")
        .says("add --yes");
    let preview = node.json("upgrade");
    assert!(audit.object_writes().is_empty());
    node.reboot();
    assert_eq!(image(&node, "demo"), "demo:1");

    let done = node.run("upgrade --yes -o json").ok().json();
    assert_eq!(done["changes"], preview["changes"]);
    assert_eq!(items(&done["changes"]).len(), 2);
    node.reboot();
    assert_eq!(image(&node, "demo"), "demo:2");
    assert_eq!(memory(&node, "demo"), "300Mi");
    assert_eq!(node.addon("demo")["state"], "applied");
    node.run("upgrade --yes").ok().says("No changes.");
}

#[test]
fn one_addon_can_be_upgraded_alone() {
    let node = Node::with_bundle("v1");
    let other = |release| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: other}}, data: {{r: r{release}}}}}"
        )
    };
    node.set("upgrades", "manual")
        .bundle("other", "1.0.0", other(1))
        .apply();
    node.switch_bundle("v2")
        .bundle("other", "2.0.0", other(2))
        .run("upgrade other --yes")
        .ok();
    node.apply();
    assert_eq!(image(&node, "demo"), "demo:1");
    assert_eq!(node.field("cm/other", "/data/r"), "r2");
}

#[test]
fn a_lost_store_does_not_let_the_upgrade_through() {
    let node = Node::with_bundle("v1");
    node.set("upgrades", "manual").apply();
    node.switch_bundle("v2").lose_store().apply();
    assert_eq!(image(&node, "demo"), "demo:1");
    assert_eq!(node.addon("demo")["state"], "held");
    node.run("upgrade --yes").ok();
    assert_eq!(image(&node, "demo"), "demo:2");
}
