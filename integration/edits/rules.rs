//! Who wins when an edit meets a change of ours: a test for each row of the table in docs/live-edits.md.

use serde_json::{Value, json};

use super::{app, assert_mentions, colour, edit_colour, node_with, object_status, saved, ship};
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment};

fn two_keys(colour: &str, size: &str) -> Value {
    config_map("app", json!({"colour": colour, "size": size}))
}

/// Seven lines, of which the first and the last can change without overlap.
fn page(first: &str, last: &str) -> String {
    format!("{first}\nb\nc\nd\ne\nf\n{last}\n")
}

#[test]
fn an_edit_alone_causes_no_write() {
    let node = node_with(&[app("red")]);
    edit_colour(&node, "mine");
    let audit = node.audit();
    node.apply();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(colour(&node), "mine");
    let edit = &object_status(&node, "app.yaml", "app")["edits"][0];
    assert_eq!(edit["path"], "data.colour");
    assert_eq!(edit["manager"], "kubectl-patch");
}

#[test]
fn a_change_rolls_out_beside_an_edit() {
    let node = node_with(&[two_keys("red", "1")]);
    edit_colour(&node, "mine");
    node.declare("app.yaml", &[two_keys("red", "2")]).apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "size": "2"})
    );
    node.assert_settled();
}

#[test]
fn a_removed_key_goes_unless_it_was_edited() {
    let node = node_with(&[config_map(
        "app",
        json!({"colour": "red", "size": "1", "shape": "round"}),
    )]);
    edit_colour(&node, "mine");
    node.declare("app.yaml", &[config_map("app", json!({"shape": "round"}))])
        .apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "shape": "round"})
    );
}

#[test]
fn a_removed_key_goes_though_another_manager_applied_the_same_value() {
    let node = node_with(&[two_keys("red", "1")]);
    node.apply_as("kubectl", &two_keys("red", "1"));
    node.declare("app.yaml", &[app("red")]).apply();
    assert_eq!(node.field("cm/app", "/data"), json!({"colour": "red"}));
}

#[test]
fn a_key_removed_from_string_data_goes() {
    let secret = |data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "app"}, "stringData": data});
    let node = node_with(&[secret(json!({"old": "a", "new": "b"}))]);
    node.declare("app.yaml", &[secret(json!({"new": "b"}))])
        .apply();
    assert_eq!(node.field("secret/app", "/data"), json!({"new": "Yg=="}));
}

#[test]
fn an_edit_inside_a_removed_list_item_is_kept_or_saved() {
    let mut with_helper = deployment("app", "app:1");
    let containers = with_helper["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap();
    containers.push(json!({"name": "helper", "image": "helper:1"}));
    let node = node_with(&[with_helper]);
    node.kubectl("set env deploy/app -c helper TOKEN=hand-made");

    node.declare("app.yaml", &[deployment("app", "app:1")])
        .apply();
    let helper = node.container("deploy/app", "helper");
    assert!(
        helper.to_string().contains("hand-made") || saved(&node, "app.yaml").contains("hand-made")
    );
    node.assert_settled();
}

#[test]
fn distant_lines_of_one_value_merge() {
    let node = node_with(&[app(&page("a", "g"))]);
    edit_colour(&node, &page("mine", "g"));
    node.declare("app.yaml", &[app(&page("a", "ours"))]).apply();
    assert_eq!(colour(&node), page("mine", "ours"));
    assert_eq!(node.edits("app.yaml"), ["data.colour"]);
    node.assert_settled();
}

#[test]
fn a_long_value_whose_every_line_changes_merges_with_an_edit() {
    let long = |first: &str, prefix: &str| {
        let lines: String = (0..60_000)
            .map(|line| format!("{prefix}{line}\n"))
            .collect();
        format!("{first}\n\n{lines}")
    };
    let node = node_with(&[app(&long("title", "a"))]);
    edit_colour(&node, &long("mine", "a"));
    node.declare("app.yaml", &[app(&long("title", "b"))]);
    node.run("plan").exits(1).says("+b59999");
    node.apply();
    assert!(colour(&node) == long("mine", "b"));
}

#[test]
fn a_merged_value_is_still_an_edit_after_the_store_is_lost() {
    let node = Node::new();
    ship(&node, 1, &[app(&page("a", "1"))]).apply();
    edit_colour(&node, &page("mine", "1"));
    ship(&node, 2, &[app(&page("a", "2"))]).apply();
    ship(node.lose_store(), 3, &[app(&page("a", "3"))]).apply();
    assert_eq!(colour(&node), page("mine", "2"));
    assert_mentions(&node.warnings("app"), &["data.colour"]);
}

#[test]
fn overlapping_lines_go_to_a_file_but_not_to_an_upgrade() {
    let node = node_with(&[app(&page("a", "g"))]);
    let bundled = |first| config_map("bundled", json!({"colour": page(first, "g")}));
    ship(&node, 1, &[bundled("a")]).apply();
    for object in ["cm/app", "cm/bundled"] {
        node.patch(object, json!({"data": {"colour": page("mine", "g")}}));
    }

    ship(&node, 2, &[bundled("ours")])
        .declare("app.yaml", &[app(&page("ours", "g"))])
        .apply();
    assert_eq!(colour(&node), page("ours", "g"));
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
    assert_eq!(node.field("cm/bundled", "/data/colour"), page("mine", "g"));
}

#[test]
fn a_merge_that_would_break_yaml_is_not_made() {
    let node = Node::new();
    let settings = |text: &str| config_map("app", json!({"settings.yaml": text}));
    let base = "first: &shared 1\nb: 2\nc: 3\nd: 4\ne: 5\nf: 6\nlast: 7\n";
    // Each side is valid, but one drops the anchor that the other starts to use.
    let mine = base.replace("&shared 1", "1");
    ship(&node, 1, &[settings(base)]).apply();
    node.patch("cm/app", settings(&mine));
    ship(
        &node,
        2,
        &[settings(&base.replace("last: 7", "last: *shared"))],
    )
    .apply();
    assert_eq!(node.field("cm/app", "/data/settings.yaml"), mine);
    assert_mentions(&node.warnings("app"), &["settings.yaml"]);
}

#[test]
fn a_newer_change_of_the_file_wins_and_saves_the_edit() {
    let node = node_with(&[app("red")]);
    edit_colour(&node, "mine");
    let applied = node.declare("app.yaml", &[app("blue")]).apply();

    assert_eq!(colour(&node), "blue");
    assert_eq!(applied["changes"][0]["displaced"][0]["live"], "mine");
    assert_mentions(&saved(&node, "app.yaml"), &["data.colour", "mine"]);
    assert_mentions(&node.events("Displaced").concat(), &["data.colour"]);
    assert!(node.edits("app.yaml").is_empty());
}

#[test]
fn a_newer_change_of_the_file_brings_back_a_removed_key() {
    let node = node_with(&[two_keys("red", "1")]);
    node.patch("cm/app", json!({"data": {"colour": null}}));
    node.declare("app.yaml", &[two_keys("blue", "1")]).apply();
    assert_eq!(colour(&node), "blue");
}

#[test]
fn a_drop_in_wins_its_own_field_even_during_an_upgrade() {
    let node = Node::new();
    ship(&node, 1, &[two_keys("red", "1")]).apply();
    node.patch(
        "cm/app",
        json!({"data": {"colour": "mine", "size": "mine"}}),
    );

    node.write(
        "app.yaml.d/colour.yaml",
        "kind: ConfigMap\nmetadata: {name: app}\ndata: {colour: green}\n",
    );
    ship(&node, 2, &[two_keys("blue", "2")]).apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "green", "size": "mine"})
    );
}

