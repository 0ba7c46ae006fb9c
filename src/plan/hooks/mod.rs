//! Helm hooks. [`sequences`] says where the hooks of an addon stand, and what is to be done next.
//! [`HookWork`] is that work, with the decisions about each hook.
//!
//! A change goes through the phases of a [`crate::model::HookRun`]: its pre hooks, its objects and its
//! post hooks. Each pass takes it as far as it can, so nothing but the run need outlive a pass.

mod action;
mod change;
mod group;
mod removal;
mod sequence;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use action::{HookAction, has_ended, is_worth_saving, pod_reason};
pub(crate) use group::signs_of_installation;
pub(crate) use sequence::Sequence;
pub(crate) use work::{HookWork, Next, PlacedHook};

use super::view::View;
use crate::model::Addon;

/// One for each chart of the addon that has hooks or had some, and one for the rest of its file.
pub(crate) fn sequences(addon: &Addon, view: View<'_>) -> Vec<Sequence> {
    let groups = if addon.is_active() {
        group::groups(addon)
    } else {
        Vec::new()
    };
    let mut sequences: Vec<Sequence> = groups
        .iter()
        .filter_map(|group| change::sequence(group, view))
        .collect();
    if addon.is_active() || addon.is_dropped() {
        let stored = view.observed.hook_runs.values();
        let removed = stored.filter(|run| {
            run.addon == addon.name
                && groups
                    .iter()
                    .all(|group| group.chart != run.chart.as_deref())
        });
        sequences.extend(removed.filter_map(|run| removal::sequence(addon, run, view)));
    }
    sequences
}
