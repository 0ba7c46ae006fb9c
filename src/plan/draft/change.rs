//! Whether an addon's change must be written whole, and whether an earlier refusal still holds it.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::{Addon, HeldChange};
use crate::object::ObjectId;
use crate::plan::object::Subject;
use crate::plan::request::ApplyMode;
use crate::plan::retries::RetryKey;
use crate::plan::state::change_circumstances;
use crate::plan::view::View;

/// Whether there is a revision in force that a half-written change would break.
pub(super) fn is_atomic(addon: &Addon, subjects: &[Subject], view: View<'_>) -> bool {
    let mut revisions = view
        .memory()
        .addon(&addon.name)
        .into_iter()
        .flat_map(|memory| &memory.revisions);
    // The record counts revisions too, and outlives the store.
    let claims = view.desired.claims.get(&addon.name);
    let has_had_other_content = revisions.any(|head| head.hash != addon.rendered.hash)
        || claims.is_some_and(|claims| claims.revision > 1);
    let has_other_content = |subject: &Subject| {
        subject.is_change
            && view
                .observed
                .live(&subject.id)
                .is_some_and(|seen| seen.hash.is_some())
    };
    (!addon.is_new && has_had_other_content) || subjects.iter().any(has_other_content)
}

/// The record knows which objects have failed on another node, or before the store was lost.
pub(super) fn mark_recorded_failures(subjects: &mut [Subject], addon: &Addon, view: View<'_>) {
    let inventory = view
        .desired
        .node
        .records
        .get(&addon.name)
        .into_iter()
        .flat_map(|record| &record.status.inventory);
    let failed: HashSet<&ObjectId> = inventory
        .filter(|entry| entry.failed)
        .map(|entry| &entry.id)
        .collect();
    for subject in subjects {
        subject.failed_before |= failed.contains(&subject.id);
    }
}

/// Whether a change that did not pass its dry run is not to be tried again yet.
pub(super) fn still_holds(addon: &Addon, held: &HeldChange, view: View<'_>) -> bool {
    let retries = &view.state.retries;
    let key = RetryKey::Change(Arc::clone(&addon.name));
    if view.request.mode == ApplyMode::Inspect {
        return true;
    }
    // A person may have mended or deleted the object that was refused.
    let known = view
        .memory()
        .tracked(&held.object)
        .filter(|tracked| tracked.uid.is_some());
    let was_touched = known.is_some_and(|tracked| {
        view.observed
            .live(&held.object)
            .map(|seen| seen.fingerprint)
            != held.fingerprint
            && !tracked.pruned
    });
    !view.request.is_immediate()
        && !was_touched
        && retries
            .still_waits(&key, change_circumstances(held.hash), view.now)
            .is_some()
}
