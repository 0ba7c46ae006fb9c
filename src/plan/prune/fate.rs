//! The fate of a leftover by itself and its addon alone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::hooks::Hooks;
use super::leftover::{Fate, Leftover, declared_elsewhere, is_never_pruned_by_itself};
use crate::model::{Addon, Inputs, Release, Standing, Tracked};
use crate::object::ObjectId;
use crate::plan::causes::{is_dropped_by_upgrade, removal_cause};
use crate::plan::moved::Unseen;
use crate::plan::observed::{ChartName, Seen, Sight};
use crate::plan::releases;
use crate::plan::request::{ApplyMode, Operation};
use crate::plan::view::View;
use crate::report::{Cause, IgnoreReason};

/// What all leftovers of a pass are judged against.
struct Judge<'a> {
    view: View<'a>,
    unseen: Unseen<'a>,
    declared_elsewhere: HashSet<&'a ObjectId>,
    /// The releases in force that have not been healthy yet.
    unproven: Vec<&'a Release>,
}

pub(super) fn own_fates(view: View<'_>, is_troubled: impl Fn(&str) -> bool) -> Vec<Leftover> {
    let memory = view.memory();
    let undeclared = view.desired.undeclared(memory);
    let undeclared: Vec<(&Addon, &ObjectId)> = undeclared.collect();
    if undeclared.is_empty() {
        return Vec::new();
    }
    let judge = Judge {
        view,
        unseen: Unseen::among(view.inputs),
        declared_elsewhere: declared_elsewhere(view),
        unproven: releases::unproven(view),
    };
    let records = view
        .desired
        .addons
        .keys()
        .filter_map(|name| view.desired.node.records.get(name));
    let entries = records.flat_map(|record| &record.status.inventory);
    let recorded_uids: HashMap<&str, &ObjectId> = entries
        .filter_map(|entry| Some((entry.uid.as_deref()?, &entry.id)))
        .collect();

    let mut hooks_by_addon = HashMap::new();
    let mut leftovers = Vec::new();
    for (addon, id) in undeclared {
        let Some(mut tracked) = memory.objects.get(id).cloned() else {
            continue;
        };
        let seen = view.observed.sight(id).live().cloned();
        // A stale store may not know that we re-created the object. The record does.
        if let Some(seen) = &seen
            && tracked.uid.as_ref() != Some(&seen.uid)
            && recorded_uids.get(&*seen.uid) == Some(&id)
        {
            Arc::make_mut(&mut tracked).uid = Some(seen.uid.clone());
        }
        let hooks = hooks_by_addon
            .entry(&addon.name)
            .or_insert_with(|| Hooks::of(addon, view));
        let is_troubled = is_troubled(&addon.name) || hooks.hold_a_change();
        let is_prune = view.request.operation == Operation::Prune;
        leftovers.push(Leftover {
            id: id.clone(),
            addon: Arc::clone(&addon.name),
            cause: if is_prune {
                Cause::Prune
            } else {
                removal_cause(addon, id, &tracked)
            },
            fate: judge.fate(addon, id, &tracked, hooks, is_troubled),
            tracked,
            seen,
        });
    }
    leftovers
}

/// Whether an addon has been dropped for so long that this node releases its claim.
pub(crate) fn may_release_claim(addon: &str, view: View<'_>) -> bool {
    let since = view.state.timers.of(addon).and_then(|since| since.dropped);
    !view.desired.node.is_frozen && view.has_lasted(since, view.settings.prune_after)
}

