//! A running daemon behind a network and a server that misbehave.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::json;

use super::proxy::Treatment::{self, Delay, Expire, Hang, LoseReply, Pass, Refuse, Reset};
use super::proxy::{Proxy, Request};
use super::with_daemon;
use crate::support::fixtures::{annotated, config_map, deployment};
use crate::support::{Daemon, Node, eventually, eventually_some};

const QUICK_FAULTS: [Treatment; 5] = [Refuse(429), Refuse(500), Refuse(503), Reset, LoseReply];

/// In each round one fault hits requests at random, up to `hits` times.
fn survive(seed: u64, faults: &[Treatment], rounds: usize, hits: usize) {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    let mut walk = with_daemon(node, seed);
    for &fault in faults.iter().cycle().take(rounds) {
        walk.note(format!("{fault:?}"));
        let mut rng = walk.rng().fork();
        let injected = Arc::new(AtomicUsize::new(0));
        let count = injected.clone();
        proxy.treat(move |request| {
            // The first write is always hit, so that no round passes without a fault.
            let hit = if count.load(SeqCst) == 0 {
                request.is_write()
            } else {
                rng.u8(..3) == 0
            };
            if hit && count.fetch_add(1, SeqCst) < hits {
                fault
            } else {
                Pass
            }
        });
        walk.churn();
        walk.converge();
        assert!(injected.load(SeqCst) > 0);
        proxy.heal();
        walk.apply_and_check();
    }
}

#[test]
fn errors_resets_and_lost_replies_are_retried() {
    survive(30, &QUICK_FAULTS, 5, 5);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_errors_resets_and_lost_replies_are_retried() {
    survive(31, &QUICK_FAULTS, 50, 10);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_request_that_hangs_is_given_up() {
    survive(32, &[Hang], 3, 2);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_request_that_hangs_delays_no_other() {
    let node = Node::new().applied();
    let proxy = Proxy::before(&node);
    let (seen, attempts) = mpsc::channel();
    proxy.treat(move |request| {
        if writes_to(request, "stuck") {
            seen.send(()).map_or(Pass, |()| Hang)
        } else {
            Pass
        }
    });
    node.declare(
        "a.yaml",
        &["stuck", "free"].map(|name| config_map(name, json!({}))),
    );
    let _daemon = node.start();
    eventually("the other object arrives", || node.exists("cm/free"));
    attempts.recv().unwrap();
    assert!(
        attempts.try_recv().is_err(),
        "the other object waited until the first attempt was given up"
    );
    proxy.heal();
    eventually("the first one follows", || node.exists("cm/stuck"));
}

#[test]
fn a_new_policy_waits_for_the_slow_write_of_another_addon() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    proxy.treat(|request| {
        if writes_to(request, "slow") {
            Delay(Duration::from_secs(4))
        } else {
            Pass
        }
    });
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]});
    let policy = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "gate"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]},
    });
    node.declare("a.yaml", &[config_map("slow", json!({}))])
        .declare("b.yaml", &[policy]);
    let audit = node.audit();
    node.apply();
    let writes = audit.object_writes();
    assert_eq!(writes.len(), 2, "{writes:?}");
    assert!(writes[0].uri.contains("/configmaps/slow"), "{writes:?}");
}

#[test]
fn retry_after_is_honoured() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    let (seen, attempts) = mpsc::channel();
    let mut answers = [Refuse(429), Refuse(429)].into_iter();
    proxy.treat(move |request| {
        if !writes_to(request, "busy") {
            return Pass;
        }
        seen.send(Instant::now()).unwrap();
        answers.next().unwrap_or(Pass)
    });
    let _daemon = node
        .declare("a.yaml", &[config_map("busy", json!({}))])
        .start();
    eventually("the third attempt succeeds", || node.exists("cm/busy"));
    let times: Vec<_> = attempts.try_iter().collect();
    assert!(
        times
            .windows(2)
            .all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)),
        "attempts at {times:?}"
    );
}

fn writes_to(request: &Request, name: &str) -> bool {
    request.is_write() && request.uri.contains(&format!("/configmaps/{name}?"))
}

/// A daemon that enforces `cm/guarded`, and has been seen to learn of an edit through its watch.
fn guarding(node: &Node) -> Daemon {
    let guarded = annotated(
        config_map("guarded", json!({"key": "declared"})),
        "manifestd.io/mode",
        "enforce",
    );
    let daemon = node.declare("a.yaml", &[guarded]).start();
    node.apply();
    edit_guarded(node);
    await_undoing(node);
    daemon
}

