//! Ship v1, hot-fix it, ship a bad v2, and roll back: what was running comes back.

use serde_json::{Value, json};

use super::{app, assert_mentions, data, edit_data, image, secret, wait_until_healthy, workload};
use crate::support::fixtures::{config_map, documents, job, with, yaml};
use crate::support::{Node, eventually};

fn first_release() -> Value {
    let fields = "{args: [--fast], env: [{name: DEBUG, value: '1'}, {name: MODE, value: a}]}";
    workload("web", "web:1", fields)
}

/// Changes every field that [`hot_fix`] has.
fn bad_release() -> Value {
    let fields = "{args: [--faster], resources: {limits: {memory: 50Mi}},
        env: [{name: DEBUG, value: '2'}, {name: MODE, value: b}, {name: POOL, value: '1'}]}";
    workload("web", "web:crashing", fields)
}

/// Sets a field, removes a field, a list and a list item, and adds a list item.
fn hot_fix(node: &Node) -> Value {
    node.kubectl("set image deploy/web web=web:1-fixed");
    node.kubectl("set env deploy/web DEBUG- POOL=9");
    let remove = |field: &str| json!({"op": "remove", "path": format!("/spec/template/spec/containers/0/{field}")});
    node.patch(
        "deploy/web",
        json!([remove("args"), remove("resources/limits/memory")]),
    );
    node.container("deploy/web", "web")
}

#[test]
fn a_rollback_brings_back_the_hot_fix_as_an_edit() {
    let node = Node::with_controllers();
    node.declare("web.yaml", &[first_release()]).apply();
    let running = hot_fix(&node);
    node.declare("web.yaml", &[bad_release()]).apply();
    assert_eq!(image(&node, "web"), "web:crashing");

    node.run("rollback web.yaml").says("web:1-fixed");
    node.run("rollback web.yaml --yes").ok();
    assert_eq!(node.container("deploy/web", "web"), running);
    node.run("diff web.yaml")
        .exits(1)
        .says("web:1-fixed")
        .says("DEBUG");
    wait_until_healthy(&node);
    node.apply();
    node.assert_settled();

    // The hot fix outlives the store and other changes, and gives way to a change of its field.
    let mut third = first_release();
    third["spec"]["replicas"] = 2.into();
    node.lose_store()
        .declare("web.yaml", &[third.clone()])
        .apply();
    assert_eq!(node.field("deploy/web", "/spec/replicas"), 2);
    assert_eq!(node.container("deploy/web", "web"), running);
    third["spec"]["template"]["spec"]["containers"][0]["image"] = "web:3".into();
    node.declare("web.yaml", &[third]).apply();
    assert_eq!(image(&node, "web"), "web:3");
}

#[test]
fn an_automatic_rollback_brings_back_the_hot_fix() {
    let node = Node::with_controllers();
    node.set("rollback", "auto").set("rolloutTimeout", "2s");
    let daemon = node.declare("web.yaml", &[first_release()]).start();
    wait_until_healthy(&node);
    let running = hot_fix(&node);
    wait_until_healthy(&node);

    node.declare("web.yaml", &[bad_release()]);
    daemon.wait_for_log("rolled back to revision 1");
    eventually("the hot fix runs again", || {
        node.container("deploy/web", "web") == running
    });
    wait_until_healthy(&node);
}

#[test]
fn secrets_texts_and_pruned_objects_come_back_as_they_ran() {
    let node = Node::new();
    let text = |first: &str, last: &str| format!("{first}\nb\nc\nd\n{last}\n");
    let release = |word: &str| {
        vec![
            config_map("app", json!({"text": text(word, "e"), "since": word})),
            secret("login", word),
        ]
    };
    let extra = config_map("extra", yaml("{size: small, gone: soon}"));
    node.declare("app.yaml", &[release("v1"), vec![extra]].concat())
        .apply();
    node.patch(
        "cm/app",
        json!({"data": {"text": text("fix", "fix"), "since": "fix"}}),
    );
    node.patch(
        "secret/login",
        json!({"stringData": {"password": "hunter2"}}),
    );
    node.patch(
        "cm/extra",
        yaml("data: {size: large, gone: null, added: fix}"),
    );
    node.apply();
    let password = node.field("secret/login", "/data/password");

    node.declare("app.yaml", &release("v2")).apply();
    assert!(!node.exists("cm/extra"));
    edit_data(&node, "{since: newer}");
    let output = node.run("rollback app.yaml --yes").ok().text();

    assert_eq!(
        data(&node),
        json!({"text": text("fix", "fix"), "since": "newer"})
    );
    assert_eq!(node.field("secret/login", "/data/password"), password);
    assert!(!output.contains(password.as_str().unwrap()), "{output}");
    assert_eq!(
        node.field("cm/extra", "/data"),
        yaml("{size: large, added: fix}")
    );
    assert_mentions(
        node.edits("app.yaml").join(" "),
        &["data.size", "data.gone", "data.added", "data.password"],
    );
    node.assert_settled();
}