impl Judge<'_> {
    fn fate(
        &self,
        addon: &Addon,
        id: &ObjectId,
        tracked: &Tracked,
        hooks: &Hooks<'_>,
        is_troubled: bool,
    ) -> Fate {
        let view = self.view;
        if addon.is_dropped() && view.desired.node.has_peers(&addon.name) {
            return Fate::LeftToPeers;
        }
        if let Some(fate) = hooks.fate_of_hook(id) {
            return fate;
        }
        let since = view
            .state
            .timers
            .of(&addon.name)
            .and_then(|since| since.undeclared.get(id));
        let is_due = view.has_lasted(since.copied(), view.settings.prune_after);
        let seen = match view.observed.sight(id) {
            Sight::Unknown => return Fate::Wait("it cannot be read".into()),
            _ if view.desired.node.is_frozen => {
                return Fate::Wait("the directory may be a failed mount".into());
            }
            // If its file returns in time, a Job must not run again, nor a deleted object come back.
            Sight::Absent
                if !is_due && !tracked.pruned && view.request.mode != ApplyMode::Inspect =>
            {
                return Fate::NotDue;
            }
            Sight::Absent => return Fate::Forget,
            Sight::Live(seen) => seen,
        };

        // Without a uid we only intended to create it, and may have been stopped right after.
        let is_same = tracked
            .uid
            .as_ref()
            .map_or(seen.is_marked(), |uid| *uid == seen.uid);
        if self.declared_elsewhere.contains(id) || (!is_same && seen.owner.is_none()) {
            return Fate::Forget;
        }
        if changes_hands(id, seen, view) {
            return Fate::Forget;
        }
        if let Some(awaited) = &seen.terminating {
            return Fate::Terminating(awaited.to_string());
        }
        if let Some(reason) = self.unseen.may_declare(&addon.name, id) {
            return Fate::Wait(reason);
        }
        let orphan = orphan_reason(addon, id, tracked, seen, is_same)
            .or_else(|| hooks.orphan_reason(id))
            .or_else(|| unused_file_reason(addon, view.inputs));
        if !view.request.covers(&addon.name) {
            return orphan.map_or(Fate::NotCovered, Fate::Orphan);
        }
        match (orphan, &view.request.operation) {
            (Some(_), Operation::Prune) if hooks.keep_from_prune(id) => {
                Fate::Orphan("its delete hooks have not finished".into())
            }
            (Some(_), Operation::Prune) => Fate::Delete,
            (None, Operation::Prune) => Fate::NoOrphan,
            (Some(reason), _) => Fate::Orphan(reason),
            (None, _) if let Some(reason) = self.too_early(addon, id) => Fate::Wait(reason),
            (None, _) if let Some(reason) = self.awaited_release(addon) => {
                Fate::AwaitsRelease(reason)
            }
            (None, _) if is_troubled => Fate::AddonUnapplied,
            (None, _) if is_due => Fate::Delete,
            (None, _) => Fate::NotDue,
        }
    }

    fn awaited_release(&self, addon: &Addon) -> Option<String> {
        let release = self
            .unproven
            .iter()
            .find(|release| release.concerns(&addon.name))?;
        Some(format!(
            "it waits until the release {} is healthy",
            release.id()?
        ))
    }

    fn too_early(&self, addon: &Addon, id: &ObjectId) -> Option<String> {
        self.view.overrides.kept.get(id).cloned().or_else(|| {
            let marker = self.view.inputs.misspelt_marker(&addon.name)?;
            Some(format!("{}: {}", marker.path, marker.reason))
        })
    }
}

/// Whether the object is a chart's that Helm has taken back, or a controller's `HelmChart` that we
/// now render. Pruning the latter would uninstall the chart, so it is left to `adopt`.
fn changes_hands(id: &ObjectId, seen: &Seen, view: View<'_>) -> bool {
    let helm = &view.observed.helm;
    if let Some(chart) = &seen.chart
        && helm.release(&chart.release).is_some()
    {
        return true;
    }
    let addons = view.desired.addons.values();
    let mut charts = addons
        .filter(|addon| !addon.is_dropped())
        .flat_map(ChartName::all_of);
    helm.controlled.contains_key(id) && charts.any(|chart| helm.controlled_as(&chart) == Some(id))
}

fn orphan_reason(
    addon: &Addon,
    id: &ObjectId,
    tracked: &Tracked,
    seen: &Seen,
    is_same: bool,
) -> Option<String> {
    if let Some(deployer) = seen.deployer {
        return Some(format!("{} manages it now", deployer.name));
    }
    if !is_same {
        return Some("someone deleted it and created it again".into());
    }
    if seen.owner.as_deref() != Some(&*addon.name) {
        return Some("it no longer has manifestd's label and annotations".into());
    }
    if seen.prune == Some(false) || tracked.protected {
        return Some(
            "it is annotated manifestd.io/prune: \"false\", or helm.sh/resource-policy: keep"
                .into(),
        );
    }
    if let Some(reason) = &tracked.takes_along {
        return Some(reason.to_string());
    }
    if seen.prune == Some(true) {
        return None;
    }
    if is_never_pruned_by_itself(id) {
        return Some(format!("deleting a {} can delete data", id.kind()));
    }
    if seen.is_preexisting {
        return Some("it existed before its file declared it".into());
    }
    if may_be_edited(tracked, seen) && is_dropped_by_upgrade(addon, tracked) {
        return Some("it has been edited, and the bundle no longer has it".into());
    }
    match &addon.standing {
        Standing::Retired(reason) => Some(reason.clone()),
        _ => None,
    }
}

/// False only if it is sure that the object has no edits.
pub(super) fn may_be_edited(tracked: &Tracked, seen: &Seen) -> bool {
    if tracked.inspected == seen.fingerprint {
        !tracked.edits.is_empty()
    } else {
        !seen.is_pristine
    }
}

/// Why the objects of a file that is still there, but is not applied, are orphans.
fn unused_file_reason(addon: &Addon, inputs: &Inputs) -> Option<String> {
    if let Some(directory) = inputs.charts.directory_of(&addon.name) {
        return Some(format!(
            "{directory} is a chart, so its files are not applied as manifests"
        ));
    }
    let reason = "its file is not used, because the setting releases.only is on";
    inputs
        .has_unused_file(&addon.name, &IgnoreReason::NotInRelease)
        .then(|| reason.into())
}