fn edit_guarded(node: &Node) {
    node.patch("cm/guarded", json!({"data": {"key": "edited"}}));
}

fn await_undoing(node: &Node) {
    eventually("the edit is undone", || {
        node.field("cm/guarded", "/data/key") == "declared"
    });
}

#[test]
fn an_edit_in_the_gap_of_an_expired_watch_is_seen() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    let _daemon = guarding(node.set("resync", "1h"));
    proxy.silence_watches();
    edit_guarded(&node);
    let mut listed = false;
    proxy.treat(move |request| {
        listed |= !request.is_watch() && request.uri.contains("/configmaps?");
        if request.is_watch() && !listed {
            Expire
        } else {
            Pass
        }
    });
    proxy.cut_watches();
    await_undoing(&node);
    edit_guarded(&node);
    await_undoing(&node);
}

#[test]
fn an_expired_watch_lists_only_its_own_kind_and_reports_what_changed_or_went() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    node.set("resync", "1h").set("recreateAfter", "100ms");
    node.declare("b.yaml", &[config_map("deleted", json!({}))]);
    node.declare("c.yaml", &[deployment("web", "web:1")]);
    let _daemon = guarding(&node);
    proxy.silence_watches();
    edit_guarded(&node);
    node.delete("cm/deleted");

    let audit = node.audit();
    proxy.expire_watches("configmaps");
    await_undoing(&node);
    eventually("the deleted object is back", || node.exists("cm/deleted"));
    let mut lists = audit.requests();
    lists.retain(|request| request.verb == "list" && request.uri.contains("labelSelector"));
    let kinds: Vec<_> = lists.iter().map(|list| &list.resource).collect();
    assert_eq!(kinds, ["configmaps"]);

    edit_guarded(&node);
    await_undoing(&node);
}

#[test]
fn a_watch_that_is_refused_with_429_is_opened_again_without_another_list() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    let _daemon = guarding(node.set("resync", "1h"));
    let (seen, attempts) = mpsc::channel();
    let mut answers = [Refuse(429)].into_iter();
    proxy.treat(move |request| {
        if !request.is_watch() || !request.uri.contains("/configmaps?") {
            return Pass;
        }
        seen.send(Instant::now()).unwrap();
        answers.next().unwrap_or(Pass)
    });

    // An expired watch causes one list, and then the watch that is refused.
    let audit = node.audit();
    proxy.silence_watches();
    proxy.expire_watches("configmaps");
    let refused = eventually_some("a watch is refused", || attempts.try_recv().ok());
    let reopened = eventually_some("it is opened again", || attempts.try_recv().ok());
    assert!(reopened - refused >= Duration::from_secs(1));

    edit_guarded(&node);
    await_undoing(&node);
    let mut lists = audit.requests();
    lists.retain(|request| request.verb == "list" && request.uri.contains("labelSelector"));
    assert_eq!(lists.len(), 1);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_silent_watch_is_replaced() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    let _daemon = guarding(&node);
    assert!(proxy.silence_watches() > 0);
    edit_guarded(&node);
    // This can take longer than `eventually` waits.
    let start = Instant::now();
    while node.field("cm/guarded", "/data/key") != "declared" {
        assert!(
            start.elapsed() < Duration::from_mins(10),
            "the edit was never seen"
        );
        std::thread::sleep(Duration::from_secs(1));
    }
    println!("the edit was seen after {:?}", start.elapsed());
    edit_guarded(&node);
    await_undoing(&node);
}

#[test]
fn a_dependency_that_turns_healthy_during_a_pass_is_noticed() {
    let node = Node::new();
    let proxy = Proxy::before(&node);
    let is_slow = |request: &Request| request.is_write() && request.uri.contains("configmaps/slow");
    proxy.treat(move |request| if is_slow(request) { Refuse(400) } else { Pass });
    node.declare("db.yaml", &[deployment("db", "db:1")])
        .declare(
            "app.yaml",
            &[annotated(
                config_map("app", json!({})),
                "manifestd.io/depends-on",
                "db.yaml",
            )],
        )
        .declare("slow.yaml", &[config_map("slow", json!({}))]);
    node.run("apply").exits(1);

    let (arrive, arrived) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    proxy.treat(move |request| {
        if !is_slow(request) {
            return Pass;
        }
        let _ = arrive.send(());
        let _ = released.recv();
        Refuse(400)
    });
    let _daemon = node.start();
    arrived.recv().unwrap();
    node.set_ready("deploy/db");
    drop(release);
    eventually("what waited is applied", || node.exists("cm/app"));
}
