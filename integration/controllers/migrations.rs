//! A Job runs once for its content, and its outcome outlives it.

use serde_json::{Value, json};

use super::site::{Site, change, depending_on, secret, with_daemon_and_commands};
use crate::support::fixtures::{config_map, job, with};
use crate::support::{Behaviour, Node, eventually};

fn migration(image: &str, ttl: u32) -> Value {
    with(
        job("migrate", image),
        json!({"spec": {"ttlSecondsAfterFinished": ttl}}),
    )
}

/// `db.yaml` with the Job, and `app.yaml`, which depends on it.
fn declare(node: &Node, job: Value) {
    node.declare("db.yaml", &[job]);
    node.declare("app.yaml", &[depending_on(secret("app", "x"), "db.yaml")]);
}

fn await_end(node: &Node, condition: &str) {
    eventually("the Job has ended", || {
        let conditions = node.field("job/migrate", "/status/conditions");
        conditions
            .as_array()
            .is_some_and(|all| all.iter().any(|found| found["type"] == condition))
    });
}

fn await_removal(node: &Node) {
    eventually("the Job is removed", || !node.exists("job/migrate"));
}

/// Runs `check` on the node, on a second node with the same files, and on both without their stores.
fn on_every_node(first: &Node, job: &Value, check: impl Fn(&Node)) {
    let second = Node::on(first, "node-b");
    declare(&second, job.clone());
    let audit = first.audit();
    for node in [first, &second] {
        node.run("apply");
        check(node);
        node.lose_store().run("apply");
        check(node);
    }
    let writes = audit.object_writes();
    assert!(
        writes.iter().all(|write| write.resource != "jobs"),
        "{writes:#?}"
    );
}

fn assert_failure_stands(node: &Node) {
    let addon = node.addon("db.yaml");
    assert_eq!(addon["health"], "unhealthy", "{addon:#}");
    node.run("wait --timeout 0s")
        .exits(1)
        .says("BackoffLimitExceeded");
    assert!(!node.exists("secret/app") && !node.exists("job/migrate"));
}

#[test]
fn a_failure_stays_a_failure_after_a_ttl_of_zero_until_reset() {
    let node = Node::with_controllers();
    let job = migration("migrate:failing", 0);
    declare(&node, job.clone());
    let daemon = node.start();
    eventually("status knows of the failure", || {
        node.addon("db.yaml")
            .to_string()
            .contains("BackoffLimitExceeded")
    });
    await_removal(&node);
    node.apply();
    assert_failure_stands(&node);
    daemon.stop();
    on_every_node(&node, &job, assert_failure_stands);

    node.set_behaviour("migrate:failing", Behaviour::Succeeding);
    let _daemon = node.start();
    node.run("reset db.yaml").says("Job default/migrate");
    node.run("reset db.yaml --yes").ok();
    eventually("the dependent is applied", || node.exists("secret/app"));
}

#[test]
fn a_failure_that_a_command_has_seen_outlives_the_ttl_and_new_content_runs() {
    let node = Node::with_controllers();
    let job = migration("migrate:failing", 4);
    declare(&node, job.clone());
    node.apply();
    await_end(&node, "Failed");
    node.apply();
    await_removal(&node);
    on_every_node(&node, &job, assert_failure_stands);

    node.declare("db.yaml", &[migration("migrate:2", 600)])
        .run("apply --yes")
        .ok();
    await_end(&node, "Complete");
    node.apply();
    assert!(node.exists("secret/app"));
}

#[test]
fn a_success_never_runs_again() {
    let node = Node::with_controllers();
    let job = migration("migrate:1", 0);
    declare(&node, job.clone());
    let daemon = node.start();
    eventually("the dependent is applied", || node.exists("secret/app"));
    await_removal(&node);
    node.run("wait --timeout 1m").ok();
    daemon.stop();

    on_every_node(&node, &job, |node| {
        node.run("wait --timeout 0s").ok();
        assert_eq!(node.warnings("db.yaml"), "");
        node.run("reset db.yaml --yes").ok();
    });
}

#[test]
fn a_success_is_remembered_across_other_content_and_a_renamed_file() {
    let node = Node::with_controllers();
    for image in ["migrate:1", "migrate:2"] {
        node.declare("db.yaml", &[job("migrate", image)]).apply();
        await_end(&node, "Complete");
        node.apply();
    }
    node.delete("job/migrate");

    node.rename("db.yaml", "renamed.yaml").apply();
    node.lose_store()
        .declare("renamed.yaml", &[job("migrate", "migrate:1")])
        .apply();
    assert!(!node.exists("job/migrate"));
    node.run("wait --timeout 0s").ok();
}

#[test]
fn an_outcome_that_nobody_saw_is_a_warning() {
    let node = Node::with_controllers();
    let job = migration("migrate:failing", 0);
    node.hold_pods("migrate:failing");
    declare(&node, job.clone());
    node.apply();
    node.release_pods("migrate:failing");
    await_removal(&node);

    on_every_node(&node, &job, |node| {
        node.run("wait --timeout 0s").ok();
        assert!(node.warnings("db.yaml").contains("before manifestd saw"));
        assert!(node.exists("secret/app"));
    });

    node.hold_pods("migrate:failing");
    node.run("reset db.yaml job/migrate --yes").ok();
    assert!(node.exists("job/migrate"));
}

