//! What happens to hooks that have not finished when their file changes.

use serde_json::{Value, json};

use super::{applied_by, hook, job_hook, listed, runs, shop};
use crate::controllers::site::account;
use crate::support::fixtures::{annotated, config_map, deployment, with};
use crate::support::{Behaviour, Node, eventually};

#[test]
fn a_running_hook_goes_on_when_it_gets_more_time_and_when_its_file_is_renamed() {
    let node = Node::with_controllers();
    let file = |timeout: &str| {
        let migration = job_hook("migrate", "pre-install");
        [
            deployment("web", "web:1"),
            annotated(migration, "manifestd.io/hook-timeout", timeout),
        ]
    };
    node.hold_pods("migrate:1");
    node.declare("old.yaml", &file("1s"));
    node.run("apply")
        .exits(1)
        .says("has not finished within 1s");
    let migration = node.uid("job/migrate");

    node.declare("old.yaml", &file("20m")).run("apply");
    assert_eq!(node.uid("job/migrate"), migration);
    node.remove("old.yaml")
        .declare("new.yaml", &file("20m"))
        .run("apply");
    assert_eq!(node.uid("job/migrate"), migration);

    node.release_pods("migrate:1");
    eventually("the hook has finished", || {
        node.field("job/migrate", "/status/succeeded") == 1
    });
    assert_eq!(applied_by(&node, "apply"), ["web"]);
    assert_eq!(runs(&node), 1);
}

#[test]
fn a_failed_post_hook_is_not_forgotten() {
    let node = Node::with_controllers();
    node.declare("old.yaml", &shop(1)).apply();
    node.set_behaviour("notify:1", Behaviour::Failing);
    node.declare("old.yaml", &shop(2)).run("apply").exits(1);
    node.remove("old.yaml").declare("new.yaml", &shop(2));
    node.run("apply").exits(1).says("reset new.yaml job/notify");

    node.set_behaviour("migrate:1", Behaviour::Failing);
    node.declare("new.yaml", &shop(3)).run("apply").exits(1);
    node.declare("new.yaml", &shop(2));
    assert_eq!(
        listed(&node, "plan"),
        ["pre-upgrade migrate", "post-upgrade notify"]
    );
}

#[test]
fn an_install_stays_one_until_a_workload_is_there() {
    let node = Node::with_controllers();
    let file = |workload: Value| {
        [
            workload,
            job_hook("seed", "pre-install"),
            job_hook("migrate", "pre-upgrade"),
        ]
    };
    let refused = with(
        deployment("web", "web:1"),
        json!({"metadata": {"namespace": "nowhere"}}),
    );
    node.declare("shop.yaml", &file(refused))
        .run("apply")
        .exits(1);
    node.declare("shop.yaml", &file(deployment("web", "web:1")));
    assert_eq!(listed(&node, "plan"), ["pre-install seed"]);
}

#[test]
fn an_account_that_was_made_beforehand_is_no_sign_of_an_installation() {
    let node = Node::new();
    node.create(&account("worker"));
    let policy = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": "worker"}, "spec": {"podSelector": {}},
    });
    node.declare(
        "shop.yaml",
        &[account("worker"), policy, job_hook("seed", "pre-install")],
    );
    assert_eq!(listed(&node, "plan"), ["pre-install seed"]);
}

#[test]
fn a_hook_says_what_it_replaces_and_spares_what_another_node_declares() {
    let a = Node::new();
    let b = Node::on(&a, "node-b");
    let named = |name: &str, by: &str| config_map(name, json!({"by": by}));
    a.create(&named("hand-made", "a person"));
    a.declare("shared.yaml", &[named("shared", "a")]).apply();
    let hooks = ["hand-made", "shared"].map(|name| hook(named(name, "hook"), "pre-install"));
    b.declare("shop.yaml", &[&hooks[..], &[named("shop", "b")]].concat());
    b.run("apply")
        .ok()
        .says("ConfigMap default/hand-made was replaced by a hook");
    assert_eq!(a.field("cm/shared", "/data/by"), "a");
}
