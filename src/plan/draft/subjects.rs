//! What a pass knows of one declared object: whether it is in sync, and if not, all that deciding
//! about it takes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::from_helm::from_helm;
use crate::model::{Addon, AddonMemory, Tracked, drop_in_directory};
use crate::object::{Digest, Manifest, ObjectId};
use crate::plan::causes::causes;
use crate::plan::jobs::{PastRun, is_job};
use crate::plan::object::{self, Author, BlockReason, Intent, Subject, author, bundle_digest};
use crate::plan::observed::Sight;
use crate::plan::outcome::Outcome;
use crate::plan::request::{Operation, Trigger};
use crate::plan::view::View;
use crate::record::JobOutcome;
use crate::report::ObjectState;

/// Whether the object needs no request.
pub(crate) fn is_in_sync(
    addon: &Addon,
    id: &ObjectId,
    manifest: &Manifest,
    view: View<'_>,
) -> bool {
    let Some(seen) = view.observed.live(id) else {
        return false;
    };
    let untracked = Tracked::default();
    let tracked = view.memory().tracked(id).unwrap_or(&untracked);
    let is_asked_about = match intent(addon, id, manifest, view) {
        Intent::Adopt => seen.is_preexisting,
        Intent::Reset => !seen.is_pristine,
        Intent::RunAgain => true,
        Intent::Apply => {
            view.request.operation == Operation::Diff
                && !seen.is_pristine
                && !tracked.edits.is_empty()
        }
    };
    !is_asked_about
        && !view.overrides.rewrites.contains_key(id)
        && object::is_in_sync(&addon.name, manifest, tracked, seen)
}

/// The object as a subject that is not written, to learn what a write would change.
pub(crate) fn foresight(
    addon: &Addon,
    id: &ObjectId,
    manifest: &Manifest,
    view: View<'_>,
) -> Subject {
    let block = BlockReason::Override(Outcome::new(ObjectState::Held, ""));
    Subject {
        block: Some(block),
        ..subject(addon, id, manifest, view)
    }
}

/// Only what stands in the way of this one object is in its `block`.
pub(super) fn subject(
    addon: &Addon,
    id: &ObjectId,
    declared: &Manifest,
    view: View<'_>,
) -> Subject {
    let overrides = view.overrides;
    let is_amended = overrides.amended.contains_key(id);
    let manifest = overrides.manifest(id, declared);
    let tracked = view.memory().tracked(id);
    let memory = view.memory().addon(&addon.name);
    let sight = view.observed.sight(id);
    let is_applied = match (sight.live(), tracked) {
        (Some(seen), Some(tracked)) if seen.hash.is_some() => {
            object::is_applied(manifest, tracked, seen)
        }
        (Some(seen), None) => seen.hash == Some(manifest.hash),
        (_, tracked) => tracked.is_some_and(|tracked| tracked.hash == Some(manifest.hash)),
    };
    Subject {
        id: id.clone(),
        addon: Arc::clone(&addon.name),
        revision: view.memory().revision_number(&addon.name),
        manifest: manifest.clone(),
        tracked: view.memory().objects.get(id).cloned(),
        fingerprint: sight.live().map(|seen| seen.fingerprint),
        is_absent: matches!(sight, Sight::Absent),
        is_change: !is_applied,
        failed_before: tracked.is_some_and(|tracked| tracked.failure.is_some()),
        causes: causes(addon, manifest, tracked),
        author: if is_amended {
            Author::Default
        } else {
            author(addon, declared, tracked)
        },
        was_skipped: memory.is_some_and(|memory| memory.was_skipped)
            || tracked.is_some_and(|tracked| tracked.was_skipped),
        is_shared: view.desired.node.has_peers(&addon.name),
        bundle: bundle_digest(addon, is_amended),
        sealed: addon.rendered.sealed.is_some(),
        is_amended,
        rewrites: overrides.rewrites.get(id).cloned().unwrap_or_default(),
        outside: overrides.outside.get(id).cloned().unwrap_or_default(),
        after: overrides.after.get(id).cloned(),
        definition: None,
        undone_revisions: addon
            .rollback
            .zip(memory)
            .and_then(|(target, memory)| undone_revisions(addon, target, memory)),
        block: own_block(addon, id, declared, view),
        stays_deleted: stays_deleted(addon, id, view),
        intent: intent(addon, id, manifest, view),
        from_helm: from_helm(addon, id, manifest, view),
    }
}