#[test]
fn a_record_without_outcomes_as_version_0_1_wrote_it_runs_nothing_again() {
    let node = Node::with_controllers();
    let job = job("migrate", "migrate:1");
    node.declare("db.yaml", std::slice::from_ref(&job)).apply();
    node.delete("job/migrate");
    let mut record = node.record("db.yaml").unwrap();
    record["status"]["inventory"][0]
        .as_object_mut()
        .unwrap()
        .remove("runs");
    let path = format!(
        "/apis/manifestd.io/v1/addons/{}",
        record["metadata"]["name"].as_str().unwrap()
    );
    assert_eq!(
        node.request("PUT", &path, "application/json", &record).0,
        200
    );

    declare(node.lose_store(), job.clone());
    on_every_node(&node, &job, |node| {
        node.run("wait --timeout 0s").ok();
        assert!(node.warnings("db.yaml").contains("before manifestd saw"));
    });
}

with_daemon_and_commands!(a_failed_job_runs_again_when_a_person_deletes_or_resets_it);
fn a_failed_job_runs_again_when_a_person_deletes_or_resets_it(site: &Site) {
    let await_failure = || {
        await_end(site, "Failed");
        site.until_status_says("db.yaml", "BackoffLimitExceeded");
        site.uid("job/migrate")
    };
    let is_new = |uid: &str| {
        site.try_get("job/migrate")
            .is_some_and(|live| live["metadata"]["uid"] != uid)
    };

    for job in [
        migration("migrate:failing", 600),
        job("migrate", "again:failing"),
    ] {
        let image = job["spec"]["template"]["spec"]["containers"][0]["image"].clone();
        declare(site, job);
        site.until("the Job is there", || {
            site.field("job/migrate", "/spec/template/spec/containers/0/image") == image
        });
        let uid = await_failure();
        site.delete("job/migrate");
        site.in_one_run("it runs again", || is_new(&uid));
    }

    let uid = await_failure();
    assert!(!site.exists("secret/app"));
    site.set_behaviour("again:failing", Behaviour::Succeeding);
    assert_eq!(
        change(&site.json("reset db.yaml"), "migrate")["action"],
        "recreate"
    );
    site.run("reset db.yaml --yes").ok();
    assert!(is_new(&uid));
    site.until_healthy();
}

#[test]
fn a_file_that_returns_within_prune_after_finds_all_as_it_was() {
    let node = Node::with_controllers();
    node.set("pruneAfter", "1h").set("recreateAfter", "never");
    let named = |name: &str, job: Value| with(job, json!({"metadata": {"name": name}}));
    let objects = [
        named("good", migration("migrate:1", 0)),
        named("bad", migration("migrate:failing", 0)),
        secret("deleted", "x"),
    ];
    let mut daemon = node.declare("db.yaml", &objects).start();
    eventually("both have ended", || {
        node.addon("db.yaml")
            .to_string()
            .contains("BackoffLimitExceeded")
            && node.list("jobs").is_empty()
    });
    node.delete("secret/deleted");
    node.apply();
    let before = node.addon("db.yaml");

    let audit = node.audit();
    for restarts in [false, true] {
        node.remove("db.yaml");
        let round = json!({"restarts": restarts.to_string()});
        node.declare("seen.yaml", &[config_map("seen", round.clone())]);
        eventually("the daemon has seen the file go", || {
            node.field("cm/seen", "/data") == round
        });
        if restarts {
            daemon.stop();
            daemon = node.start();
        }
        node.declare("db.yaml", &objects).apply();
        assert_eq!(node.addon("db.yaml")["objects"], before["objects"]);
    }
    let writes = audit.object_writes();
    assert!(
        writes.iter().all(|write| write.name == "seen"),
        "{writes:#?}"
    );
}

#[test]
fn a_rollback_does_not_run_a_job_again_that_has_been_pruned() {
    let node = Node::with_controllers();
    for release in ["one", "two"] {
        let objects = [
            job(release, "migrate:1"),
            config_map("app", json!({"release": release})),
        ];
        node.declare("app.yaml", &objects).apply();
        node.run("wait").ok();
    }
    assert!(!node.exists("job/one"));

    node.run("rollback app.yaml --yes").ok();
    node.apply();
    assert_eq!(node.field("cm/app", "/data/release"), "one");
    assert!(!node.exists("job/one"));
    node.run("wait").ok();

    node.run("reset app.yaml job/one --yes").ok();
    assert!(node.exists("job/one"));
}

#[test]
fn new_metadata_or_a_new_ttl_runs_no_job_again() {
    for (image, condition, health) in [
        ("migrate:1", "Complete", "healthy"),
        ("migrate:failing", "Failed", "unhealthy"),
    ] {
        let node = Node::with_controllers();
        declare(&node, migration(image, 600));
        node.apply();
        await_end(&node, condition);
        node.apply();
        // The live Job takes the new TTL, which then removes it.
        declare(&node, migration(image, 3));
        node.apply();
        await_removal(&node);

        let labels = json!({"metadata": {"labels": {"team": "shop"}}});
        let audit = node.audit();
        for job in [migration(image, 600), with(migration(image, 60), labels)] {
            declare(node.lose_store(), job);
            node.apply();
            assert_eq!(node.addon("db.yaml")["health"], health);
            assert_eq!(node.warnings("db.yaml"), "");
        }
        assert_eq!(audit.object_writes(), []);

        node.run("reset db.yaml job/migrate --yes")
            .ok()
            .says("db.yaml  a Job runs again");
        assert_eq!(node.field("job/migrate", "/metadata/labels/team"), "shop");
    }
}
