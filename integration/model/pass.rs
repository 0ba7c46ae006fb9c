//! One checked pass: `plan` says what will happen, `apply` does just that, and a second `apply` does nothing.

use serde_json::{Value, json};

use super::comparison::items;
use super::promises::Effects;
use super::tally::Case;
use super::walk::Walk;
use crate::support::Node;

pub(super) fn checked_pass(walk: &mut Walk) {
    // A running daemon would be quicker than any plan.
    let plan = walk.daemon.is_none().then(|| plan(&walk.node));
    let was_quiet = controllers_are_quiet(&walk.node);
    let done = apply(walk);
    let effects = walk.check();
    if let Some(plan) = plan {
        let mut planned = items(&plan["changes"]).to_vec();
        planned.retain(|change| change["waits"].is_null());
        assert_eq!(
            done["changes"],
            json!(planned),
            "apply (left) did not do what plan said"
        );
        assert_eq!(
            done["moves"], plan["moves"],
            "apply (left) did not move what plan said"
        );
        assert_lists(&planned, &effects);
        walk.count(Case::PlanEqualsApply);
    }

    let audit = walk.node.audit();
    assert_eq!(
        apply(walk)["changes"],
        json!([]),
        "a second pass has changes"
    );
    assert_eq!(audit.object_writes(), [], "a second pass has written");
    walk.count(Case::SecondPassKeepsObjects);

    // A record says how healthy its addon is, so it may change while a controller is at work.
    let mut written = items(&done["changes"]).iter().chain(items(&done["moves"]));
    let starts_rollout = written.any(|object| object["kind"] == "Deployment");
    if walk.daemon.is_none() && was_quiet && !starts_rollout {
        audit.assert_no_writes();
        walk.count(Case::SecondPassWritesNothing);
    }
}

/// Runs `apply`, which must fail just if a file is broken and not skipped.
#[track_caller]
pub(super) fn apply(walk: &Walk) -> Value {
    let model = &walk.model;
    let fails = model.broken.keys().any(|addon| !model.is_skipped(addon));
    walk.node.run("apply -o json").exits(fails.into()).json()
}

fn plan(node: &Node) -> Value {
    let audit = node.audit();
    let plan = node.json("plan");
    audit.assert_no_writes();
    plan
}

/// Whether every Deployment is rolled out, and no Job is about to be removed by its TTL.
fn controllers_are_quiet(node: &Node) -> bool {
    let is_rolled_out = |deployment: &Value| {
        let status = &deployment["status"];
        let counts = ["replicas", "updatedReplicas", "availableReplicas"];
        status["observedGeneration"] == deployment["metadata"]["generation"]
            && counts
                .iter()
                .all(|count| deployment["spec"]["replicas"] == status[count].as_u64().unwrap_or(0))
    };
    let expires_soon = |job: &Value| {
        let ttl = job["spec"]["ttlSecondsAfterFinished"].as_u64();
        ttl.is_some_and(|seconds| seconds < 60)
    };
    node.list("deploy").iter().all(is_rolled_out) && !node.list("jobs").iter().any(expires_soon)
}

/// The plan must have each of the model's writes, and beyond them only updates that reorder `env`.
fn assert_lists(changes: &[Value], effects: &Effects) {
    let is_expected = |change: &Value| {
        effects
            .writes
            .iter()
            .any(|(id, write)| change["name"] == id.name() && change["action"] == write.name())
    };
    let is_order = |field: &Value| field["path"].as_str().unwrap().ends_with(".env");
    let only_reorders = |change: &Value| {
        change["action"] == "update" && items(&change["fields"]).iter().all(is_order)
    };
    let listed = changes.iter().filter(|change| is_expected(change)).count();
    let has_others = changes
        .iter()
        .any(|change| !is_expected(change) && !only_reorders(change));
    assert!(
        listed == effects.writes.len() && !has_others,
        "the cluster saw {:?}, but the plan was {:#}",
        effects.writes,
        json!(changes)
    );
}