pub(super) fn intent(addon: &Addon, id: &ObjectId, manifest: &Manifest, view: View<'_>) -> Intent {
    let past_run = view.past_run(id, manifest.hash);
    match view.request.operation_on(&addon.name) {
        Operation::Reset(only) if only.as_ref().is_none_or(|only| only == id) => {
            let live_job = view.observed.live(id).and_then(|seen| seen.job.as_ref());
            let has_failed = matches!(past_run, Some(PastRun::Failed(_) | PastRun::RunAgain))
                || (past_run.is_none()
                    && live_job.is_some_and(|job| job.outcome == JobOutcome::Failed));
            // A Job that has not failed runs again only for someone who names it.
            let is_named = is_job(id) && only.is_some() && past_run.is_some();
            if has_failed || is_named {
                Intent::RunAgain
            } else {
                Intent::Reset
            }
        }
        _ if past_run == Some(PastRun::RunAgain) => Intent::RunAgain,
        Operation::Adopt => Intent::Adopt,
        _ => Intent::Apply,
    }
}

/// The revisions that displaced what was running at `target`: those after it, up to the first
/// that was applied whole.
fn undone_revisions(
    addon: &Addon,
    target: u32,
    memory: &AddonMemory,
) -> Option<RangeInclusive<u32>> {
    let later = || {
        memory
            .revisions
            .iter()
            .filter(|head| head.revision > target)
    };
    if addon.release.is_some() && later().next().is_none() {
        // A release that drops an addon makes no revision of it, so its objects were pruned during `target`.
        return Some(target..=target.saturating_sub(1));
    }
    let last = later()
        .find(|head| !head.unapplied)
        .or_else(|| later().next_back())?;
    Some(target.saturating_add(1)..=last.revision)
}

fn own_block(
    addon: &Addon,
    id: &ObjectId,
    manifest: &Manifest,
    view: View<'_>,
) -> Option<BlockReason> {
    if let Some(stranded) = stranded_drop_ins(addon, id, manifest, view) {
        let name = &addon.name;
        return Some(BlockReason::Fault(format!(
            "{name}: {id} has moved here without its drop-ins; rename {stranded} to {}, or remove it",
            drop_in_directory(name)
        )));
    }
    if let Some(message) = view.overrides.refused.get(id) {
        return Some(BlockReason::Fault(message.clone()));
    }
    if let Some(reason) = view.overrides.held.get(id) {
        return Some(BlockReason::Override(Outcome::new(
            ObjectState::Held,
            reason,
        )));
    }
    let backs_off = view.state.retries.backs_off(id, view.now) && !view.request.is_immediate();
    backs_off.then_some(BlockReason::Fight)
}

/// The drop-in directory that a renamed file has left behind, if it had a say in this object.
fn stranded_drop_ins(
    addon: &Addon,
    id: &ObjectId,
    manifest: &Manifest,
    view: View<'_>,
) -> Option<String> {
    let tracked = view.memory().tracked(id)?;
    let had_drop_ins = tracked.provenance.drop_ins != Digest::default();
    let has_drop_ins = manifest.provenance.drop_ins != Digest::default();
    if tracked.owner == addon.name || !had_drop_ins || has_drop_ins {
        return None;
    }
    let directory = drop_in_directory(&tracked.owner);
    view.inputs
        .ignored
        .iter()
        .any(|ignored| ignored.path == directory)
        .then_some(directory)
}

/// Why the object may not come back yet, should it turn out that someone has deleted it.
fn stays_deleted(addon: &Addon, id: &ObjectId, view: View<'_>) -> Option<String> {
    let Some(delay) = view.settings.recreate_after else {
        let name = &addon.name;
        return Some(format!(
            "someone deleted it, and recreateAfter is never; `manifestd reset {name}` brings it back"
        ));
    };
    let was_there = view
        .memory()
        .tracked(id)
        .is_some_and(|tracked| tracked.uid.is_some());
    let since = view
        .state
        .timers
        .of(&addon.name)
        .and_then(|since| since.deleted.get(id));
    if !was_there
        || view.request.trigger == Trigger::Start
        || view.has_lasted(since.copied(), delay)
    {
        return None;
    }
    Some(format!(
        "someone deleted it; it is created again after {}, unless you create the marker {}",
        humantime::format_duration(delay),
        addon.marker()
    ))
}