#[test]
fn a_hot_fix_returns_from_behind_several_revisions_unless_it_was_reset() {
    let node = Node::new();
    node.declare("app.yaml", &[app("{a: v1, b: v1, c: v1, d: v1}")])
        .apply();
    edit_data(&node, "{c: dropped}");
    node.run("reset app.yaml --yes").ok();
    edit_data(&node, "{a: fix, b: fix}");
    node.declare("app.yaml", &[app("{a: v2, b: v1, c: v2, d: v2}")])
        .apply();
    // This fix was made for the second revision, and never ran with the first.
    edit_data(&node, "{d: later}");
    node.declare("app.yaml", &[app("{a: v3, b: v3, c: v3, d: v3}")])
        .apply();

    node.run("rollback app.yaml 1 --yes").ok();
    assert_eq!(data(&node), yaml("{a: fix, b: fix, c: v1, d: v1}"));
    node.assert_settled();
}

#[test]
fn a_bundled_addon_and_a_recreated_job_get_their_hot_fixes_back() {
    let node = Node::new();
    node.bundle("app", "1.0.0", documents(&[app("{tax: '19'}")]));
    let labelled = |image: &str, tier: &str| {
        let mut job = job("migrate", image);
        job["metadata"]["labels"] = json!({"tier": tier});
        job
    };
    node.declare("job.yaml", &[labelled("migrate:1", "one")])
        .apply();
    edit_data(&node, "{tax: '0'}");
    node.kubectl("label job/migrate tier=fix --overwrite");
    node.declare("app.yaml.d/10.yaml", &[app("{tax: '99'}")])
        .declare("job.yaml", &[labelled("migrate:2", "two")])
        .apply();
    assert_eq!(data(&node)["tax"], "99");

    node.run("rollback app --yes").ok();
    node.run("rollback job.yaml --yes").ok();
    assert_eq!(data(&node)["tax"], "0");
    assert_eq!(node.field("job/migrate", "/metadata/labels/tier"), "fix");
    node.assert_settled();
}

#[test]
fn a_pruned_object_comes_back_with_edits_that_no_pass_has_seen() {
    let node = Node::new();
    node.declare("app.yaml", &[app("{release: v1}"), first_release()])
        .apply();
    let running = hot_fix(&node);
    node.declare("app.yaml", &[app("{release: v2}")]).apply();
    assert!(!node.exists("deploy/web"));

    node.run("rollback app.yaml --yes").ok().says("kubectl-set");
    assert_eq!(node.container("deploy/web", "web"), running);
    node.apply();
    node.assert_settled();
}

#[test]
fn the_preview_of_a_rollback_that_changes_no_object_says_what_is_left_to_do() {
    let node = Node::new();
    node.declare("app.yaml", &[app("{release: v1}"), first_release()])
        .apply();
    let refused = with(bad_release(), yaml("spec: {replica: 2}"));
    node.declare("app.yaml", &[app("{release: v2}"), refused]);
    node.run("apply").exits(1);

    let preview = node.run("rollback app.yaml").ok().text();
    assert_mentions(
        &preview,
        &["with --yes", "No object would change", "add --yes"],
    );
    assert_eq!(node.addon("app.yaml")["state"], "failed");
    node.run("rollback app.yaml --yes").ok().says("Rolled back");
    assert_eq!(node.addon("app.yaml")["state"], "held");
}
