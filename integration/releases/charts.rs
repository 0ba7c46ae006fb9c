//! Releases that hold charts and hooks.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use super::shop_chart::*;
use super::site::*;
use crate::support::{fixtures::*, *};

fn with_first_version() -> Node {
    let node = Node::with_controllers();
    node.set("pruneAfter", "300ms");
    ship(&node, 1, &shop_with_chart(1, json!({})));
    roll_out(&node);
    node
}

#[test]
fn a_chart_goes_forward_and_back_with_its_hooks_its_password_and_its_edits() {
    let node = with_first_version();
    let first_password = password(&node);
    node.kubectl("set resources deploy/shop --limits memory=300Mi");
    node.kubectl("set image deploy/shop shop=shop:hot-fix");
    node.apply();

    ship(&node, 2, &shop_with_chart(2, json!({})));
    node.run("plan").exits(1).says("migrate-2");
    assert!(!node.exists("job/migrate-2"));
    roll_out(&node);
    assert!(runs_shop_with_chart(&node, 2) && node.exists("job/migrate-2"));
    assert_eq!(password(&node), first_password);

    let migration = node.uid("job/migrate-1");
    node.run("rollback --release site").ok().says("undo-1");
    node.run("rollback --release site --yes").ok();
    let container = node.container("deploy/shop", "shop");
    assert_eq!(container["image"], "shop:hot-fix");
    assert_eq!(container["resources"]["limits"]["memory"], "300Mi");
    assert!(runs_shop(&node, 1) && node.exists("job/undo-1"));
    assert_eq!(node.uid("job/migrate-1"), migration);
    assert_eq!(password(&node), first_password);
    assert_eq!(standing(&node), "1 held");
    roll_out(&node);
    node.assert_settled();

    ship(&node, 3, &shop(3));
    roll_out(&node);
    assert!(!node.exists("secret/shop"));
    node.run("rollback --release site --yes").ok();
    assert_eq!(password(&node), first_password);
}

#[test]
fn a_chart_that_cannot_be_rendered_at_the_site_holds_the_whole_release_back() {
    let node = with_first_version();
    // Only the second version of the chart reads this value.
    let mut files = shop_with_chart(2, json!({}));
    let template = "{{ if .Values.old }}{{ fail \"the value old is gone\" }}{{ end }}";
    files.push(("charts/shop/templates/old.yaml", template.into()));
    node.declare("site.yaml", &[helm_config("shop", json!({"old": true}))]);
    roll_out(&node);

    ship(&node, 2, &files);
    let audit = node.audit();
    node.run("apply")
        .exits(1)
        .says("the value old is gone")
        .says("version 1 stays in force");
    let without_helm = || run(node.command("apply").env("PATH", node.path("nothing")));
    without_helm().exits(1).says("helm is not on the PATH");
    audit.assert_no_writes();
    node.delete("deploy/shop");
    without_helm().exits(1);
    assert!(runs_shop_with_chart(&node, 1));

    node.remove("site.yaml");
    roll_out(&node);
    assert!(runs_shop_with_chart(&node, 2));
}

#[test]
fn a_release_that_would_break_a_sites_own_chart_is_refused() {
    let node = Node::with_controllers();
    for (path, text) in chart_files(1) {
        node.write(path, text);
    }
    node.declare("shop.yaml", &[shop_chart(json!({}))]);
    ship(&node, 1, &shop(1));
    roll_out(&node);

    let config = helm_config("shop", json!({"refusal": "bad values"}));
    let files = [shop(2), vec![file("values.yaml", &[config])]].concat();
    ship(&node, 2, &files);
    let audit = node.audit();
    node.run("apply").exits(1).says("bad values");
    audit.assert_no_writes();
}

#[test]
fn the_daemon_writes_nothing_of_a_release_while_helm_renders_its_chart() {
    let node = with_first_version();
    // This Helm waits once the node has stored the second version, which is after the dry run.
    let script = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin\n\
         while grep -q rollingOut {memory} && [ ! -e {gate} ]; do touch {waiting}; sleep 0.1; done\n\
         exec {helm} \"$@\"\n",
        memory = node.state_dir().join("releases/memory.json").display(),
        gate = node.path("gate").display(),
        waiting = node.path("waiting").display(),
        helm = tool("helm").display(),
    );
    node.put(&node.path("bin/helm"), script);
    fs::set_permissions(node.path("bin/helm"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut daemon = Daemon::spawn(node.command("run").env("PATH", node.path("bin")));
    daemon.wait_for_socket(&node.state_dir());

    let audit = node.audit();
    ship(&node, 2, &shop_with_chart(2, json!({})));
    eventually("Helm waits", || node.path("waiting").exists());
    throughout(Duration::from_secs(2), "nothing is written", || {
        audit.object_writes().is_empty()
    });
    node.put(&node.path("gate"), "");
    eventually("version 2 runs", || runs_shop_with_chart(&node, 2));
}

#[test]
fn a_failed_hook_holds_back_what_depends_on_it_and_the_daemon_goes_back() {
    let node = with_first_version();
    let (first_password, kept) = (password(&node), node.uid("cm/odd"));
    node.set("rollback", "auto").set("rolloutTimeout", "10s");
    let _daemon = node.start();

    let mut files = shop_with_chart(2, json!({"migration": "failing:1"}));
    let dependent = annotated(stamped("after", 2), "manifestd.io/depends-on", "shop.yaml");
    files.push(file("after.yaml", &[dependent]));
    let audit = node.audit();
    ship(&node, 2, &files);
    until_standing(&node, "1 held");
    eventually("version 1 runs", || runs_shop_with_chart(&node, 1));
    node.run("status").says("version 2 was not healthy");

    let written = Vec::from_iter(audit.object_writes().into_iter().map(|write| write.name));
    let was_written = |name: &str| written.iter().any(|written| written == name);
    assert!(was_written("migrate-2"), "{written:?}");
    assert!(!was_written("shop") && !was_written("after"), "{written:?}");
    assert_eq!(
        (password(&node), node.uid("cm/odd")),
        (first_password, kept)
    );
}

#[test]
fn with_only_a_loose_chart_does_not_replace_the_one_in_a_release() {
    let node = Node::offline();
    ship(&node, 1, &shop_with_chart(1, json!({})));
    for (path, text) in chart_files(7) {
        node.write(path, text);
    }
    node.run("images").ok().says("shop:7");
    node.set("releases.only", true);
    node.run("images").ok().says("shop:1");
}

#[test]
fn a_sites_own_chart_behind_a_dead_link_holds_up_no_release() {
    let node = Node::new();
    // It takes connections and never answers.
    let repository = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", repository.local_addr().unwrap());
    let remote = json!({"spec": {"chart": "shop", "repo": url}});
    node.declare("remote.yaml", &[with(shop_chart(json!({})), remote)]);
    let daemon = node.start();
    ship(&node, 1, &shop(1));
    eventually("the release is applied", || runs_shop(&node, 1));
    assert!(
        !daemon.log().contains("cannot be pulled"),
        "the pull is over"
    );
}
