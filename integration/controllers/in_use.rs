//! What a pod still needs is not pruned.

use serde_json::{Value, json};

use super::site::{
    Site, account, change, claim, pod, secret, stands, with_daemon_and_commands, workload,
};
use crate::support::fixtures::{config_map, documents, with};
use crate::support::{Node, eventually};

fn volume(name: &str) -> Value {
    json!({"volumes": [{"name": "settings", "configMap": {"name": name}}]})
}

fn pod_name(node: &Node, image: &str) -> String {
    let pods = node.pods(image);
    pods[0]["metadata"]["name"].as_str().unwrap().to_owned()
}

with_daemon_and_commands!(a_generators_old_output_stays_until_the_rollout_is_over);
fn a_generators_old_output_stays_until_the_rollout_is_over(site: &Site) {
    let kustomization = |release: u32| {
        format!(
            "resources: [web.yaml]\nimages: [{{name: web, newTag: '{release}'}}]\n\
             configMapGenerator: [{{name: settings, literals: [release={release}]}}]\n"
        )
    };
    site.put(
        &site.path("shop/web.yaml"),
        documents(&[workload("web", "web", volume("settings"))]),
    );
    site.put(&site.path("shop/kustomization.yaml"), kustomization(1));
    std::fs::rename(site.path("shop"), site.dir().join("shop")).unwrap();
    site.until_healthy();
    let generated = site.field("deploy/web", "/spec/template/spec/volumes/0/configMap/name");
    let old = format!("cm/{}", generated.as_str().unwrap());

    site.hold_pods("web:2");
    site.write("shop/kustomization.yaml", kustomization(2));
    let serving = pod_name(site, "web:1");
    site.until_status_says("shop", &serving);
    site.run("plan").says(&serving);
    site.apply();
    assert!(stands(site, &old));

    site.release_pods("web:2");
    site.until("the old output is pruned", || !site.exists(&old));
}

#[test]
fn every_way_of_naming_an_object_keeps_it_and_a_pod_that_has_ended_does_not() {
    let node = Node::with_controllers();
    let needed = [
        "cm/variables",
        "secret/variable",
        "secret/projected",
        "secret/pull",
        "sa/worker",
    ];
    let objects = [
        config_map("variables", json!({})),
        secret("variable", "x"),
        secret("projected", "x"),
        secret("pull", "x"),
        account("worker"),
        config_map("unused", json!({})),
        config_map("used-once", json!({})),
    ];
    node.declare("app.yaml", &objects)
        .declare("keep.yaml", &[secret("keep", "x")])
        .apply();
    let variable = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "variable", "key": "password"}}});
    let spec = json!({
        "serviceAccountName": "worker", "imagePullSecrets": [{"name": "pull"}],
        "initContainers": [{"name": "init", "image": "init:1", "envFrom": [{"configMapRef": {"name": "variables"}}]}],
        "containers": [{"name": "theirs", "image": "theirs:1", "env": [variable]}],
        "volumes": [
            {"name": "a", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
        ],
    });
    node.create(&pod("theirs", spec));
    let mut once = volume("used-once");
    once["restartPolicy"] = "Never".into();
    node.create(&pod("once", once));
    eventually("one pod has ended", || {
        node.field("pod/once", "/status/phase") == "Succeeded"
    });

    node.remove("app.yaml").apply();
    node.lose_store().apply();
    node.run("prune --yes");
    for object in needed {
        assert!(stands(&node, object), "{object}");
    }
    assert_eq!(
        node.warnings("app.yaml")
            .matches("Pod default/theirs")
            .count(),
        needed.len()
    );
    assert!(!node.exists("cm/unused") && !node.exists("cm/used-once"));

    node.delete("pod/theirs");
    node.apply();
    for object in needed {
        assert!(!stands(&node, object), "{object}");
    }
}

with_daemon_and_commands!(a_workload_and_what_it_uses_go_in_one_run);
fn a_workload_and_what_it_uses_go_in_one_run(site: &Site) {
    let mut spec = volume("settings");
    spec["serviceAccountName"] = "web".into();
    let cron_job = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
        "spec": {"schedule": "0 0 31 2 *", "jobTemplate": {"spec": {"template": {"spec": {
            "restartPolicy": "Never", "serviceAccountName": "web",
            "containers": [{"name": "nightly", "image": "nightly:running"}],
        }}}}},
    });
    site.declare(
        "app.yaml",
        &[
            workload("web", "web:1", spec),
            cron_job,
            config_map("settings", json!({})),
            account("web"),
        ],
    );
    site.until_healthy();
    site.kubectl("create job tonight --from cronjob/nightly");
    eventually("the Job has a pod", || {
        !site.pods("nightly:running").is_empty()
    });

    site.remove("app.yaml");
    site.in_one_run("all is pruned", || {
        !site.exists("cm/settings") && !site.exists("sa/web")
    });
}

#[test]
fn the_plan_says_which_pod_a_deletion_waits_for() {
    let site = Site::with_commands();
    site.declare(
        "app.yaml",
        &[
            workload("web", "web:1", volume("settings")),
            config_map("settings", json!({})),
        ],
    );
    site.until_healthy();
    site.remove("app.yaml");

    let waits = format!("Pod default/{} still uses it", pod_name(&site, "web:1"));
    assert_eq!(change(&site.json("plan"), "settings")["waits"], waits);
    site.run("plan").says(&waits).says("2 to delete");
}

#[test]
fn a_claim_that_may_be_pruned_waits_for_the_pod_that_mounts_it() {
    let node = Node::with_controllers();
    let prunable = json!({"metadata": {"annotations": {"manifestd.io/prune": "true"}}});
    let keep = secret("keep", "x");
    node.declare("app.yaml", &[keep.clone(), with(claim("data"), prunable)])
        .apply();
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    node.create(&pod("theirs", json!({"volumes": [volume]})));

    node.declare("app.yaml", &[keep]).apply();
    assert!(stands(&node, "pvc/data"));
    assert!(node.warnings("app.yaml").contains("Pod default/theirs"));

    node.delete("pod/theirs");
    node.apply();
    assert!(!stands(&node, "pvc/data"));
}
