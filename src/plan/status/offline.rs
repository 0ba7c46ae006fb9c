//! The status while the cluster is away: the files as they are now, against what the store last knew.

use super::addon::addon_status;
use crate::model::{Addon, Standing};
use crate::plan::draft::Outcomes;
use crate::plan::object::held_outcome;
use crate::plan::outcome::Outcome;
use crate::plan::releases;
use crate::plan::view::View;
use crate::report::{AddonStatus, State, Status};

pub(crate) fn offline_status(view: View<'_>, reason: String) -> Status {
    let memory = view.memory();
    let outcomes = outcomes(view);
    let is_listed = |addon: &&Addon| {
        !matches!(addon.standing, Standing::Removed)
            || memory
                .addon(&addon.name)
                .is_some_and(|memory| memory.removed.is_none())
    };
    let addons = view.desired.targets(view.request).filter(is_listed);
    let addons: Vec<AddonStatus> = addons
        .map(|addon| with_last_known(addon, addon_status(addon, &[], &[], view, &outcomes), view))
        .collect();
    Status {
        node: view.settings.node_name.clone(),
        unreachable: Some(reason),
        warnings: Vec::new(),
        releases: releases::statuses_in(view, &addons),
        addons,
        orphaned: memory.node.orphaned.clone(),
        ignored: view.inputs.ignored.clone(),
    }
}

fn outcomes(view: View<'_>) -> Outcomes {
    let mut outcomes = Outcomes::new();
    for addon in view.desired.addons.values() {
        let held = view
            .memory()
            .addon(&addon.name)
            .and_then(|memory| memory.held_change.as_ref());
        let held = held.filter(|held| held.hash == addon.rendered.hash);
        for (id, manifest) in addon.owned() {
            let tracked = view.memory().tracked(id);
            let outcome = if tracked.is_some_and(|tracked| {
                tracked.hash == Some(manifest.hash) || tracked.amended.is_some()
            }) {
                Outcome::default()
            } else if let Some(why) = tracked.and_then(|tracked| tracked.failure_of(manifest.hash))
            {
                Outcome::failed(why)
            } else if let Some(held) = held {
                held_outcome(held, id)
            } else {
                Outcome::pending("it waits for the cluster")
            };
            outcomes.insert(id.clone(), outcome);
        }
    }
    outcomes
}

fn with_last_known(addon: &Addon, mut status: AddonStatus, view: View<'_>) -> AddonStatus {
    let Some(last) = view.memory().addon(&addon.name) else {
        return status;
    };
    // Only the cluster could tell that these states have ended.
    if addon.is_active() && matches!(last.state, State::Foreign | State::Superseded) {
        status.state = last.state;
        status.message.clone_from(&last.message);
    }
    if addon.is_active() && status.state != State::Pending {
        status.warnings.clone_from(&last.warnings);
    }
    status
}
