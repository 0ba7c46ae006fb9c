//! The annotation `manifestd.io/depends-on`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::hooks;
use super::object::BlockReason;
use super::request::ApplyMode;
use super::restarts;
use super::view::View;
use crate::health::{self, Readiness};
use crate::model::dependencies::{cycle, describe_cycle, describe_missing, find};
use crate::model::{Addon, Addons, Inputs, Standing};
use crate::object::{Manifest, ObjectId};
use crate::suggest::did_you_mean;

/// The addons that one depends on, or why its annotation makes no sense.
type Dependencies = Result<BTreeSet<Arc<str>>, String>;

/// The addons that must not be written yet, each with the reason.
pub(crate) fn blocked_by_dependencies(view: View<'_>) -> BTreeMap<Arc<str>, BlockReason> {
    let addons = &view.desired.addons;
    let mut is_ready: BTreeMap<Arc<str>, bool> = BTreeMap::new();
    let mut blocked = BTreeMap::new();
    for (name, dependencies) in dependencies(addons, view.inputs) {
        let reason = match dependencies {
            Err(message) => Some(BlockReason::Fault(format!("{name}: {message}"))),
            Ok(names) => {
                let awaited = names.into_iter().find(|name| {
                    let judge = || {
                        addons
                            .get(name)
                            .is_some_and(|addon| can_be_depended_on(addon, view))
                    };
                    !*is_ready.entry(Arc::clone(name)).or_insert_with(judge)
                });
                awaited.map(BlockReason::Dependency)
            }
        };
        if let Some(reason) = reason {
            blocked.insert(name, reason);
        }
    }
    blocked
}

/// The dependencies of each active addon that has any.
pub(crate) fn dependencies(addons: &Addons, inputs: &Inputs) -> BTreeMap<Arc<str>, Dependencies> {
    let direct: BTreeMap<Arc<str>, Dependencies> = addons
        .values()
        .filter(|addon| addon.is_active() && addon.depends_on().next().is_some())
        .map(|addon| {
            let names = addon
                .depends_on()
                .map(|typed| find_addon(typed, addons, inputs));
            (Arc::clone(&addon.name), names.collect())
        })
        .collect();

    let direct_names = |addon: &str| {
        let names = direct.get(addon).into_iter().flatten().flatten();
        names.map(Arc::as_ref).collect()
    };
    let mut checked = direct.clone();
    for name in direct.keys() {
        if let Some(cycle) = cycle(name, direct_names) {
            checked.insert(Arc::clone(name), Err(describe_cycle(&cycle)));
        }
    }
    checked
}

fn find_addon(typed: &str, addons: &Addons, inputs: &Inputs) -> Result<Arc<str>, String> {
    let present = addons
        .values()
        .filter(|addon| !matches!(addon.standing, Standing::Removed))
        .map(|addon| addon.name.as_ref());
    find(typed, present).map(Arc::from).ok_or_else(|| {
        let hint = did_you_mean(typed, inputs.addons.keys().map(String::as_str));
        format!("{}{hint}", describe_missing(typed))
    })
}

/// Whether `addon` is applied and healthy.
pub(super) fn can_be_depended_on(addon: &Addon, view: View<'_>) -> bool {
    let overrides = view.overrides;
    let is_known = addon.is_active() || !addon.slots.is_empty();
    is_known
        && addon
            .owned()
            .all(|(id, manifest)| is_ready(addon, id, manifest, view))
        && !overrides.unfit.contains_key(&addon.name)
        && !overrides.unhealthy.contains_key(&addon.name)
        && !restarts::is_restarting_its_own(addon, view)
        && hooks::sequences(addon, view)
            .iter()
            .all(|sequence| sequence.is_removed || sequence.outcome().is_none())
}

fn is_ready(addon: &Addon, id: &ObjectId, manifest: &Manifest, view: View<'_>) -> bool {
    let seen = view.observed.live(id);
    let is_ready = view.readiness(id, manifest.hash) == Some(Readiness::Ready);
    if !addon.is_active() {
        // Someone else provides the addon, perhaps with objects of other names.
        return seen.is_none() || is_ready;
    }
    // A preview takes the writes before it for done, where a write is all that an object needs.
    if view.request.mode == ApplyMode::Preview && !health::is_judged(id.group_kind()) {
        return true;
    }
    let hash = Some(view.overrides.manifest(id, manifest).hash);
    let is_applied = view
        .memory()
        .tracked(id)
        .is_some_and(|tracked| tracked.hash == hash)
        || seen.is_some_and(|seen| seen.hash == hash)
        || view.past_run(id, manifest.hash).is_some()
        || view.overrides.held.contains_key(id);
    is_applied && is_ready
}
