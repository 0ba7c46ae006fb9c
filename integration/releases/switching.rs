//! How a release comes into force, and what keeps it from that.

use serde_json::{Value, json};

use super::site::*;
use crate::support::{fixtures::*, *};

fn with_shop(version: u32) -> Node {
    let node = Node::new();
    ship(&node, version, &shop(version));
    node.applied()
}

#[test]
fn a_release_replaces_the_one_before_and_says_so_everywhere() {
    let node = with_shop(1);
    assert!(runs_shop(&node, 1));
    node.assert_settled();
    node.patch("cm/web", json!({"data": {"greeting": "mine"}}));
    node.apply();

    ship(&node, 2, &shop(2));
    assert_eq!(
        (standing(&node).as_str(), &release(&node)["offered"]),
        ("1 pending", &json!("2"))
    );
    let audit = node.audit();
    node.run("plan")
        .exits(1)
        .says("release site 1 → 2")
        .says("- ConfigMap default/odd");
    node.run("apply web.yaml").ok().says("not applied yet");
    audit.assert_no_writes();

    node.run("apply").ok().says("release site 1 → 2");
    assert!(runs_shop(&node, 2));
    assert_eq!(node.field("cm/web", "/data/greeting"), "mine");
    let status = release(&node);
    assert_eq!(
        (standing(&node).as_str(), &status["health"]),
        ("2 applied", &json!("healthy"))
    );
    assert_eq!(
        (&status["offered"], &status["kept"]),
        (&Value::Null, &json!(["1"]))
    );
    assert!(node.run("status").ok().stdout.starts_with("RELEASE"));
    let id = json!({"name": "site", "version": "2", "digest": status["digest"]});
    assert_eq!(
        node.record("web.yaml").unwrap()["spec"]["nodes"]["node-a"]["release"],
        id
    );
    assert_eq!(node.json("history web.yaml")["revisions"][1]["release"], id);
    node.run("wait --timeout 0s").ok();
    node.assert_settled();

    node.remove("site.release").apply();
    assert!(!node.exists("cm/web") && !node.exists("cm/even"));
    node.write("site.release", "");
    node.run("apply").exits(1).says("it is empty");
    assert!(!node.exists("cm/web"));
}

#[test]
fn nothing_of_a_bad_release_is_written_and_the_one_before_still_heals() {
    let node = with_shop(1);
    let good = pack("site", 2, &shop(2));
    let with_file = |extra| pack("site", 2, &[shop(2), vec![extra]].concat());
    let without_web = pack("site", 2, &vec![file("web.yaml", &[stamped("other", 2)])]);
    node.write(
        "web.yaml.d/local.yaml",
        documents(&[config_map("web", json!({"local": "yes"}))]),
    )
    .apply();
    let cases = [
        (good[..good.len() * 98 / 100].to_vec(), "cut short"),
        (Vec::new(), "it is empty"),
        (with_file(file("new.yaml", &[refused_object()])), "nowhere"),
        (
            with_file(file("new.yaml", &[custom("Widget", "w", json!({}))])),
            "Widget",
        ),
        (
            with_file(file(
                "new.yaml",
                &[annotated(
                    stamped("new", 2),
                    "manifestd.io/depends-on",
                    "db.yaml",
                )],
            )),
            "db.yaml",
        ),
        (without_web, "web.yaml.d/local.yaml"),
    ];
    for (bytes, cause) in cases {
        node.write("site.release", bytes);
        let audit = node.audit();
        node.run("plan").exits(2).says(cause);
        node.run("apply")
            .exits(1)
            .says(cause)
            .says("version 1 stays in force");
        node.run("status").exits(1).says(cause);
        node.run("wait --timeout 0s").exits(1).says(cause);
        audit.assert_no_writes();
        assert_eq!(standing(&node), "1 failed");
        node.delete("cm/config");
        node.run("apply").exits(1);
        assert!(runs_shop(&node, 1), "{cause}");
    }
    node.write("site.release", good).apply();
    assert!(runs_shop(&node, 2));
    assert_eq!(node.field("cm/web", "/data/local"), "yes");
}

#[test]
fn moving_between_loose_files_and_a_release_deletes_nothing() {
    let node = Node::new();
    for (path, text) in shop(1) {
        node.write(path, text);
    }
    node.apply();
    let audit = node.audit();
    for (path, _) in shop(1) {
        node.remove(path);
    }
    let bytes = pack("site", 1, &shop(1));
    node.write("site.release", &bytes[..bytes.len() / 2]);
    node.run("apply")
        .exits(1)
        .says("site.release is not in force, and may declare it");
    node.write("site.release", &bytes).apply();
    assert_eq!(standing(&node), "1 applied");

    node.lose_store()
        .write("site.release", &bytes[..bytes.len() / 2]);
    node.run("apply").exits(1);
    node.write("site.release", &bytes).apply();
    assert_eq!(standing(&node), "1 applied");

    node.remove("site.release");
    for (path, text) in shop(1) {
        node.write(path, text);
    }
    node.apply();
    assert_eq!(node.status()["releases"], json!([]));
    assert_eq!(audit.object_writes(), []);
}

