//! Node B misses revision 2, someone edits, and revision 3 reaches B before A.

use serde_json::{Value, json};

use super::{data, image, secret};
use crate::support::fixtures::{config_map, deployment, documents};
use crate::support::{Cluster, Node, eventually};

fn text(first: &str, last: &str) -> String {
    format!("{first}\nb\nc\nd\n{last}\n")
}

/// Every revision changes all but `steady` and the last line of the text. `second` changes only once.
fn revision(number: u32) -> Vec<Value> {
    let word = format!("v{number}");
    let second = format!("v{}", number.min(2));
    let data = json!({"tax": word, "removed": word, "late": word, "steady": "v1", "second": second, "text": text(&word, "e")});
    vec![
        config_map("app", data),
        deployment("web", &format!("web:{number}")),
        secret("login", &word),
    ]
}

fn edit(node: &Node) {
    let data = json!({"tax": "fix", "removed": null, "steady": "fix", "second": "fix", "text": text("v2", "fix")});
    node.patch("cm/app", json!({"data": data}));
    node.patch("secret/login", json!({"stringData": {"password": "fix"}}));
    node.kubectl("set image deploy/web web=web:fix");
}

fn is_as_on_a_single_node(node: &Node, late: &str) -> bool {
    let expected = json!({"tax": "v3", "removed": "v3", "late": late, "steady": "fix", "second": "fix", "text": text("v3", "fix")});
    data(node) == expected
        && image(node, "web") == "web:3"
        && node.field("secret/login", "/data/password") == "djM="
}

fn note(node: &Node) -> Value {
    node.field("cm/app", "/metadata/annotations/manifestd.io~1unmerged")
}

fn two_nodes() -> [Node; 2] {
    let cluster = Cluster::lease();
    ["node-a", "node-b"].map(|name| Node::on(&cluster, name))
}

#[test]
fn the_node_that_has_the_base_finishes_the_merge() {
    let [a, b] = two_nodes();
    a.declare("app.yaml", &revision(1)).apply();
    b.declare("app.yaml", &revision(1)).apply();
    a.declare("app.yaml", &revision(2)).apply();
    edit(&a);
    b.declare("app.yaml", &revision(3)).apply();
    // This edit is newer than revision 3, and stays.
    b.patch("cm/app", json!({"data": {"late": "fix"}}));
    a.declare("app.yaml", &revision(3)).apply();

    assert!(is_as_on_a_single_node(&a, "fix"), "{}", data(&a));
    a.run("history app.yaml").says("web:fix");
    b.apply();
    a.apply();
    for node in [&a, &b] {
        node.assert_settled();
        assert_eq!(node.warnings("app.yaml"), "");
        assert_eq!(
            node.edits("app.yaml"),
            ["data.late", "data.second", "data.steady", "data.text"]
        );
    }
}

#[test]
fn a_marker_that_the_lagging_node_once_had_changes_nothing() {
    let [a, b] = two_nodes();
    a.declare("app.yaml", &revision(1)).apply();
    b.declare("app.yaml", &revision(1)).apply();
    a.declare("app.yaml", &revision(2)).apply();
    edit(&a);
    b.write("app.yaml.skip", "").apply();
    b.remove("app.yaml.skip").apply();
    b.declare("app.yaml", &revision(3)).apply();
    a.declare("app.yaml", &revision(3)).apply();
    assert!(is_as_on_a_single_node(&a, "v3"), "{}", data(&a));
}

#[test]
fn two_daemons_come_to_rest_on_the_same_result() {
    let [a, b] = two_nodes();
    let _on_a = a.declare("app.yaml", &revision(1)).start();
    a.apply();
    let _on_b = b.declare("app.yaml", &revision(1)).start();
    b.apply();
    a.declare("app.yaml", &revision(2)).apply();
    edit(&a);
    b.declare("app.yaml", &revision(3));
    eventually("node B has applied what it can", || {
        data(&b)["late"] == "v3"
    });
    a.declare("app.yaml", &revision(3));

    eventually("node A finishes the merge", || {
        is_as_on_a_single_node(&a, "v3")
    });
    eventually("node B warns no more", || b.warnings("app.yaml").is_empty());
    a.apply();
    b.assert_settled();
    a.assert_settled();
}

#[test]
fn a_drop_in_of_a_bundled_addon_catches_up_too() {
    let [a, b] = two_nodes();
    let ship = |node: &Node, number: u32| {
        node.bundle("app", "1.0.0", documents(&revision(0)))
            .declare("app.yaml.d/10.yaml", &revision(number))
            .apply();
    };
    ship(&a, 1);
    ship(&b, 1);
    ship(&a, 2);
    edit(&a);
    ship(&b, 3);
    ship(&a, 3);
    assert!(is_as_on_a_single_node(&a, "v3"), "{}", data(&a));
}

#[test]
fn the_lagging_node_may_be_two_revisions_ahead_by_then() {
    let [a, b] = two_nodes();
    a.declare("app.yaml", &revision(1)).apply();
    b.declare("app.yaml", &revision(1)).apply();
    a.declare("app.yaml", &revision(2)).apply();
    edit(&a);
    b.declare("app.yaml", &revision(9)).apply();
    b.declare("app.yaml", &revision(3)).apply();
    a.declare("app.yaml", &revision(3)).apply();
    assert!(is_as_on_a_single_node(&a, "v3"), "{}", data(&a));
}

#[test]
fn a_merge_that_no_node_can_finish_does_not_hold_up_later_ones() {
    let [a, b] = two_nodes();
    let ship = |node: &Node, tax: &str, rate: &str| {
        let data = json!({"tax": tax, "rate": rate});
        node.declare("app.yaml", &[config_map("app", data)]).apply();
    };
    ship(&a, "1", "1");
    ship(&b, "1", "1");
    ship(&a, "2", "1");
    a.patch("cm/app", json!({"data": {"tax": "fix"}}));
    ship(&b, "3", "1");
    // The second revision is now on no node.
    a.lose_store();
    ship(&a, "3", "1");
    assert_eq!(data(&a), json!({"tax": "fix", "rate": "1"}));

    ship(&a, "3", "4");
    a.patch("cm/app", json!({"data": {"rate": "fix"}}));
    ship(&b, "3", "5");
    ship(&a, "3", "5");
    assert_eq!(data(&a), json!({"tax": "fix", "rate": "5"}));

    ship(&a, "3", "6");
    ship(&b, "7", "6");
    ship(&a, "7", "6");
    assert_eq!(data(&a), json!({"tax": "7", "rate": "6"}));
    assert_eq!(note(&a), Value::Null);
}

#[test]
fn the_note_goes_even_if_every_edit_stays() {
    let [a, b] = two_nodes();
    let ship = |node: &Node, rate: &str| {
        let data = json!({"tax": "1", "rate": rate});
        node.declare("app.yaml", &[config_map("app", data)]).apply();
    };
    ship(&a, "1");
    ship(&b, "1");
    ship(&a, "2");
    a.patch("cm/app", json!({"data": {"tax": "fix"}}));
    ship(&b, "3");
    assert!(note(&a).is_string());
    assert!(b.warnings("app.yaml").contains("data.tax"));

    ship(&a, "3");
    assert_eq!(data(&a), json!({"tax": "fix", "rate": "3"}));
    assert_eq!(note(&a), Value::Null);
    b.apply();
    assert_eq!(b.warnings("app.yaml"), "");
}
