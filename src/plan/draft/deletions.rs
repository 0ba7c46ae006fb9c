//! Gives each leftover that is due, or that may have to make way, to the unit of its addon.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::unit_draft::UnitDraft;
use super::work::{Busy, Draft, outcome_while_busy};
use crate::object::{Digest, ObjectId};
use crate::plan::change_set::{ObjectResult, circumstances};
use crate::plan::outcome::Outcome;
use crate::plan::prune::{self, Dropped, Fate, Leftover};
use crate::plan::request::ApplyMode;
use crate::plan::retries::RetryKey;
use crate::plan::view::View;

/// `unclaimed` are the addons whose claim could not be published.
pub(super) fn add_deletions(
    draft: &mut Draft,
    view: View<'_>,
    busy: &Busy,
    unclaimed: &[Arc<str>],
) {
    let troubled = troubled_addons(draft, view);
    let mut units: BTreeMap<Arc<str>, UnitDraft> = draft
        .units
        .drain(..)
        .map(|unit| (Arc::clone(&unit.addon), unit))
        .collect();
    for leftover in prune::leftovers(view, |addon| troubled.contains(addon)) {
        let Some(addon) = view.desired.addons.get(&leftover.addon) else {
            continue;
        };
        if busy.contains(&leftover.id) || unclaimed.contains(&addon.name) {
            continue;
        }
        let is_released =
            leftover.fate == Fate::LeftToPeers && prune::may_release_claim(&addon.name, view);
        if is_released || leftover.fate == Fate::Forget {
            draft
                .settled
                .objects
                .push(ObjectResult::new(&leftover.id, &addon.name, None));
            continue;
        }
        if leftover.seen.is_none() || view.request.mode == ApplyMode::Inspect {
            continue;
        }

        let dropped = Dropped {
            leftover,
            revision: view.memory().revision_number(&addon.name),
        };
        let Leftover { id, fate, .. } = &dropped.leftover;
        if let Some(unit) = units.get_mut(&addon.name)
            && fate.may_make_way()
            && !unit.subjects.is_empty()
        {
            unit.droppable.push(dropped.clone());
        }
        if let (Fate::AwaitsRelease(_), Some(release)) = (fate, view.inputs.release_of(&addon.name))
        {
            // The release would never be healthy if what it drops stood in the way of another of its addons.
            for unit in units.values_mut() {
                if unit.addon != addon.name
                    && release.has_member(&unit.addon)
                    && !unit.subjects.is_empty()
                {
                    unit.droppable.push(dropped.clone());
                }
            }
        }
        if !is_due(fate, view) {
            continue;
        }
        if let Some(outcome) = back_off(&dropped.leftover, view) {
            draft.outcomes.insert(id.clone(), outcome.clone());
        } else {
            draft
                .outcomes
                .insert(id.clone(), outcome_while_busy(id, view));
            let unit = units
                .entry(Arc::clone(&addon.name))
                .or_insert_with(|| UnitDraft::new(addon, view));
            unit.deletions.push(dropped);
        }
    }
    draft.units = units.into_values().collect();
}

/// The addons with objects that stay unwritten. What the units are about to write does not count,
/// because they delete only after it has gone through.
fn troubled_addons<'a>(draft: &Draft, view: View<'a>) -> HashSet<&'a str> {
    let subjects = draft.units.iter().flat_map(|unit| &unit.subjects);
    let attempted: HashSet<&ObjectId> = subjects
        .filter(|subject| subject.block.is_none())
        .map(|subject| &subject.id)
        .collect();
    let unapplied = draft
        .outcomes
        .iter()
        .filter(|(id, outcome)| outcome.is_unapplied() && !attempted.contains(id));
    unapplied
        .filter_map(|(id, _)| view.desired.owners.get(id))
        .map(|addon| &**addon)
        .collect()
}

fn is_due(fate: &Fate, view: View<'_>) -> bool {
    match fate {
        Fate::Delete | Fate::NoOrphan => true,
        Fate::After(_) | Fate::AwaitsRelease(_) => view.request.mode == ApplyMode::Preview,
        _ => false,
    }
}

/// The outcome of an earlier attempt to delete the object, while it is not to be tried again.
fn back_off<'a>(leftover: &Leftover, view: View<'a>) -> Option<&'a Outcome> {
    if view.request.is_immediate() {
        return None;
    }
    let fingerprint = leftover.seen.as_ref().map(|seen| seen.fingerprint);
    let key = RetryKey::Object(leftover.id.clone());
    view.state.retries.still_waits(
        &key,
        circumstances(Digest::default(), fingerprint),
        view.now,
    )
}
