//! What `metrics.listen` serves.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::SilentServer;
use crate::releases::site::{ship, shop};
use crate::support::{fixtures::*, *};

/// The head and the body of the answer, if anything listens.
fn get(port: u16, path: &str) -> Option<(String, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    answer
        .split_once("\r\n\r\n")
        .map(|(head, body)| (head.into(), body.into()))
}

/// The metrics, once they have this line.
#[track_caller]
pub(super) fn scrape_until(port: u16, sample: &str) -> String {
    eventually_some(sample, || {
        get(port, "/metrics").filter(|(_, body)| body.lines().any(|line| line == sample))
    })
    .1
}

pub(super) fn listen(node: &Node) -> u16 {
    let port = free_port();
    node.set("metrics.listen", format!("127.0.0.1:{port}"));
    port
}

#[test]
fn metrics_say_which_release_is_in_force() {
    let node = Node::new();
    ship(&node, 1, &shop(1));
    let port = listen(&node);
    let _daemon = node.start();
    scrape_until(
        port,
        r#"manifestd_release_info{name="site",version="1",state="applied"} 1"#,
    );
    node.write("site.release", "");
    scrape_until(
        port,
        r#"manifestd_release_info{name="site",version="1",state="failed"} 1"#,
    );
}

#[test]
fn metrics_follow_states_edits_and_settings() {
    let node = Node::new();
    node.declare("web.yaml", &[config_map("web", json!({"a": "1"}))])
        .write("a \"b\\.yaml", "kind: [");
    let port = listen(&node);
    let _daemon = node.start();
    let text = scrape_until(
        port,
        r#"manifestd_addon_state{addon="web.yaml",state="applied"} 1"#,
    );
    for sample in [
        r#"manifestd_addon_state{addon="a \"b\\.yaml",state="failed"} 1"#,
        "manifestd_cluster_reachable 1",
    ] {
        assert!(text.contains(sample), "{text}");
    }
    assert!(
        !text.contains("manifestd_passes_total 0") && !text.contains("manifestd_writes_total 0"),
        "{text}"
    );

    node.patch("cm/web", json!({"data": {"a": "2"}}));
    scrape_until(port, r#"manifestd_addon_edits{addon="web.yaml"} 1"#);
    node.set("nonsense", true);
    scrape_until(port, "manifestd_settings_valid 0");
    assert!(get(port, "/").unwrap().0.starts_with("HTTP/1.1 404"));
}

#[test]
fn a_failed_mount_shows_in_the_metrics_while_it_lasts() {
    let node = Node::new();
    node.declare(
        "web.yaml",
        &[config_map("web", json!({})), namespace("orphan")],
    )
    .apply();
    node.declare("web.yaml", &[config_map("web", json!({}))])
        .apply();
    let port = listen(&node);
    let _daemon = node.start();
    scrape_until(port, "manifestd_orphaned_objects 1");

    std::fs::rename(node.dir(), node.path("unmounted")).unwrap();
    assert!(
        scrape_until(port, "manifestd_mount_suspect 1").contains("manifestd_orphaned_objects 1")
    );
    std::fs::rename(node.path("unmounted"), node.dir()).unwrap();
    scrape_until(port, "manifestd_mount_suspect 0");
}

#[test]
fn metrics_are_served_during_a_pass_and_past_a_silent_client() {
    let node = Node::offline();
    let server = SilentServer::behind(&node);
    let port = listen(&node);
    let _daemon = node.start();
    let _connection = server.next_caller();
    let _silent = eventually_some("the port is open", || {
        TcpStream::connect(("127.0.0.1", port)).ok()
    });
    scrape_until(port, "manifestd_passes_total 0");
}

#[test]
fn a_port_in_use_is_waited_for_and_a_new_address_replaces_the_old() {
    let node = Node::offline();
    let first = listen(&node);
    let occupant = TcpListener::bind(("127.0.0.1", first)).unwrap();
    let daemon = node.start();
    daemon.wait_for_log("cannot serve metrics");
    drop(occupant);
    scrape_until(first, "manifestd_cluster_reachable 0");

    scrape_until(listen(&node), "manifestd_cluster_reachable 0");
    assert_eq!(get(first, "/metrics"), None);
}
