//! Commands beside a running daemon, and beside each other.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{fixtures::*, *};

fn node_with_a_file() -> Node {
    let node = Node::new();
    node.declare("web.yaml", &[config_map("web", json!({"a": "1"}))]);
    node
}

#[test]
fn the_socket_is_its_owners_alone_and_goes_with_the_daemon() {
    let node = Node::offline();
    let socket = node.state_dir().join("control.sock");
    let daemon = node.start();
    eventually("only the owner may connect", || {
        fs::metadata(&socket).unwrap().permissions().mode() & 0o777 == 0o600
    });
    daemon.stop();
    assert!(!socket.exists());
}

#[test]
fn a_state_directory_too_deep_for_a_socket_address_works() {
    let node = node_with_a_file();
    node.set("stateDir", node.path(&"deep/".repeat(40)));
    let daemon = Daemon::spawn(&mut node.command("run"));
    daemon.wait_for_log("is watching");
    node.apply();
    assert_eq!(node.addon("web.yaml")["state"], "applied");
}

#[test]
fn a_killed_daemons_socket_stops_neither_a_command_nor_the_next_daemon() {
    let node = node_with_a_file();
    node.start().kill();
    node.apply();
    assert!(node.exists("cm/web"));
    node.start().stop();
}

#[test]
fn a_second_daemon_is_refused_and_the_first_goes_on() {
    let node = node_with_a_file();
    let daemon = node.start();
    node.run("run").exits(2).says("another manifestd is using");
    node.apply();
    daemon.stop();
}

#[test]
fn with_other_settings_a_writer_is_refused_and_a_reader_previews() {
    let node = node_with_a_file();
    let _daemon = node.start();
    node.apply();
    node.put(
        &node.path("staged/web.yaml"),
        documents(&[config_map("web", json!({"a": "2"}))]),
    );

    node.run("apply --dir staged")
        .exits(2)
        .says("other settings than this command (dir)");
    assert_eq!(
        node.json("plan --dir staged")["changes"][0]["action"],
        "update"
    );
    assert_eq!(node.field("cm/web", "/data/a"), "1");
}

#[test]
fn a_writer_right_after_an_edit_of_the_settings_is_not_refused() {
    let node = Node::new();
    node.declare(
        "web.yaml",
        &[config_map("web", json!({"site": "%{SITE}%"}))],
    );
    let _daemon = node.start();
    for site in ["harbour", "airport", "station"] {
        node.set("vars.SITE", site).apply();
        assert_eq!(node.field("cm/web", "/data/site"), site);
    }
}

#[test]
fn writers_without_a_daemon_take_turns() {
    let node = node_with_a_file();
    let mut commands = [(); 3].map(|()| node.command("apply -o json"));
    let changed: u64 = std::thread::scope(|scope| {
        let runs = commands
            .each_mut()
            .map(|command| scope.spawn(|| run(command).ok().json()));
        runs.into_iter()
            .map(|run| run.join().unwrap()["changed"].as_u64().unwrap())
            .sum()
    });
    assert_eq!(changed, 1);
}

#[test]
fn a_reader_does_not_wait_for_a_frozen_daemon() {
    let node = node_with_a_file();
    let mut daemon = node.start();
    node.apply();
    daemon.signal(Signal::SIGSTOP);
    assert_eq!(node.addon("web.yaml")["state"], "applied");
}

#[test]
fn a_reader_does_not_wait_for_a_pass_and_a_writer_does() {
    let node = node_with_a_file();
    // A kustomize that stands still holds the daemon's pass. The commands have the real one.
    let held = node.path("held");
    let script = format!(
        "#!/bin/sh\ntouch {0}\nwhile [ -e {0} ]; do sleep 0.1; done\nexec {1} \"$@\"\n",
        held.display(),
        tool("kustomize").display()
    );
    node.put(&node.path("bin/kustomize"), script);
    fs::set_permissions(
        node.path("bin/kustomize"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    node.declare("shop/map.yaml", &[config_map("shop", json!({}))]);
    node.write("shop/kustomization.yaml", "resources: [map.yaml]\n");
    let path = format!("{}:/usr/bin:/bin", node.path("bin").display());
    let _daemon = Daemon::spawn(node.command("run").env("PATH", path));
    eventually("the pass is under way", || held.exists());

    let mut writer = Process::start(&mut node.command("apply"));
    assert_eq!(node.addon("shop")["state"], "pending");
    assert!(writer.is_running(), "{}", writer.log());

    eventually("the writer has its turn", || {
        let _ = fs::remove_file(&held);
        !writer.is_running()
    });
    assert!(writer.wait().success(), "{}", writer.log());
    assert!(node.exists("cm/shop"));
}
