//! The daemon's life: starting early, reloading, idling and stopping.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{SilentServer, repository};
use crate::support::{fixtures::*, *};

/// systemd's end of the notification socket.
struct Supervisor(UnixDatagram);

impl Supervisor {
    fn start(node: &Node) -> (Self, Daemon) {
        let socket = UnixDatagram::bind(node.path("notify")).unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut command = node.command("run");
        command
            .env("NOTIFY_SOCKET", node.path("notify"))
            .env("WATCHDOG_USEC", "900000");
        (Self(socket), Daemon::spawn(&mut command))
    }

    fn receive(&self) -> Option<String> {
        let mut buffer = [0; 4096];
        let length = self.0.recv(&mut buffer).ok()?;
        Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
    }

    /// Passes over what comes before `text`.
    #[track_caller]
    fn expect(&self, text: &str) {
        eventually(text, || {
            std::iter::from_fn(|| self.receive()).any(|message| message.contains(text))
        });
    }
}

fn site_node() -> Node {
    let node = Node::new();
    node.declare(
        "web.yaml",
        &[config_map("web", json!({"site": "%{SITE}%"}))],
    )
    .set("vars.SITE", "harbour");
    node
}

#[track_caller]
fn wait_for_site(node: &Node, site: &str) {
    eventually(site, || {
        node.try_get("cm/web")
            .is_some_and(|map| map["data"]["site"] == site)
    });
}

#[test]
fn it_is_ready_before_its_kubeconfig_exists_and_applies_once_it_does() {
    let node = site_node();
    node.set("kubeconfig", node.path("later/kubeconfig"));
    let (systemd, mut daemon) = Supervisor::start(&node);
    systemd.expect("READY=1");
    systemd.expect("STATUS=Waiting for the cluster");

    node.put(
        &node.path("later/kubeconfig"),
        fs::read(node.kubeconfig()).unwrap(),
    );
    systemd.expect("STATUS=Addons: 1 applied");
    wait_for_site(&node, "harbour");

    daemon.signal(Signal::SIGHUP);
    systemd.expect("RELOADING=1");
    systemd.expect("READY=1");
    daemon.signal(Signal::SIGTERM);
    systemd.expect("STOPPING=1");
    assert!(daemon.wait().success());
}

#[test]
fn a_pass_that_waits_on_a_silent_server_feeds_the_watchdog_and_can_be_stopped() {
    let node = Node::offline();
    let server = SilentServer::behind(&node);
    let (systemd, mut daemon) = Supervisor::start(&node);
    let _connection = server.next_caller();
    while systemd.receive().is_some() {}
    for _ in 0..3 {
        systemd.expect("WATCHDOG=1");
    }
    daemon.signal(Signal::SIGTERM);
    systemd.expect("STOPPING=1");
    assert!(daemon.wait().success());
    assert!(
        !daemon.log().contains("cluster"),
        "it waited for the request's deadline:\n{}",
        daemon.log()
    );
}

#[test]
fn a_supervisor_that_has_gone_holds_nothing_up() {
    let node = site_node();
    let (systemd, daemon) = Supervisor::start(&node);
    systemd.expect("READY=1");
    drop(systemd);
    node.set("vars.SITE", "airport");
    wait_for_site(&node, "airport");
    daemon.stop();
}

#[test]
fn changed_settings_take_effect_and_bad_ones_are_logged_once_and_left_aside() {
    let node = site_node();
    let mut daemon = node.start();
    node.set("vars.SITE", "airport");
    wait_for_site(&node, "airport");

    node.set("pruneAftr", "1s").set("vars.SITE", "station");
    daemon.wait_for_log("keeping the last good settings");
    daemon.signal(Signal::SIGHUP);
    node.declare(
        "more.yaml",
        &[config_map("more", json!({"site": "%{SITE}%"}))],
    );
    eventually("files are still applied", || node.exists("cm/more"));
    assert_eq!(node.field("cm/more", "/data/site"), "airport");

    node.unset("pruneAftr");
    wait_for_site(&node, "station");
    assert_eq!(daemon.stop().matches("pruneAftr").count(), 1);
}

