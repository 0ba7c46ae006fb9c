//! A hook that fails, hangs or is refused, and a change that is refused.

use std::time::Duration;

use serde_json::json;

use super::{applied, applied_by, deleted_on, hook, image, job_hook, listed, shop, weighing};
use crate::controllers::site::{Site, account, pod};
use crate::support::fixtures::{annotated, config_map, deployment, job, with};
use crate::support::{Behaviour, Node, eventually, throughout};

#[test]
fn a_failed_hook_fails_the_addon_and_leaves_what_was_running_until_it_is_reset() {
    let node = Node::with_controllers();
    let file = |version| {
        let earlier = [
            weighing(job_hook("back-up", "pre-upgrade"), "-1"),
            deleted_on(hook(account("migrate"), "pre-upgrade"), "hook-succeeded"),
        ];
        [shop(version), earlier.to_vec()].concat()
    };
    node.declare("shop.yaml", &file(1)).apply();
    node.set_behaviour("migrate:1", Behaviour::Crashing);
    node.declare("shop.yaml", &file(2));
    let says_why = |command: &str| {
        let output = node.run(command);
        assert_ne!(output.code, 0, "{command}");
        output.says("OOMKilled").says("BackoffLimitExceeded");
    };
    says_why("apply");

    let audit = node.audit();
    for command in ["apply", "plan", "status", "wait --timeout 0s"] {
        says_why(command);
    }
    node.lose_store();
    says_why("apply");
    assert!(applied(&audit).is_empty());
    assert_eq!(image(&node), "web:1");

    says_why("reset shop.yaml job/migrate --yes");
    assert_eq!(applied(&audit), ["migrate", "migrate"]);
    node.release_pods("migrate:1");
    assert_eq!(
        applied_by(&node, "reset shop.yaml job/migrate --yes"),
        ["migrate", "migrate", "web", "notify"]
    );
}

#[test]
fn undoing_a_change_whose_hook_failed_runs_nothing_and_mending_an_install_finishes_it() {
    let node = Node::with_controllers();
    let file = |version, check: &str| {
        let check = hook(
            pod(
                "check",
                json!({"restartPolicy": "Never", "containers": [{"name": "check", "image": check}]}),
            ),
            "post-install",
        );
        [shop(version), vec![deleted_on(check, "hook-failed")]].concat()
    };
    node.declare("shop.yaml", &file(1, "check:failing"));
    node.run("apply")
        .exits(1)
        .says("the post-install hook Pod default/check has failed")
        .says("exit code 1");
    assert!(image(&node) == "web:1" && !node.exists("pod/check"));
    node.declare("shop.yaml", &file(1, "check:1"));
    assert_eq!(
        listed(&node, "apply"),
        [
            "pre-upgrade migrate",
            "post-install check",
            "post-install notify"
        ]
    );

    node.set_behaviour("migrate:1", Behaviour::Failing);
    node.declare("shop.yaml", &file(2, "check:1"))
        .run("apply")
        .exits(1);
    node.declare("shop.yaml", &file(1, "check:1"));
    assert!(applied_by(&node, "apply").is_empty());
}

#[test]
fn a_hook_that_times_out_fails_the_addon_until_it_finishes_after_all() {
    let node = Node::with_controllers();
    node.set_behaviour("migrate:1", Behaviour::Unpullable);
    let mut file = shop(1);
    file[1] = annotated(file[1].clone(), "manifestd.io/hook-timeout", "1s");
    node.declare("shop.yaml", &file);
    let audit = node.audit();
    node.run("apply")
        .exits(1)
        .says("has not finished within 1s");
    let _daemon = node.start();
    eventually("status has the pod's reason", || {
        node.run("status").text().contains("ImagePullBackOff")
    });
    assert!(!node.exists("deploy/web"));

    node.release_pods("migrate:1");
    node.run("wait --timeout 2m").ok();
    assert_eq!(applied(&audit), ["migrate", "web", "notify"]);
}

#[test]
fn a_new_change_waits_for_a_running_hook_but_not_for_a_stuck_one() {
    let site = Site::with_daemon();
    let file = |migration| {
        [
            deployment("web", "web:1"),
            hook(job("migrate", migration), "pre-install"),
        ]
    };
    site.declare("shop.yaml", &file("migrate:running"));
    site.until_status_says("shop.yaml", "migrate is running");
    let uid = site.uid("job/migrate");

    site.declare("shop.yaml", &file("migrate:2"));
    site.until_status_says("shop.yaml", "it waits for the pre-install hooks");
    throughout(Duration::from_secs(2), "the first hook runs", || {
        site.uid("job/migrate") == uid
    });
    site.set_behaviour("migrate:running", Behaviour::Unpullable);
    site.until_healthy();
    assert_eq!(site.pods("migrate:2").len(), 1);
}

#[test]
fn a_refused_hook_names_its_line_and_a_deleted_one_does_not_count_as_run() {
    let node = Node::with_controllers();
    let mut file = shop(1);
    file[1] = with(file[1].clone(), json!({"spec": {"backoffLimits": 1}}));
    node.declare("shop.yaml", &file);
    for command in ["apply", "status"] {
        node.run(command)
            .exits(1)
            .says("shop.yaml:")
            .says("backoffLimits");
    }
    assert!(!node.exists("deploy/web"));

    node.hold_pods("migrate:1");
    node.declare("shop.yaml", &shop(1));
    let _daemon = node.start();
    eventually("the hook runs", || {
        node.addon("shop.yaml")
            .to_string()
            .contains("migrate is running")
    });
    node.delete("job/migrate");
    eventually("the addon fails", || {
        node.addon("shop.yaml")
            .to_string()
            .contains("was deleted before it had finished")
    });
    assert!(!node.exists("deploy/web"));
}

#[test]
fn a_change_that_no_hook_can_cure_runs_none() {
    let node = Node::with_controllers();
    node.declare("shop.yaml", &shop(1)).apply();
    let mut file = shop(2);
    file[0] = with(file[0].clone(), json!({"spec": {"replicas": -1}}));
    node.declare("shop.yaml", &file);

    let audit = node.audit();
    assert!(listed(&node, "plan").is_empty());
    node.run("apply")
        .exits(1)
        .says("nothing of this change has been written");
    assert!(applied(&audit).is_empty());
}

#[test]
fn a_hook_may_cure_a_refusal_in_the_dry_run_and_if_it_does_not_the_change_is_held() {
    let node = Node::with_controllers();
    let file = |release: &str, class: &str| {
        let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": class}, "value": 1});
        [
            config_map("release", json!({"is": release})),
            pod(release, json!({"priorityClassName": release})),
            hook(class, "pre-install,pre-upgrade"),
        ]
    };
    node.declare("shop.yaml", &[config_map("release", json!({}))])
        .apply();

    node.declare("shop.yaml", &file("cured", "cured"));
    node.run("plan").exits(1);
    // Admission learns of the class by a watch, and so a moment late.
    eventually("apply succeeds", || node.run("apply").code == 0);
    assert!(node.exists("pod/cured"));

    node.declare("shop.yaml", &file("uncured", "other"));
    node.run("apply")
        .exits(1)
        .says("no PriorityClass with name uncured");
    assert!(node.exists("priorityclass/other") && node.exists("pod/cured"));
    assert_eq!(node.field("cm/release", "/data/is"), "cured");
}
