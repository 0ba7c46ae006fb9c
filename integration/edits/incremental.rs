//! When an addon changes, the daemon makes an incremental pass whose scope is that addon.
//! The addons outside the scope must still get all that a full pass would give them.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use serde_json::json;

use super::{app, colour, edit_colour};
use crate::support::fixtures::{annotated, config_map, deployment, documents};
use crate::support::{Node, eventually, throughout};

#[test]
fn the_timers_of_other_addons_run_out_while_one_keeps_changing() {
    let node = Node::new();
    let others = ["old", "deleted"].map(|name| config_map(name, json!({})));
    node.set("pruneAfter", "2s")
        .set("recreateAfter", "2s")
        .declare("app.yaml", &[app("0")]);
    node.declare("old.yaml", &others[..1])
        .declare("deleted.yaml", &others[1..])
        .apply();
    let _daemon = node.start();
    node.apply();

    node.remove("old.yaml").delete("cm/deleted");
    let mut round = 0;
    eventually("one is pruned and the other is back", || {
        round += 1;
        node.declare("app.yaml", &[app(&round.to_string())]);
        !node.exists("cm/old") && node.exists("cm/deleted")
    });
    let last = round.to_string();
    eventually("the last change has arrived", || colour(&node) == last);
}

#[test]
fn a_change_that_leaves_an_addon_unhealthy_holds_up_those_that_depend_on_it() {
    let node = Node::new();
    let user = |colour: &str| annotated(app(colour), "manifestd.io/depends-on", "web.yaml");
    let _daemon = node
        .declare("web.yaml", &[deployment("web", "web:1")])
        .declare("app.yaml", &[user("red")])
        .start();
    eventually("the Deployment is there", || node.exists("deploy/web"));
    node.set_all_ready();
    eventually("its user follows", || colour(&node) == "red");

    node.declare("web.yaml", &[deployment("web", "web:2")]);
    eventually("the image changes", || {
        node.container("deploy/web", "web")["image"] == "web:2"
    });
    node.declare("app.yaml", &[user("blue")]);
    throughout(Duration::from_secs(1), "its user waits", || {
        colour(&node) == "red"
    });
    node.set_all_ready();
    eventually("its user follows again", || colour(&node) == "blue");
}

#[test]
fn an_edit_reaches_the_record_and_survives_a_change_of_content() {
    let node = Node::new();
    let two = |size: &str| config_map("app", json!({"colour": "red", "size": size}));
    let _daemon = node.declare("app.yaml", &[two("1")]).start();
    eventually("it has a record", || node.record("app.yaml").is_some());

    edit_colour(&node, "mine");
    eventually("the record counts the edit", || {
        node.record("app.yaml").unwrap()["status"]["edits"] == 1
    });
    node.declare("app.yaml", &[two("2")]);
    eventually("the rest rolls out", || {
        node.field("cm/app", "/data") == json!({"colour": "mine", "size": "2"})
    });
}

#[test]
fn a_file_that_has_long_been_untouched_is_read_again_whatever_its_size_and_time() {
    let node = Node::new();
    node.declare("app.yaml", &[app("red")])
        .declare("app.yaml.d/10.yaml", &[app("one")]);
    let _daemon = node.start();
    eventually("it is applied", || colour(&node) == "one");
    throughout(Duration::from_millis(2500), "it stays", || {
        colour(&node) == "one"
    });
    node.declare("other.yaml", &[config_map("other", json!({}))]);
    eventually("another scan has seen it untouched", || {
        node.exists("cm/other")
    });

    let drop_in = node.dir().join("app.yaml.d/10.yaml");
    let time = drop_in.metadata().unwrap().modified().unwrap();
    let open = File::options().append(true).open(&drop_in).unwrap();
    fs::write(&drop_in, documents(&[app("two")])).unwrap();
    open.set_modified(time).unwrap();
    drop(open);
    eventually("the drop-in is read again", || colour(&node) == "two");
}

#[test]
fn an_object_that_is_deleted_again_waits_again() {
    let node = Node::new();
    let _daemon = node
        .set("recreateAfter", "3s")
        .declare("app.yaml", &[app("red")])
        .start();
    for _ in 0..2 {
        eventually("it is there", || node.exists("cm/app"));
        throughout(Duration::from_millis(500), "it stays", || {
            node.exists("cm/app")
        });
        let deleted = Instant::now();
        node.delete("cm/app");
        eventually("it is back", || node.exists("cm/app"));
        assert!(deleted.elapsed() >= Duration::from_secs(3));
    }
}
