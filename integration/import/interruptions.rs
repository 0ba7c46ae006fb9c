//! An import that stops halfway, with a daemon running that acts on whatever it finds.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use super::old_deployer::{OldDeployer, files_in};
use crate::support::{fixtures::*, *};

const FILES: usize = 12;

fn edited_server(node: &Node) -> OldDeployer<'_> {
    let mut k3s = OldDeployer::new(node, "k3s");
    for number in 0..FILES {
        k3s.declare(
            &format!("{number:02}.yaml"),
            &[config_map(
                &format!("c{number}"),
                json!({"key": "declared"}),
            )],
        );
    }
    k3s.start();
    for number in 1..FILES {
        node.patch(&format!("cm/c{number}"), json!({"data": {"key": "edited"}}));
    }
    // This way of editing strips the marks of k3s.
    node.kubectl_with(
        "replace -f -",
        config_map("c0", json!({"key": "edited"})).to_string(),
    );
    k3s
}

fn assert_imported(node: &Node, k3s: &mut OldDeployer) {
    k3s.start();
    assert_eq!(k3s.marked(), [""; 0]);
    node.apply();
    for addon in node.status()["addons"].as_array().unwrap() {
        assert_eq!(addon["state"], "applied", "{addon}");
        assert_eq!(
            addon["objects"][0]["edits"][0]["path"], "data.key",
            "{addon}"
        );
    }
    assert_eq!(
        files_in(&node.dir())
            .iter()
            .filter(|name| !name.starts_with('.'))
            .count(),
        FILES
    );
}

#[test]
fn killed_at_each_kind_of_step_it_can_be_run_again() {
    let node = Node::new();
    let mut k3s = edited_server(&node);
    let before = k3s.objects();
    let has = |object: &str, label: &str| !node.get(object)["metadata"]["labels"][label].is_null();
    let stops: [&dyn Fn() -> bool; 4] = [
        &|| has("cm/c0", "objectset.rio.cattle.io/hash"),
        &|| node.dir().join("02.yaml").exists(),
        &|| k3s.dir().join("02.yaml.skip").exists(),
        &|| has("cm/c1", "manifestd.io/managed"),
    ];
    for has_come_so_far in stops {
        let mut import = Process::start(&mut node.command(&k3s.import_line("--yes")));
        let deadline = Instant::now() + Duration::from_secs(120);
        // The steps follow each other too fast for `eventually`.
        while import.is_running() && !has_come_so_far() {
            assert!(
                Instant::now() < deadline,
                "the import hangs:\n{}",
                import.log()
            );
            std::thread::sleep(Duration::from_millis(1));
        }
        drop(import);
        node.apply();
        assert_eq!(k3s.objects(), before);
    }
    k3s.import("--yes").ok();
    assert_imported(&node, &mut k3s);
    assert_eq!(k3s.objects(), before);
}

#[test]
fn a_daemon_that_sees_the_copies_before_the_adoption_displaces_no_edit() {
    let node = Node::new();
    let mut k3s = edited_server(&node);
    let before = k3s.objects();
    let _daemon = node.start();

    let in_the_way = k3s.dir().join("05.yaml.skip");
    fs::create_dir(&in_the_way).unwrap();
    k3s.import("--yes")
        .exits(2)
        .says("05.yaml.skip")
        .says("run the import again");
    node.apply();
    assert_eq!(node.addon("00.yaml")["state"], "foreign");
    assert_eq!(k3s.objects(), before);

    fs::remove_dir(in_the_way).unwrap();
    k3s.import("--yes").ok();
    assert_imported(&node, &mut k3s);
    assert_eq!(k3s.objects(), before);
}

/// Adopting takes two requests: the first makes the old marks ours, so that the second can remove them.
#[test]
fn an_object_stays_foreign_until_its_old_marks_are_gone() {
    let node = Node::new();
    let mut k3s = OldDeployer::new(&node, "k3s");
    let declared = [config_map("web", json!({"key": "declared"}))];
    k3s.declare("web.yaml", &declared);
    k3s.start();
    node.patch("cm/web", json!({"data": {"key": "edited"}}));
    let labels = node.field("cm/web", "/metadata/labels");
    node.apply_as(
        "manifestd",
        &with(
            config_map("web", json!({})),
            json!({"metadata": {"labels": labels}}),
        ),
    );

    node.declare("web.yaml", &declared).apply();
    assert_eq!(node.addon("web.yaml")["state"], "foreign");
    k3s.import("--yes").ok();
    assert_eq!(
        (node.field("cm/web", "/data/key"), k3s.marked()),
        (json!("edited"), vec![])
    );
}