#[test]
fn a_changed_setting_wins() {
    let node = Node::new();
    node.set("vars.COLOUR", "red")
        .declare("app.yaml", &[app("%{COLOUR}%")])
        .apply();
    edit_colour(&node, "mine");
    node.set("vars.COLOUR", "blue").apply();
    assert_eq!(colour(&node), "blue");
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
}

#[test]
fn an_upgrade_loses_with_a_warning_and_diff_shows_both_values() {
    let node = Node::new();
    ship(&node, 1, &[app("red")]).apply();
    edit_colour(&node, "mine");
    ship(&node, 2, &[app("blue")]).apply();

    assert_eq!(colour(&node), "mine");
    assert_mentions(&node.warnings("app"), &["data.colour"]);
    node.run("diff").exits(1).says("blue").says("mine");
}

#[test]
fn an_edit_wins_over_a_change_made_under_a_skip_marker() {
    let node = node_with(&[two_keys("red", "1")]);
    node.write("app.yaml.skip", "").apply();
    node.declare("app.yaml", &[two_keys("blue", "2")]).apply();
    edit_colour(&node, "mine");
    assert_eq!(node.field("cm/app", "/data/size"), "1");

    node.remove("app.yaml.skip").apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "size": "2"})
    );
    assert_mentions(&node.warnings("app.yaml"), &["data.colour"]);
}

#[test]
fn a_field_edited_back_is_ours_again() {
    let node = Node::new();
    ship(&node, 1, &[app("red")]).apply();
    edit_colour(&node, "mine");
    node.apply();
    edit_colour(&node, "red");
    assert!(node.edits("app").is_empty());
    ship(&node, 2, &[app("blue")]).apply();
    assert_eq!(colour(&node), "blue");
}

#[test]
fn an_edit_that_an_upgrade_happens_to_match_follows_the_next_upgrade() {
    let node = Node::new();
    ship(&node, 1, &[app("red")]).apply();
    edit_colour(&node, "blue");
    ship(&node, 2, &[app("blue")]).apply();
    assert!(node.edits("app").is_empty());
    assert_eq!(node.warnings("app"), "");
    ship(&node, 3, &[app("green")]).apply();
    assert_eq!(colour(&node), "green");
}

#[test]
fn removing_a_drop_in_wins_over_an_older_edit() {
    let node = Node::new();
    node.write(
        "app.yaml.d/colour.yaml",
        "kind: ConfigMap\nmetadata: {name: app}\ndata: {colour: green}\n",
    );
    ship(&node, 1, &[app("red")]).apply();
    edit_colour(&node, "mine");
    node.remove("app.yaml.d/colour.yaml").apply();
    assert_eq!(colour(&node), "red");
    assert_mentions(&saved(&node, "app"), &["mine"]);
}

#[test]
fn an_edit_is_kept_when_a_file_changes_the_object_and_moves_it_at_once() {
    let node = node_with(&[two_keys("red", "1")]);
    edit_colour(&node, "mine");
    node.remove("app.yaml")
        .declare("moved.yaml", &[two_keys("red", "2")])
        .apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "size": "2"})
    );
}

#[test]
fn an_edit_is_kept_when_the_managed_fields_are_cleared() {
    let node = Node::new();
    ship(&node, 1, &[two_keys("red", "1")]).apply();
    node.patch(
        "cm/app",
        json!({"metadata": {"managedFields": [{}]}, "data": {"colour": "mine"}}),
    );
    ship(&node, 2, &[two_keys("blue", "2")]).apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "mine", "size": "2"})
    );
}
