//! Which hooks a change runs, and in what order.

use serde_json::{Value, json};

use super::{
    applied, applied_by, deleted_on, hook, image, job_hook, listed, of_chart, runs, shop, weighing,
};
use crate::controllers::site::{
    Site, account, claim, depending_on, in_namespace, saved_body, secret, stands,
    with_daemon_and_commands,
};
use crate::support::fixtures::{config_map, crd, custom, deployment, job, namespace, with};
use crate::support::{Node, eventually};

with_daemon_and_commands!(hooks_run_once_for_each_change_around_its_objects);
fn hooks_run_once_for_each_change_around_its_objects(site: &Site) {
    let file = |version| {
        let own = [
            weighing(job_hook("seed", "pre-install"), "10"),
            weighing(job_hook("back-up", "pre-upgrade"), "-1"),
            deleted_on(
                hook(account("migrate"), "pre-install,pre-upgrade"),
                "hook-succeeded",
            ),
            job_hook("probe", "test"),
            job_hook("uninstall", "pre-delete"),
        ];
        [shop(version), own.to_vec()].concat()
    };
    for (version, order) in [
        (1, ["migrate", "migrate", "seed", "web", "notify"]),
        (2, ["back-up", "migrate", "migrate", "web", "notify"]),
    ] {
        let audit = site.audit();
        site.declare("shop.yaml", &file(version));
        site.in_one_run("all hooks have run", || {
            site.addon("shop.yaml")["state"] == "applied"
        });
        assert_eq!(applied(&audit), order);
        assert!(!site.exists("sa/migrate"));
        eventually("the TTL removes the Jobs", || site.list("jobs").is_empty());
    }

    site.until_healthy();
    site.kubectl("scale deploy/web --replicas 2");
    assert!(applied_by(site, "apply").is_empty());
    assert_eq!(applied_by(site, "reset shop.yaml --yes"), ["web"]);
}

#[test]
fn a_plan_lists_the_hooks_and_a_rollback_runs_those_of_its_revision() {
    let node = Node::with_controllers();
    let file = |version: u32| {
        let undo = job_hook(&format!("restore-{version}"), "pre-rollback");
        [shop(version), vec![undo, job_hook("tell", "post-rollback")]].concat()
    };
    node.declare("shop.yaml", &file(1));
    let audit = node.audit();
    assert_eq!(
        listed(&node, "plan"),
        ["pre-install migrate", "post-install notify"]
    );
    node.run("plan").exits(1).says(
        "  ! Job default/migrate (pre-install hook)\n  + Deployment default/web\n  \
         ! Job default/notify (post-install hook)\n",
    );
    audit.assert_no_writes();
    node.run("apply").ok().says("1 created, 2 hooks run.");
    node.run("plan").ok();
    node.assert_settled_once_healthy();

    node.declare("shop.yaml", &file(2));
    assert_eq!(
        listed(&node, "apply"),
        ["pre-upgrade migrate", "post-upgrade notify"]
    );
    assert_eq!(
        listed(&node, "rollback shop.yaml"),
        ["pre-rollback restore-1", "post-rollback tell"]
    );
    assert_eq!(
        applied_by(&node, "rollback shop.yaml --yes"),
        ["restore-1", "web", "tell"]
    );
    node.assert_settled_once_healthy();
}

#[test]
fn a_change_to_hooks_alone_is_a_change() {
    let node = Node::with_controllers();
    let web = deployment("web", "web:1");
    node.declare("shop.yaml", std::slice::from_ref(&web))
        .apply();
    assert_eq!(runs(&node), 0);

    for image in ["migrate:1", "migrate:2"] {
        let generated = json!({"metadata": {"name": null, "generateName": "migrate-"}});
        let migration = hook(with(job("migrate", image), generated), "pre-upgrade");
        node.declare("shop.yaml", &[web.clone(), migration]);
        node.run("plan").exits(1).says("1 hook to run");
        node.apply();
        node.assert_settled_once_healthy();
        assert_eq!(node.pods(image).len(), 1);
    }
    assert_eq!(node.list("jobs").len(), 2);

    node.declare("shop.yaml", &[web]).apply();
    assert_eq!(runs(&node), 0);
}

