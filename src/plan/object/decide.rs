//! Whether an object is ours to write, and if so whether it is created or updated.

use serde_json::Value;

use super::create::create;
use super::decision::{Decision, Fetched, Live, Need};
use super::from_helm::without_helm_as_owner;
use super::subject::{Intent, Subject};
use super::update::update;
use crate::model::Tracked;
use crate::plan::observed::Seen;
use crate::plan::outcome::Outcome;
use crate::report::ObjectState;

pub(crate) fn decide(subject: &Subject, fetched: &Fetched) -> Decision {
    let decision = match &fetched.live {
        None => Err(Need::Live),
        Some(Live::Absent) => create(subject, fetched),
        Some(Live::Present(json)) => {
            let mut live = serde_json::from_slice(json).unwrap_or_default();
            if subject.from_helm.is_some() {
                live = without_helm_as_owner(live);
            }
            existing(subject, fetched, &live)
        }
    };
    decision.unwrap_or_else(Decision::Need)
}

fn existing(subject: &Subject, fetched: &Fetched, live: &Value) -> Result<Decision, Need> {
    let seen = Seen::of(subject.id.group_kind(), live);
    let our_uid = subject.our_uid();
    // A copy of one of our objects has our marks too, but its author wrote them.
    let is_ours = our_uid == Some(&seen.uid)
        || seen.hash.is_some()
        || (our_uid.is_some() && seen.owner.is_some());
    let is_adopted = subject.intent == Intent::Adopt;
    let adopt = format!("`manifestd adopt {}`", subject.addon);
    let leave = |state: ObjectState, message: String| {
        Ok(Decision::leave(subject, Outcome::new(state, message)))
    };

    if let Some(awaited) = &seen.terminating {
        let message =
            format!("it is terminating, and waits for {awaited}; it is created once that ends");
        return leave(ObjectState::Terminating, message);
    }
    if let Some(deployer) = seen.deployer
        && !is_adopted
    {
        let message = format!(
            "{} manages it; to take it over, {}, then run {adopt}",
            deployer.name, deployer.release
        );
        return leave(ObjectState::Foreign, message);
    }
    if !is_ours && our_uid.is_some() && !is_adopted && !subject.is_changed_by_operator() {
        return leave(
            ObjectState::Replaced,
            format!(
                "someone deleted it and created another object with this name; {adopt} takes that \
                 one over"
            ),
        );
    }
    if subject.manifest.directive("mode") == Some("create-only") && subject.intent == Intent::Apply
    {
        let tracked = Tracked {
            uid: Some(seen.uid),
            ..subject.in_sync()
        };
        return Ok(Decision::settle(Outcome::default(), tracked));
    }
    update(subject, fetched, live, &seen, is_ours)
}
