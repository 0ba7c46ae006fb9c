//! What a node remembers of how a pass has left its addons.

use std::sync::Arc;

use super::masks::baselines;
use super::node::Assessment;
use crate::model::{Addon, AddonMemory, Baselines, Memory, Standing};
use crate::plan::request::{Operation, Request};
use crate::plan::resolve::former_hash_after;
use crate::plan::resolve::{Desired, node_copy};
use crate::plan::state::State;
use crate::report::{self, AddonStatus, Health, ObjectState};

/// How many addons keep their history after they have been removed.
const REMOVED_KEPT: usize = 100;

/// `is_settled` is false for an addon whose unit is still running. Returns the addons that are gone now.
pub(crate) fn remember(
    state: &mut State,
    desired: &Desired,
    assessment: &Assessment,
    request: &Request,
    is_settled: impl Fn(&str) -> bool,
) -> Vec<Arc<str>> {
    let memory = &mut state.memory;
    for status in assessment
        .status
        .addons
        .iter()
        .filter(|status| is_settled(&status.name))
    {
        let Some(addon) = desired.addons.get(status.name.as_str()) else {
            continue;
        };
        // `prune` has not tried to apply the addon, so it does not know how that stands.
        let is_judged = request.operation != Operation::Prune || !addon.is_active();
        // With a lost store a removed addon is new to the memory, and `history` must find what was saved of it.
        let is_worth_remembering = !addon.is_dropped()
            || memory.addons.contains_key(&addon.name)
            || assessment.leftovers.contains_key(&addon.name);
        if is_judged && is_worth_remembering {
            finish_upgrade(memory, addon, status);
            let baselines = baselines(addon, memory);
            let cause = status.known_cause(memory.is_restarting(&addon.name));
            memory.update_addon(&addon.name, |memory| {
                take_status(memory, addon, status);
                if cause.is_some() || status.health == Health::Healthy {
                    memory.trouble = cause.unwrap_or_default();
                }
                if let Some(baselines) = baselines {
                    memory.overridden = baselines;
                }
                if let Some(former_hash) = former_hash_after(addon) {
                    memory.former_hash = former_hash;
                }
            });
        }
    }

    let is_gone = |addon: &&Addon| {
        matches!(addon.standing, Standing::Removed | Standing::Retired(_))
            && !assessment.leftovers.contains_key(&addon.name)
            && memory
                .addon(&addon.name)
                .is_none_or(|memory| memory.removed.is_none())
    };
    let gone: Vec<&Addon> = desired.targets(request).filter(is_gone).collect();
    for addon in &gone {
        state.published.forget(&addon.name);
    }
    retire(memory, &gone);

    let is_replaced = |addon: &str| desired.scope.covers(addon) && request.covers(addon);
    let mut orphaned = memory.node.orphaned.clone();
    orphaned.retain(|orphan| !is_replaced(&orphan.addon));
    orphaned.extend(assessment.status.orphaned.iter().cloned());
    orphaned.sort_by(|a, b| a.object.cmp(&b.object));
    // Without the directory no orphan is seen, though none has gone.
    if orphaned != memory.node.orphaned && !desired.node.is_frozen {
        memory.update_node(|node| node.orphaned = orphaned);
    }
    gone.iter().map(|addon| Arc::clone(&addon.name)).collect()
}

/// Until every object is upgraded, it takes the old bundle to tell the operator's changes.
fn finish_upgrade(memory: &mut Memory, addon: &Addon, status: &AddonStatus) {
    let is_done = addon.is_active()
        && matches!(status.state, report::State::Applied | report::State::Held)
        && status
            .objects
            .iter()
            .all(|object| object.state != ObjectState::Held);
    if let Some(bundle) = addon.origin.bundle()
        && bundle.upgrade.is_some()
        && is_done
    {
        memory
            .bundles
            .insert(Arc::clone(&addon.name), Arc::new(bundle.stored.clone()));
    }
}

fn take_status(memory: &mut AddonMemory, addon: &Addon, status: &AddonStatus) {
    let message = if status.state == report::State::Applied {
        ""
    } else {
        &status.message
    };
    if memory.state != status.state
        || memory.message != message
        || memory.warnings != status.warnings
    {
        memory.source = addon.origin.source();
        memory.removed = None;
        memory.state = status.state;
        memory.message = message.into();
        memory.warnings.clone_from(&status.warnings);
    }
    let mut declared = status.objects.iter().take(addon.slots.len());
    let is_whole = declared.all(|object| {
        !matches!(
            object.state,
            ObjectState::Failed | ObjectState::Pending | ObjectState::Terminating
        )
    });
    if let Some(newest) = memory.revisions.last_mut()
        && addon.is_active()
        && newest.hash == addon.rendered.hash
        && is_whole
    {
        newest.unapplied = false;
    }
    match addon.standing {
        Standing::Skipped(_) => memory.was_skipped = true,
        // The marker is gone, and the next copy that counts arrives after it.
        Standing::Superseded(_) => memory.was_skipped = false,
        _ => {}
    }
    memory.superseded =
        matches!(addon.standing, Standing::Superseded(_)).then(|| node_copy(addon).hash);
}

/// Marks addons as removed, and drops the history of those that were removed longest ago.
fn retire(memory: &mut Memory, gone: &[&Addon]) {
    if gone.is_empty() {
        return;
    }
    // All that go together get one number, so that none of them pushes another out.
    let number = memory
        .addons
        .values()
        .filter_map(|addon| addon.removed)
        .max()
        .unwrap_or(0)
        + 1;
    let mut earlier: Vec<u64> = memory
        .addons
        .values()
        .filter_map(|addon| addon.removed)
        .collect();
    earlier.sort_unstable();
    if let Some(oldest_kept) = earlier.iter().rev().nth(REMOVED_KEPT - 1) {
        memory
            .addons
            .retain(|_, addon| addon.removed.is_none_or(|removed| removed >= *oldest_kept));
    }
    for addon in gone {
        memory.bundles.remove(&addon.name);
        memory
            .restarts
            .retain(|_, restart| restart.addon != addon.name);
        memory.update_addon(&addon.name, |memory| {
            memory.removed = Some(number);
            memory.pin = None;
            memory.fallback = None;
            memory.overridden = Baselines::default();
            memory.held_change = None;
        });
    }
}
