//! The rules that keep CoreDNS starting, one test each.

use crate::corefile::Probe;

use super::*;

const GOOD: &str = ".:53 {\n    ready\n    forward . 192.0.2.1\n}\n";
const OLD: &str = ".:53 {\n    proxy . 192.0.2.1\n}\n";

fn container(tag: &str) -> Container {
    let probes = if tag == "1.3.1" {
        Vec::new()
    } else {
        vec![Probe {
            plugin: "ready",
            port: 8181,
        }]
    };
    Container {
        image: format!("coredns:{tag}"),
        probes,
    }
}

/// An upgrade from one tag to another, of a Corefile that someone has edited to `live`.
fn upgrade(from: &str, to: &str, live: &str) -> Situation {
    Situation {
        running: Some(container(from)),
        next: container(to),
        image_is_edited: false,
        is_upgrade: true,
        live_corefile: Some(live.into()),
        next_corefile: live.into(),
        declared_corefile: Some(GOOD.into()),
        is_customised: false,
        mounted: Default::default(),
    }
}

fn assert_holds_both(situation: &Situation, reason: &str) {
    let verdict = situation.judge();
    assert_eq!(
        (&verdict.corefile, verdict.hold_deployment),
        (&CorefileStep::Hold, true)
    );
    let warning = verdict.warning.unwrap();
    assert!(
        warning.starts_with("Corefile migration will not occur:") && warning.contains(reason),
        "{warning}"
    );
}

#[test]
fn a_corefile_that_suits_the_new_image_is_left_alone() {
    assert_eq!(
        upgrade("1.11.3", "1.14.7", GOOD).judge(),
        Verdict::default()
    );
}

#[test]
fn an_edited_corefile_is_migrated_only_when_the_image_moves() {
    assert_eq!(
        upgrade("1.3.1", "1.14.7", OLD).judge().corefile,
        CorefileStep::Migrate(GOOD.into())
    );
    let verdict = upgrade("1.14.7", "1.14.7", OLD).judge();
    assert_eq!(verdict.corefile, CorefileStep::Write);
    assert!(
        verdict
            .unhealthy
            .unwrap()
            .contains("line 2: `proxy` was retired")
    );
}

#[test]
fn what_cannot_be_migrated_holds_the_image() {
    assert_holds_both(
        &upgrade("1.3.1", "1.14.7", ". {\n    federation\n}\n"),
        "line 2",
    );
    assert_holds_both(&upgrade("1.3.1", "1.14.7", ". {\n"), "never closed");
    assert_holds_both(
        &Situation {
            declared_corefile: Some(OLD.into()),
            ..upgrade("1.3.1", "1.14.7", OLD)
        },
        "drop-in",
    );
}

#[test]
fn a_downgrade_waits_for_the_corefile_too() {
    assert_holds_both(
        &upgrade(
            "1.14.7",
            "1.11.3",
            &GOOD.replace("ready", "ready\n    multisocket"),
        ),
        "multisocket",
    );
}

#[test]
fn an_unknown_build_is_held_only_if_it_is_an_edit() {
    let chosen = upgrade("v1.6.2-100", "v1.6.2-100", OLD);
    assert_holds_both(
        &Situation {
            image_is_edited: true,
            ..chosen.clone()
        },
        "v1.6.2-100",
    );
    let verdict = chosen.judge();
    assert_eq!(
        (verdict.corefile, verdict.hold_deployment),
        (CorefileStep::Write, false)
    );
    assert!(verdict.warning.is_some());
}

#[test]
fn a_faulty_drop_in_is_refused() {
    let faulty = GOOD.replace("ready", "ready\n    lgo");
    let situation = Situation {
        is_upgrade: false,
        next_corefile: faulty.clone(),
        declared_corefile: Some(faulty),
        ..upgrade("1.14.7", "1.14.7", GOOD)
    };
    assert!(
        matches!(situation.judge().corefile, CorefileStep::Refuse(reason) if reason.contains("`log`"))
    );
}

#[test]
fn a_fault_in_an_import_does_not_stop_other_changes() {
    let live = format!("{GOOD}import custom/*.server\n");
    let mut situation = upgrade("1.14.7", "1.14.7", &live);
    situation
        .mounted
        .insert("custom/a.server".into(), "a.example {\n".into());
    situation.next_corefile = live.replace("192.0.2.1", "192.0.2.2");
    let verdict = situation.judge();
    assert_eq!(verdict.corefile, CorefileStep::Write);
    assert!(
        verdict
            .unhealthy
            .unwrap()
            .contains("custom/a.server line 1")
    );
}

#[test]
fn an_outside_plugin_holds_the_image_that_may_have_it() {
    let stock = |tag: &str| Container {
        image: format!("coredns/coredns:{tag}"),
        ..container(tag)
    };
    let own = upgrade(
        "1.11.3",
        "1.14.7",
        &GOOD.replace("ready", "ready\n    homemade"),
    );
    assert_eq!(own.judge(), Verdict::default());
    let to_stock = Situation {
        next: stock("1.14.7"),
        ..own
    };
    assert_holds_both(&to_stock, "no plugin `homemade`");
    let verdict = Situation {
        running: Some(stock("1.11.3")),
        ..to_stock
    }
    .judge();
    assert!(!verdict.hold_deployment && verdict.unhealthy.is_some());
}