#[test]
fn a_chart_gets_its_namespace_its_crds_and_its_neighbours_first_and_only_its_own_hooks() {
    let node = Node::with_controllers();
    let file = |version, password| {
        let mut objects: Vec<Value> = shop(version);
        objects.push(weighing(
            hook(custom("Widget", "first", json!({})), "pre-install"),
            "-1",
        ));
        objects = objects
            .into_iter()
            .map(|object| in_namespace(object, "shop"))
            .collect();
        objects.extend([namespace("shop"), crd("Widget")]);
        let db = [deployment("db", "db:1"), job_hook("vacuum", "pre-upgrade")];
        [
            of_chart(&objects, "shop"),
            of_chart(&db, "db"),
            vec![secret("login", password)],
        ]
        .concat()
    };
    node.declare("shop.yaml", &file(1, "a"));
    let order = applied_by(&node, "apply");
    assert_eq!(
        order[order.len() - 4..],
        ["first", "migrate", "web", "notify"]
    );

    node.declare("shop.yaml", &file(1, "b"));
    assert_eq!(applied_by(&node, "apply"), ["login"]);
    node.declare("shop.yaml", &file(2, "b"));
    assert_eq!(applied_by(&node, "apply"), ["migrate", "web", "notify"]);
}

#[test]
fn dependents_and_pruning_wait_for_a_running_hook_and_other_addons_do_not() {
    let site = Site::with_daemon();
    site.declare(
        "shop.yaml",
        &[shop(1), vec![config_map("old", json!({}))]].concat(),
    );
    site.until_healthy();

    site.hold_pods("migrate:1");
    site.hold_pods("notify:1");
    site.declare("shop.yaml", &shop(2));
    site.until_status_says(
        "shop.yaml",
        "the pre-upgrade hook Job default/migrate is running",
    );
    site.declare("app.yaml", &[depending_on(secret("app", "x"), "shop.yaml")]);
    site.declare("other.yaml", &[secret("other", "x")]);
    eventually("the other addon is applied", || site.exists("secret/other"));
    eventually("the record tells of the hook", || {
        site.record("shop.yaml")
            .unwrap()
            .to_string()
            .contains("migrate is running")
    });
    site.run("wait shop.yaml --timeout 0s").exits(1);
    assert!(image(&site) == "web:1" && stands(&site, "cm/old"));

    site.release_pods("migrate:1");
    site.until_status_says(
        "shop.yaml",
        "the post-upgrade hook Job default/notify is running",
    );
    assert!(image(&site) == "web:2" && !site.exists("secret/app"));
    site.release_pods("notify:1");
    site.until_healthy();
    eventually("the dropped object is pruned", || !site.exists("cm/old"));
}

#[test]
fn a_hook_deletes_no_data_and_no_declared_object_and_saves_what_it_replaces() {
    let node = Node::with_controllers();
    node.create(&config_map("settings", json!({"by": "hand"})));
    let file = |version| {
        let events = "pre-install,pre-upgrade";
        let policies = "before-hook-creation,hook-succeeded";
        [
            deployment("web", &format!("web:{version}")),
            account("web"),
            deleted_on(hook(account("web"), "pre-upgrade"), policies),
            deleted_on(hook(claim("data"), events), policies),
            hook(config_map("settings", json!({"by": "chart"})), events),
        ]
    };
    node.declare("shop.yaml", &file(1)).apply();
    assert_eq!(
        saved_body(&node, "shop.yaml", "ConfigMap", "settings")["data"]["by"],
        "hand"
    );

    let uids = || ["sa/web", "pvc/data", "cm/settings"].map(|object| node.uid(object));
    let before = uids();
    node.patch("cm/settings", json!({"data": {"by": "an edit"}}));
    node.declare("shop.yaml", &file(2)).apply();
    let after = uids();
    assert!(before[..2] == after[..2] && before[2] != after[2]);
    assert!(stands(&node, "pvc/data"));
    assert_eq!(
        saved_body(&node, "shop.yaml", "ConfigMap", "settings")["data"]["by"],
        "an edit"
    );
}