#[test]
fn a_settings_drop_in_in_a_new_directory_is_noticed_and_so_are_its_changes() {
    let node = site_node();
    let _daemon = node.start();
    for site in ["airport", "station"] {
        node.put(
            &node.path("etc/config.yaml.d/site.yaml"),
            format!("vars: {{SITE: {site}}}"),
        );
        wait_for_site(&node, site);
    }
}

#[test]
fn half_a_settings_file_is_not_taken_up() {
    let node = site_node();
    let _daemon = node.start();
    wait_for_site(&node, "harbour");
    let settings = fs::read_to_string(node.config())
        .unwrap()
        .replace("harbour", "airport");
    let (first, rest) = settings.split_at(settings.rfind("port").unwrap());

    let mut file = fs::OpenOptions::new()
        .write(true)
        .open(node.config())
        .unwrap();
    file.write_all(first.as_bytes()).unwrap();
    file.set_len(first.len() as u64).unwrap();
    node.declare("more.yaml", &[config_map("more", json!({}))]);
    eventually("a pass has run", || node.exists("cm/more"));
    assert_eq!(node.field("cm/web", "/data/site"), "harbour");

    file.write_all(rest.as_bytes()).unwrap();
    drop(file);
    wait_for_site(&node, "airport");
}

#[test]
fn another_directory_is_watched_after_a_reload() {
    let node = site_node();
    let daemon = node.start();
    wait_for_site(&node, "harbour");
    fs::create_dir(node.path("base")).unwrap();
    node.set("baseDirs", [node.path("base")]);
    daemon.wait_for_log("settings reloaded");
    node.apply();
    node.put(
        &node.path("base/more.yaml"),
        documents(&[config_map("more", json!({}))]),
    );
    eventually("the new directory's file is applied", || {
        node.exists("cm/more")
    });
}

#[test]
fn an_idle_daemon_sends_logs_and_writes_nothing() {
    let node = site_node();
    let daemon = node.start();
    node.apply();
    let audit = node.audit();
    let traces = || {
        let files = walkdir::WalkDir::new(node.state_dir())
            .into_iter()
            .flatten();
        let written: Option<SystemTime> = files
            .filter_map(|file| file.metadata().ok()?.modified().ok())
            .max();
        (audit.requests().len(), daemon.log(), written)
    };
    // The events of its own writes may still bring a pass, so this looks for one quiet spell.
    eventually("three seconds pass without a trace", || {
        let before = traces();
        std::thread::sleep(Duration::from_secs(3));
        traces() == before
    });
}

#[test]
fn a_failure_that_repeats_is_logged_once() {
    let node = Node::new();
    node.write("bad.yaml", "kind: [");
    let daemon = node.start();
    for name in ["one", "two", "three"] {
        node.declare(&format!("{name}.yaml"), &[config_map(name, json!({}))]);
        eventually(name, || node.exists(&format!("cm/{name}")));
    }
    let log = daemon.stop();
    assert_eq!(
        log.lines().filter(|line| line.contains("bad.yaml")).count(),
        1,
        "{log}"
    );
}

#[test]
fn the_shipped_settings_file_is_valid_with_and_without_its_comment_signs() {
    let shipped = fs::read_to_string(repository("packaging/config.yaml")).unwrap();
    let is_prose = |line: &&str| line.starts_with("# ") && !line.starts_with("#  ");
    let settings = shipped
        .lines()
        .filter(|line| !is_prose(line))
        .map(|line| line.trim_start_matches('#'));
    let node = Node::offline();
    for text in [shipped.clone(), settings.collect::<Vec<_>>().join("\n")] {
        node.put(&node.config(), text);
        node.run("check manifests --dir manifests --state-dir state --kubeconfig kubeconfig")
            .ok();
    }
}
