//! What has delete hooks is an orphan until `prune --yes` runs them.

use serde_json::Value;

use super::{applied, applied_by, job_hook, listed, of_chart, runs, shop};
use crate::controllers::site::{
    Site, in_namespace, orphan_reason, secret, stands, with_daemon_and_commands,
};
use crate::support::fixtures::{deployment, documents, namespace};
use crate::support::{Behaviour, Node};

fn with_delete_hooks() -> Vec<Value> {
    vec![
        deployment("web", "web:1"),
        job_hook("drain", "pre-delete"),
        job_hook("sweep", "post-delete"),
    ]
}

with_daemon_and_commands!(prune_runs_the_delete_hooks_around_the_deletions);
fn prune_runs_the_delete_hooks_around_the_deletions(site: &Site) {
    let objects = with_delete_hooks().into_iter();
    let mut objects: Vec<Value> = objects.map(|object| in_namespace(object, "shop")).collect();
    objects.push(namespace("shop"));
    site.declare("other.yaml", &[secret("other", "x")]);
    site.declare("shop.yaml", &of_chart(&objects, "shop"));
    site.until_healthy();

    let audit = site.audit();
    site.remove("shop.yaml");
    site.in_one_run("the chart is an orphan", || {
        orphan_reason(site, "web").is_some_and(|reason| reason == "its chart has delete hooks")
    });
    site.run("wait --timeout 1m").ok();
    assert_eq!(
        listed(site, "prune"),
        ["pre-delete drain", "post-delete sweep"]
    );
    assert!(applied(&audit).is_empty());

    site.run("prune --yes").ok().says("2 deleted, 2 hooks run");
    let writes = audit.object_writes().into_iter();
    let mut order: Vec<String> = writes
        .map(|write| write.name)
        .filter(|name| !name.contains("manifestd"))
        .collect();
    order.dedup();
    assert_eq!(order, ["drain", "web", "sweep", "shop"]);
    assert_eq!(runs(site), 0);
}

#[test]
fn a_failed_delete_hook_leaves_all_and_prune_runs_it_again_even_without_the_store() {
    let node = Node::with_controllers();
    let neighbour = [secret("login", "x")];
    node.declare(
        "shop.yaml",
        &[&of_chart(&with_delete_hooks(), "shop"), &neighbour[..]].concat(),
    )
    .apply();
    node.declare("shop.yaml", &neighbour).lose_store().apply();
    assert!(stands(&node, "deploy/web"));

    node.set_behaviour("drain:1", Behaviour::Failing);
    node.set_behaviour("sweep:1", Behaviour::Failing);
    let audit = node.audit();
    node.run("prune --yes")
        .exits(1)
        .says("the pre-delete hook Job default/drain has failed");
    node.run("apply")
        .exits(1)
        .says("`manifestd prune shop.yaml --yes` runs it again");
    assert!(stands(&node, "deploy/web"));

    node.release_pods("drain:1");
    node.declare("other.yaml", &neighbour)
        .remove("shop.yaml")
        .run("apply");
    node.run("prune --yes")
        .exits(1)
        .says("the post-delete hook Job default/sweep has failed");
    assert!(!node.exists("deploy/web"));
    node.release_pods("sweep:1");
    node.run("prune shop.yaml --yes").ok();
    let mut hooks = applied(&audit);
    hooks.retain(|name| name != "login");
    assert_eq!(hooks, ["drain", "drain", "sweep", "sweep"]);
    assert_eq!(runs(&node), 0);
    assert!(node.addon("shop.yaml").is_null());
}

#[test]
fn a_file_that_returns_or_is_renamed_is_not_uninstalled_and_one_that_was_pruned_is_installed_anew()
{
    let node = Node::with_controllers();
    node.declare("other.yaml", &[secret("other", "x")]);
    let file = [
        shop(1),
        vec![job_hook("drain", "pre-delete"), secret("dropped", "x")],
    ]
    .concat();
    node.declare("shop.yaml", &file).apply();
    node.remove("shop.yaml").apply();
    node.declare("shop.yaml", &file);
    assert!(applied_by(&node, "apply").is_empty());

    node.remove("shop.yaml")
        .declare("store.yaml", &file[..4])
        .apply();
    assert!(listed(&node, "prune --yes").is_empty());
    assert!(stands(&node, "deploy/web") && !node.exists("secret/dropped"));

    node.declare("store.yaml", &shop(1)).apply();
    node.remove("store.yaml").apply();
    assert!(!node.exists("deploy/web") && runs(&node) == 0);
    node.declare("store.yaml", &shop(1));
    assert_eq!(
        listed(&node, "apply"),
        ["pre-install migrate", "post-install notify"]
    );
}

#[test]
fn no_delete_hook_runs_while_a_file_that_cannot_be_read_may_be_the_renamed_one() {
    let node = Node::with_controllers();
    node.declare("old.yaml", &with_delete_hooks()).apply();
    let broken = documents(&with_delete_hooks()) + "\n---\nkind: [";
    node.remove("old.yaml").write("new.yaml", broken);
    let audit = node.audit();
    assert!(listed(&node, "prune").is_empty());
    node.run("prune --yes").says("new.yaml cannot be read");
    assert!(applied(&audit).is_empty() && stands(&node, "deploy/web"));
}

#[test]
fn deleting_the_secret_of_a_run_gives_up_its_delete_hooks() {
    let node = Node::with_controllers();
    node.declare("other.yaml", &[secret("other", "x")]);
    node.declare("shop.yaml", &with_delete_hooks()).apply();
    node.set_behaviour("drain:1", Behaviour::Failing);
    node.remove("shop.yaml").run("prune --yes").exits(1);
    node.kubectl("delete secrets --namespace kube-system --selector manifestd.io/hooks");
    assert!(listed(&node, "apply").is_empty());
    assert!(!node.exists("deploy/web"));
}
