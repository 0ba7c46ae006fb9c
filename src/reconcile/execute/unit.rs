//! Carries out the steps of one unit, in their order.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::delete::delete;
use super::hooks;
use super::restart::restart;
use super::turns::Turn;
use super::write::{UnitContext, abandon, write};
use super::writer::Writer;
use crate::model::Discovery;
use crate::object::ObjectId;
use crate::plan::{
    Answer, ChangeSet, HookProgress, ObjectResult, Outcome, PlannedWrite, RestartProgress,
    RestartResult, Step, Unit, Validation,
};
use crate::reconcile::prepare::{Fault, deletion_failure, hook_run_failure, read_answer};

/// How long a unit waits for a CRD of its own that none of its objects needs. That may never be served.
const ESTABLISHING: Duration = Duration::from_secs(10);

pub(super) async fn execute_unit(writer: &Writer, mut turn: Turn<'_>, mut unit: Unit) -> ChangeSet {
    let lane = &writer.reader.lane;
    let mut changes = std::mem::take(&mut unit.settled);
    let steps = std::mem::take(&mut unit.steps);
    if !steps.is_empty()
        && let Err(fault) = Box::pin(writer.confirm_claim(unit.shared.as_ref())).await
    {
        give_up(writer, steps, &fault, &mut changes);
        return changes;
    }

    let context = UnitContext::new(writer, &unit);
    let mut unwritten: HashSet<ObjectId> = HashSet::new();
    let mut is_troubled = false;
    let mut steps = steps.into_iter();
    // The rare steps are boxed, or each waiting unit would take the memory of the largest.
    while let Some(step) = steps.next() {
        turn.advance(step.stage(), lane.stalled_before(&step)).await;
        match step {
            Step::BeginRun(work) => {
                let result = Box::pin(hooks::advance(writer, *work)).await;
                let is_stored = matches!(result.progress, HookProgress::Advanced);
                changes.hooks.push(result);
                if !is_stored {
                    leave_unwritten(steps, &mut changes);
                    break;
                }
            }
            Step::RunHooks(work) => changes
                .hooks
                .push(Box::pin(hooks::advance(writer, *work)).await),
            Step::RememberRestarts(restarts) => {
                // If this fails, the restarts are lost only if we are killed before they are made.
                let _ = writer.reader.store.remember_restarts(restarts).await;
            }
            Step::Write(_, mut writes) => {
                let failed = changes
                    .objects
                    .iter()
                    .find(|result| result.outcome.may_pass);
                if let Some(first) = failed
                    .map(|result| result.id.clone())
                    .or(unit.retried.clone())
                {
                    for planned in writes.extract_if(.., |planned| planned.adds_admission_rule()) {
                        is_troubled = true;
                        let outcome = Outcome::pending(format!(
                            "it waits for {first}, because it could reject that object once it is \
                             active"
                        ));
                        changes.objects.push(ObjectResult {
                            outcome,
                            retry: None,
                            ..planned.result()
                        });
                    }
                }
                let began = Instant::now();
                for result in lane
                    .each(writes, |planned: PlannedWrite| {
                        write(&context, planned, began)
                    })
                    .await
                {
                    is_troubled |= result.outcome.is_unapplied();
                    if result.change.is_none() {
                        unwritten.insert(result.id.clone());
                    }
                    changes.objects.push(result);
                }
            }
            Step::Restart(restarts) => {
                let (cancelled, due): (Vec<_>, Vec<_>) = restarts
                    .into_iter()
                    .partition(|(_, restart)| unwritten.contains(&restart.configuration));
                changes.restarts.extend(
                    lane.each(due, |(workload, owed)| restart(writer, workload, owed))
                        .await,
                );
                changes
                    .restarts
                    .extend(
                        cancelled
                            .into_iter()
                            .map(|(workload, restart)| RestartResult {
                                workload,
                                restart,
                                progress: RestartProgress::Cancelled,
                            }),
                    );
            }
            Step::AwaitDefinitions(mut definitions) => {
                definitions.retain(|id| !unwritten.contains(id));
                let are_served =
                    |discovery: &Discovery| !definitions.iter().any(|id| discovery.awaits(id));
                writer
                    .definitions
                    .wait(&writer.reader, ESTABLISHING, are_served)
                    .await;
                for result in &mut changes.objects {
                    if definitions.contains(&result.id) {
                        Box::pin(read_again(writer, result)).await;
                    }
                }
            }
            Step::Delete(_, mut deletions) if !is_troubled => {
                let made_way = context.made_way.lock().await;
                deletions.retain(|deletion| {
                    made_way
                        .objects
                        .iter()
                        .all(|result| result.id != deletion.dropped.leftover.id)
                });
                changes.extend(Box::pin(delete(writer, &unit, deletions)).await);
            }
            Step::Delete(..) => {}
        }
    }
    changes.extend(context.made_way.into_inner());
    if let Some(hold) = context.hold.into_inner() {
        changes.validations = vec![Validation {
            addon: Arc::clone(&unit.addon),
            held: Some((hold.change, hold.retry)),
        }];
    }
    changes
}

/// The answer to a CRD's write is from before it was established, and a command has no watch that
/// would tell. If this read fails, the next pass learns it.
async fn read_again(writer: &Writer, result: &mut ObjectResult) {
    if let Ok(answer @ Answer::Live { .. }) = read_answer(&writer.reader, &result.id).await {
        result.answer = Some(answer);
    }
}

/// The objects wait for a run that could not be stored, and are tried again with it.
fn leave_unwritten(steps: impl Iterator<Item = Step>, changes: &mut ChangeSet) {
    for step in steps {
        if let Step::Write(_, writes) = step {
            changes
                .objects
                .extend(writes.iter().map(|planned| ObjectResult {
                    outcome: Outcome::pending("it waits until the progress of the hooks is stored"),
                    retry: None,
                    ..planned.result()
                }));
        }
    }
}

fn give_up(writer: &Writer, steps: Vec<Step>, fault: &Fault, changes: &mut ChangeSet) {
    for step in steps {
        match step {
            Step::Write(_, writes) => changes
                .objects
                .extend(writes.iter().map(|planned| abandon(planned, fault))),
            Step::Delete(_, deletions) => {
                for deletion in deletions {
                    let mut result = deletion.dropped.result();
                    result.take_failure(deletion_failure(&writer.reader, &result.id, fault));
                    changes.objects.push(result);
                }
            }
            Step::BeginRun(work) | Step::RunHooks(work) => {
                let failure = hook_run_failure(&writer.reader, &work.id, fault);
                changes
                    .hooks
                    .push(work.result(HookProgress::Failed(failure)));
            }
            Step::RememberRestarts(_) | Step::Restart(_) | Step::AwaitDefinitions(_) => {}
        }
    }
}
