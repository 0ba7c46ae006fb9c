//! Revisions and rollbacks: where a rollback leads, what it brings back, and how long it holds.

use std::collections::BTreeSet;

use super::state::{
    Addon, HotFixes, Model, Objects, Revisions, Rollback, SHARED_FILE, render_alike,
};
use super::tally::Case;

/// What is declared, with the earlier revision in place of each addon that is rolled back.
pub(super) fn in_force(model: &Model) -> Objects {
    let mut objects = model.declared.clone();
    for (addon, rollback) in &model.rollbacks {
        if rollback.input == model.input_of(addon) {
            objects.retain(|_, declared| declared.addon != *addon);
            objects.extend(rollback.revision.clone());
        }
    }
    objects
}

/// The rollback of an addon to its previous revision, if the manual says all that it does. The manual does not
/// for an object that has left the addon since, or for a file that another node has too.
pub(super) fn rollback_of(model: &Model, addon: Addon) -> Option<Rollback> {
    let revisions = model.revisions.get(addon)?;
    let previous = revisions.previous.as_ref()?;
    let is_clear = addon != SHARED_FILE
        && !model.is_frozen(addon)
        && !model.rollbacks.contains_key(addon)
        && previous.keys().all(|id| revisions.current.contains_key(id));
    is_clear.then(|| Rollback {
        input: revisions.current.clone(),
        revision: previous.clone(),
        to_restore: Some(revisions.hot_fixes.clone()),
    })
}

/// Takes the revisions and rollbacks past a pass, and gives the rules that this called on.
pub(super) fn advance(model: &mut Model, displaced: &HotFixes) -> Vec<Case> {
    let in_force = in_force(model);
    let mut addons: BTreeSet<Addon> = in_force.values().map(|declared| declared.addon).collect();
    addons.extend(model.revisions.keys());
    addons.extend(model.rollbacks.keys());
    addons.retain(|addon| !model.is_frozen(addon));

    let mut rules = Vec::new();
    for addon in addons {
        let input = model.input_of(addon);
        if let Some(rollback) = model.rollbacks.get_mut(addon) {
            if rollback.input != input {
                model.rollbacks.remove(addon);
                rules.push(Case::RollbackEnds);
            } else if rollback.to_restore.take().is_none() {
                rules.push(Case::RollbackHolds);
            }
        }
        let mut objects = in_force.clone();
        objects.retain(|_, declared| declared.addon == addon);
        record(model, addon, objects, displaced);
    }
    rules
}

fn record(model: &mut Model, addon: Addon, current: Objects, displaced: &HotFixes) {
    let before = model.revisions.remove(addon);
    // A revision that waits for a terminating object is not applied whole, so a rollback may pass over it.
    if current.is_empty() || current.keys().any(|id| model.is_terminating(*id)) {
        return;
    }
    let revisions = match before {
        Some(before) if before.current == current => before,
        Some(before) if !render_alike(&before.current, &current) => Revisions {
            current,
            previous: Some(before.current),
            hot_fixes: displaced.clone(),
        },
        _ => Revisions {
            current,
            previous: None,
            hot_fixes: HotFixes::new(),
        },
    };
    model.revisions.insert(addon, revisions);
}
