//! Prepares a unit: each of its objects, the dry run of its change, and its deletions.

use std::sync::Arc;

use futures::future::join_all;

use super::deletions::last_look;
use super::object::{dry_run, prepare_object};
use super::obstacles::obstacles;
use super::reader::Reader;
use crate::plan::{
    self, ApplyMode, BlockReason, Hold, Plan, PlannedWrite, Prepared, Subject, Unit, UnitDraft,
};

/// Waits for every unit, however slow.
pub(crate) async fn prepare(reader: &Reader, drafts: Vec<UnitDraft>) -> Plan {
    let units = drafts.into_iter().map(|draft| prepare_unit(reader, draft));
    Plan {
        units: join_all(units).await,
    }
}

pub(crate) async fn prepare_unit(reader: &Reader, draft: UnitDraft) -> Unit {
    let (prepared, hold) = match still_refused(reader, &draft).await {
        Some(hold) => (held_back(reader, &draft, &hold).await, Some(hold)),
        None => prepare_objects(reader, &draft).await,
    };
    let due = if hold.is_some() {
        Vec::new()
    } else {
        draft.deletions.clone()
    };
    let surroundings = Arc::clone(&draft.surroundings);
    let deletions = reader
        .lane
        .each(due, |dropped| last_look(reader, &surroundings, dropped))
        .await;
    plan::unit(draft, prepared, hold, deletions)
}

async fn prepare_objects(reader: &Reader, draft: &UnitDraft) -> (Vec<Prepared>, Option<Hold>) {
    let mut prepared = reader
        .lane
        .each(draft.subjects.clone(), |subject| {
            prepare_object(reader, subject)
        })
        .await;
    let is_preview = reader.mode == ApplyMode::Preview;
    if is_preview || plan::needs_dry_run(draft, &prepared) {
        let try_out = |object: Prepared| async move {
            match object {
                Prepared::Write(planned)
                    if is_preview || planned.subject.holds_back_its_change() =>
                {
                    try_write(reader, draft, planned).await
                }
                other => other,
            }
        };
        prepared = reader.lane.each(prepared, try_out).await;
    }
    plan::find_cures(draft, &mut prepared);
    match plan::hold(draft, &prepared) {
        Some(hold) => (held_back(reader, draft, &hold).await, Some(hold)),
        None => (prepared, None),
    }
}

/// The dry run of a write, with a look at whether a dropped object is all that is in its way.
async fn try_write(reader: &Reader, draft: &UnitDraft, planned: PlannedWrite) -> Prepared {
    let mut prepared = dry_run(reader, planned).await;
    if let Prepared::Write(planned) = &mut prepared
        && let Some(failure) = &planned.failure
    {
        let surroundings = &draft.surroundings;
        let of_others = surroundings
            .deletions
            .iter()
            .filter(|dropped| dropped.leftover.addon != draft.addon);
        let candidates = draft.droppable.iter().chain(of_others).collect();
        match obstacles(reader, surroundings, candidates, &planned.subject, failure).await {
            Ok(obstacles) => planned.is_curable = !obstacles.is_empty(),
            Err(failure) => planned.failure = Some(Box::new(failure)),
        }
    }
    prepared
}

/// Tries the object that held the change back last time. While that is refused, the others need no request.
async fn still_refused(reader: &Reader, draft: &UnitDraft) -> Option<Hold> {
    let refused = draft.refused_before.as_ref()?;
    let subject = draft
        .subjects
        .iter()
        .find(|subject| subject.id == *refused && subject.block.is_none())?;
    let Prepared::Write(planned) = prepare_object(reader, Arc::clone(subject)).await else {
        return None;
    };
    let mut prepared = [try_write(reader, draft, planned).await];
    plan::find_cures(draft, &mut prepared);
    plan::hold(draft, &prepared)
}

/// The objects of a unit whose change is held back. Those that are no part of the change go ahead,
/// and one that someone has deleted comes back as it was.
async fn held_back(reader: &Reader, draft: &UnitDraft, hold: &Hold) -> Vec<Prepared> {
    let prepare = |subject: Arc<Subject>| async move {
        if !subject.is_change || subject.block.is_some() {
            return prepare_object(reader, subject).await;
        }
        let outcome = plan::held_outcome(&hold.change, &subject.id);
        if subject.is_absent && subject.as_it_was().uid.is_some() {
            let block = Some(BlockReason::ChangeHeld(outcome));
            return prepare_object(
                reader,
                Arc::new(Subject {
                    block,
                    ..Subject::clone(&subject)
                }),
            )
            .await;
        }
        Prepared::held(&subject, outcome)
    };
    reader.lane.each(draft.subjects.clone(), prepare).await
}
