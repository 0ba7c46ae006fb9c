//! `manifestd.io/mode`. The default, `preserve`, is what all other tests here use.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{app, assert_mentions, colour, edit_colour, node_with, saved};
use crate::support::fixtures::annotated;
use crate::support::{Node, eventually};

fn in_mode(mode: &str, colour: &str) -> Value {
    annotated(app(colour), "manifestd.io/mode", mode)
}

#[test]
fn enforce_saves_and_undoes_changes_and_removals() {
    let node = node_with(&[in_mode("enforce", "red")]);
    let _daemon = node.start();
    node.apply();

    edit_colour(&node, "mine");
    eventually("the change is undone", || colour(&node) == "red");
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
    node.patch("cm/app", json!({"data": null}));
    eventually("the removal is undone", || colour(&node) == "red");
}

#[test]
fn enforce_backs_off_from_a_repeated_edit_and_still_undoes_it() {
    let node = node_with(&[in_mode("enforce", "red")]);
    let _daemon = node.start();
    node.apply();

    let start = Instant::now();
    let mut rounds = 0;
    while start.elapsed() < Duration::from_secs(3) {
        if colour(&node) == "red" {
            edit_colour(&node, "theirs");
            rounds += 1;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(rounds < 15, "{rounds} rounds in three seconds");
    eventually("the declared value is back", || colour(&node) == "red");
}

#[test]
fn switching_to_enforce_undoes_an_earlier_edit() {
    let node = node_with(&[in_mode("preserve", "red")]);
    edit_colour(&node, "mine");
    node.apply();
    assert_eq!(colour(&node), "mine");
    node.declare("app.yaml", &[in_mode("enforce", "red")])
        .apply();
    assert_eq!(colour(&node), "red");
    node.assert_settled();
}

#[test]
fn the_mode_cannot_be_changed_on_the_live_object() {
    let node = node_with(&[in_mode("enforce", "red")]);
    node.patch("cm/app", in_mode("preserve", "mine"));
    node.apply();
    assert_eq!(colour(&node), "red");
}

#[test]
fn create_only_creates_and_never_updates() {
    let node = node_with(&[in_mode("create-only", "red")]);
    node.declare("app.yaml", &[in_mode("create-only", "blue")])
        .apply();
    assert_eq!(colour(&node), "red");
    node.assert_settled();

    node.delete("cm/app");
    node.apply();
    assert_eq!(colour(&node), "blue");
}

#[test]
fn create_only_leaves_an_object_that_was_there() {
    let node = Node::new();
    node.create(&app("mine"));
    node.declare("app.yaml", &[in_mode("create-only", "red")])
        .apply();
    assert_eq!(colour(&node), "mine");
}

#[test]
fn a_mistyped_mode_fails_and_lists_the_modes() {
    let node = Node::new();
    node.declare("app.yaml", &[in_mode("enforced", "red")])
        .run("apply")
        .exits(1)
        .says("manifestd.io/mode")
        .says("create-only");
    assert!(!node.exists("cm/app"));
}