#[test]
fn a_site_keeps_its_own_files_and_markers() {
    let node = with_shop(1);
    node.declare("web.yaml", &[stamped("web", 7)])
        .write("config.yaml.skip", "");
    ship(&node, 2, &shop(2));
    node.apply();
    assert_eq!(node.field("cm/web", "/data/version"), "7");
    assert_eq!(node.field("cm/config", "/data/version"), "1");
    node.run("status").ok().says("site.release:web.yaml");

    node.remove("web.yaml").remove("config.yaml.skip").apply();
    for marker in [".skip", "site.release.skip"] {
        node.write(marker, "");
        ship(&node, 3, &shop(3));
        node.run("apply")
            .ok()
            .says("site.release is not applied while");
        node.remove("site.release").apply();
        assert!(runs_shop(&node, 2));
        node.remove(marker);
    }
    ship(&node, 3, &shop(3));
    node.apply();
    assert!(runs_shop(&node, 3));
}

#[test]
fn a_release_brings_drop_ins_for_a_bundled_addon_and_a_crd_with_its_resources() {
    let node = Node::with_bundle("v1").applied();
    node.put(
        &node.path("src/demo.yaml.d/a.yaml"),
        documents(&[config_map("demo", json!({"greeting": "fleet"}))]),
    );
    node.put(
        &node.path("src/a.yaml"),
        documents(&[with(
            custom("Widget", "w", json!({})),
            json!({"metadata": {"namespace": "shop"}}),
        )]),
    );
    node.put(
        &node.path("src/z.yaml"),
        documents(&[crd("Widget"), namespace("shop")]),
    );
    node.run("pack src manifests/site.release --version 1").ok();
    node.apply();
    assert_eq!(node.field("cm/demo", "/data/greeting"), "fleet");
    node.kubectl("get widget w --namespace shop");
}

#[test]
fn the_highest_version_counts_and_two_releases_share_no_path() {
    let node = Node::new();
    node.write("b.release", pack("site", 9, &shop(9)))
        .write("a.release", pack("site", 10, &shop(10)))
        .apply();
    assert!(runs_shop(&node, 10));
    assert_eq!(node.status()["ignored"][0]["path"], "b.release");

    let tools = vec![
        file("web.yaml", &[stamped("web", 1)]),
        file("tool.yaml", &[stamped("tool", 1)]),
    ];
    node.write("tools.release", pack("tools", 1, &tools));
    node.run("check").exits(1).says("both bring web.yaml");
    node.run("apply")
        .exits(1)
        .says("tools 1 and site 10 both bring web.yaml");
    assert!(runs_shop(&node, 10) && !node.exists("cm/tool"));

    let uid = node.uid("cm/web");
    node.write(
        "a.release",
        pack(
            "site",
            11,
            &vec![file("config.yaml", &[stamped("config", 11)])],
        ),
    )
    .apply();
    assert!(node.exists("cm/tool"));
    assert_eq!(
        (node.uid("cm/web"), node.field("cm/web", "/data/version")),
        (uid, json!("1"))
    );
}

#[test]
fn what_a_release_drops_goes_once_it_is_healthy_unless_it_is_in_the_way() {
    let service = |name: &str| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    };
    let node = Node::new();
    ship(
        &node,
        1,
        &vec![file("old.yaml", &[service("old"), stamped("old", 1)])],
    );
    node.apply();
    ship(
        &node,
        2,
        &vec![file(
            "new.yaml",
            &[service("new"), deployment("new", "new:1")],
        )],
    );
    node.run("apply")
        .ok()
        .says("waits until the release site 2 is healthy");
    assert!(node.exists("svc/new") && node.exists("cm/old"));
    node.set_ready("deploy/new");
    node.apply();
    assert!(!node.exists("cm/old"));
}

#[test]
fn the_daemon_follows_the_file_and_tries_a_refused_release_again() {
    let node = Node::new();
    node.set("pruneAfter", "300ms")
        .set("recreateAfter", "300ms");
    let daemon = node.start();
    ship(&node, 1, &shop(1));
    until_standing(&node, "1 applied");
    ship(
        &node,
        2,
        &[shop(2), vec![file("new.yaml", &[refused_object()])]].concat(),
    );
    daemon.wait_for_log("release site failed");
    daemon.stop();

    node.delete("cm/web");
    let daemon = node.start();
    eventually("version 1 has healed", || runs_shop(&node, 1));
    assert_eq!(standing(&node), "1 failed");
    node.create(&namespace("nowhere"));
    eventually("version 2 runs", || runs_shop(&node, 2));
    daemon.wait_for_log("release site 2 is in force");
    node.remove("site.release");
    eventually("all is pruned", || {
        !node.exists("cm/web") && !node.exists("cm/even")
    });
}
