use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::plan::draft::{Busy, draft};
use crate::plan::outcome::FailureKind::{
    self, Forbidden, Invalid, KindNotServed, NoNamespace, Passing,
};
use crate::plan::testing::{World, config_map, failure, id, object};

const DENIED: &str = r#"admission webhook "guard.example.com" denied the request"#;
const DOWN: &str = r#"failed calling webhook "guard.example.com""#;

fn refused() -> Value {
    object("v1", "Pod", "refused")
}

fn webhook() -> Value {
    let mut webhook = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "guard",
    );
    webhook["webhooks"] = json!([{"name": "guard.example.com", "clientConfig": {"service": {}}}]);
    webhook
}

/// The verdict on a change that updates a ConfigMap, keeps `kept`, and adds `added` and a Pod that fails.
fn verdict(kept: &[Value], added: &[Value], kind: FailureKind, words: &str) -> Option<Hold> {
    let mut world = World::new();
    world.applied(
        "app.yaml",
        &[kept, &[config_map("settings", "old")]].concat(),
    );
    world.file(
        "app.yaml",
        &[kept, added, &[config_map("settings", "new"), refused()]].concat(),
    );
    let unit = world
        .decide(|view| draft(view, &Busy::new(), &[]))
        .units
        .remove(0);
    let mut prepared = Vec::new();
    for subject in &unit.subjects {
        let failure = (subject.id == id(&refused())).then(|| Box::new(failure(kind, words)));
        prepared.push(Prepared::Write(PlannedWrite {
            subject: Arc::clone(subject),
            write: None,
            failure,
            is_curable: false,
            answer: None,
        }));
    }
    assert!(needs_dry_run(&unit, &prepared));
    find_cures(&unit, &mut prepared);
    hold(&unit, &prepared)
}

#[test]
fn a_refusal_holds_the_change_unless_the_change_has_its_cure() {
    let cases = [
        (
            object("v1", "Namespace", "default"),
            NoNamespace,
            "not found",
        ),
        (
            object("v1", "Namespace", "default"),
            Forbidden,
            "violates PodSecurity",
        ),
        (object("v1", "Namespace", "default"), Invalid, DENIED),
        (
            object("v1", "ServiceAccount", "worker"),
            Forbidden,
            "error looking up service account default/worker",
        ),
        (
            object("scheduling.k8s.io/v1", "PriorityClass", "urgent"),
            Forbidden,
            "no PriorityClass with name urgent was found",
        ),
        (
            object("v1", "ResourceQuota", "limits"),
            Forbidden,
            "exceeded quota: limits, requested: pods=1",
        ),
        (
            object("v1", "LimitRange", "small"),
            Forbidden,
            "maximum memory usage per Container is 1Mi",
        ),
        (
            object(
                "admissionregistration.k8s.io/v1",
                "MutatingWebhookConfiguration",
                "defaults",
            ),
            Invalid,
            DENIED,
        ),
        (
            object("example.com/v1", "Policy", "no-pods"),
            Invalid,
            "admission webhook denied the request: no-pods",
        ),
        (
            object("v1", "Service", "guard"),
            Passing,
            "failed calling webhook: https://guard.default.svc:443/",
        ),
    ];
    for (cure, kind, words) in cases {
        assert!(verdict(&[], &[cure], kind, words).is_none(), "{words}");
        let hold = verdict(&[], &[], kind, words).expect(words);
        assert_eq!(hold.change.object, id(&refused()));
        assert_eq!(hold.change.is_final, kind != Passing, "{words}");
    }
}

#[test]
fn what_merely_looks_like_a_cure_is_none() {
    let cases = [
        (
            object("v1", "ServiceAccount", "work"),
            Forbidden,
            "error looking up service account default/worker",
        ),
        (
            object("v1", "Pod", "another"),
            Forbidden,
            "exceeded quota: limits",
        ),
        (
            object("v1", "Pod", "another"),
            Invalid,
            "provided port is already allocated",
        ),
        (object("v1", "Namespace", "other"), NoNamespace, "not found"),
        (
            object("v1", "Namespace", "default"),
            Invalid,
            "field is immutable",
        ),
        (
            object("apps/v1", "Deployment", "operator"),
            KindNotServed,
            "not served",
        ),
        (webhook(), Invalid, DENIED),
    ];
    for (added, kind, words) in cases {
        assert!(verdict(&[], &[added], kind, words).is_some(), "{words}");
    }
}

#[test]
fn the_addons_own_webhook_may_be_mended_by_its_change() {
    let workload = object("apps/v1", "Deployment", "guard");
    assert!(verdict(&[webhook()], &[], Passing, DOWN).is_none());
    assert!(verdict(&[webhook()], &[], Invalid, DENIED).is_some());
    assert!(verdict(&[webhook()], &[workload], Invalid, DENIED).is_none());
}
