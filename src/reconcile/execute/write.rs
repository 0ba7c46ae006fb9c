//! Writes one object. What the write would overwrite or delete is saved first.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::delete::{copies, delete};
use super::writer::Writer;
use crate::back_off::BackOff;
use crate::cluster::{self, Run};
use crate::model::{Discovery, SavedObject, Serving, Tracked};
use crate::object::{Digest, Hash, MANAGER, Propagation};
use crate::plan::{
    self, Answer, ChangeSet, Dropped, Failure, FailureKind, Hold, ObjectResult, Outcome,
    PlannedWrite, Prelude, Retry, Subject, Unit, Write,
};
use crate::reconcile::prepare::{
    Attempts, Fault, Planned, check_recreation, obstacles, with_version,
};
use crate::reconcile::session::answer_of;
use crate::report::Action;

/// How long a resource waits for its CRD. The server establishes CRDs one at a time.
const ESTABLISHING: Duration = Duration::from_secs(30);
/// How long the server's caches may take to learn of an earlier step, such as a changed CRD or quota.
const CATCHING_UP: Duration = Duration::from_secs(3);
const CATCH_UP_POLLING: BackOff = BackOff {
    first: Duration::from_millis(50),
    longest: Duration::from_millis(500),
};

/// What the writes of one unit share.
pub(super) struct UnitContext<'a> {
    writer: &'a Writer,
    unit: &'a Unit,
    /// The dropped objects that have been deleted because they stood in the way.
    pub(super) made_way: Mutex<ChangeSet>,
    /// The refusal of a change to one object, which has had no dry run.
    pub(super) hold: Mutex<Option<Hold>>,
}

impl<'a> UnitContext<'a> {
    pub(super) fn new(writer: &'a Writer, unit: &'a Unit) -> Self {
        Self {
            writer,
            unit,
            made_way: Mutex::default(),
            hold: Mutex::default(),
        }
    }
}

/// The result of a write that is not even tried.
pub(super) fn abandon(planned: &PlannedWrite, fault: &Fault) -> ObjectResult {
    let retry = Retry::Soon {
        cause: Hash::of_json(&planned.subject.addon).short(),
        not_before: None,
    };
    let mut result = planned.result();
    result.take_failure(Failure::waiting(fault.to_string(), retry));
    result
}

/// `began` is when the unit came to this stage, and so when it had made all earlier writes.
pub(super) async fn write(
    context: &UnitContext<'_>,
    planned: PlannedWrite,
    began: Instant,
) -> ObjectResult {
    let writer = context.writer;
    let mut result = planned.result();
    let mut subject = planned.subject;
    if let Some(first) = subject
        .after
        .as_ref()
        .filter(|first| !writer.has_applied(first))
    {
        result.take_failure(Failure::waiting(
            format!("it waits for {first}"),
            Retry::soon(&subject.id),
        ));
        return result;
    }

    // A resource whose CRD has just been written is prepared anew, by the new schema.
    let has_new_definition = subject
        .definition
        .as_ref()
        .is_some_and(|definition| writer.has_applied(definition));
    let mut first_write = if has_new_definition {
        None
    } else {
        planned.write
    };
    let is_served = |discovery: &Discovery| {
        matches!(
            discovery.serving(&subject.id, Some(&subject.manifest.api_version)),
            Serving::Served(_)
        )
    };
    let discovery = if has_new_definition {
        writer
            .definitions
            .wait(&writer.reader, ESTABLISHING, is_served)
            .await
    } else {
        Arc::clone(&writer.reader.discovery)
    };
    let mut catching_up = has_new_definition.then(|| Instant::now() + CATCHING_UP);
    let mut has_made_way = false;
    let tracked_before = subject.tracked.clone();

    for attempt in 0.. {
        let Err(mut failure) = write_once(
            context,
            &discovery,
            &mut subject,
            first_write.take(),
            &mut result,
        )
        .await
        else {
            break;
        };
        if !has_made_way {
            match make_way(context, &subject, &failure).await {
                Ok(false) => {}
                Ok(true) => {
                    has_made_way = true;
                    catching_up = Some(Instant::now() + CATCHING_UP);
                }
                Err(other) => failure = other,
            }
        }
        if planned.is_curable && !has_made_way && failure.is_from_admission() {
            // The rules are written last, so this takes another pass. The rest of the change is made by then.
            result.take_failure_of(subject.manifest.hash, failure);
            result.outcome = Outcome::pending("it waits for the rest of its change");
            result.retry = Some(Retry::soon(&subject.id));
            break;
        }
        if planned.is_curable
            && (failure.kind == FailureKind::Forbidden || failure.is_already_allocated())
        {
            catching_up.get_or_insert(began + CATCHING_UP);
        }
        if failure.kind == FailureKind::NoNamespace
            && context
                .unit
                .surroundings
                .writes_namespace(subject.id.namespace())
        {
            result.take_failure(Failure::waiting(
                "it waits for its namespace",
                failure.retry,
            ));
            break;
        }
        if catching_up.is_none_or(|deadline| Instant::now() >= deadline) {
            let is_untouched = !has_made_way && subject.tracked == tracked_before;
            fail(context, &subject, failure, is_untouched, &mut result).await;
            break;
        }
        tokio::time::sleep(CATCH_UP_POLLING.delay(attempt)).await;
    }
    if !result.outcome.is_unapplied() {
        writer.note_applied(&subject.id);
    }
    result
}

/// Sends `first_write`, or what the planner says, and prepares the object again after a conflict.
async fn write_once(
    context: &UnitContext<'_>,
    discovery: &Discovery,
    subject: &mut Arc<Subject>,
    mut first_write: Option<Box<Write>>,
    result: &mut ObjectResult,
) -> Result<(), Failure> {
    let writer = context.writer;
    let mut attempts = Attempts::new(&writer.reader, discovery, Arc::clone(subject)).await?;
    attempts.answer = result.answer.take();
    let outcome = loop {
        let is_prepared_anew = first_write.is_none();
        let planned = match first_write.take() {
            Some(write) => Ok(Planned::Write(write)),
            None => attempts.decide().await,
        };
        let write = match planned {
            Ok(Planned::Write(write)) => write,
            Ok(Planned::Settled(settled)) => {
                *result = *settled;
                break Ok(());
            }
            Err(failure) => break Err(failure),
        };
        let confirmed = if is_prepared_anew {
            writer.confirm_claim(context.unit.shared.as_ref()).await
        } else {
            Ok(())
        };
        let sent = match confirmed {
            Ok(()) => send(writer, &mut attempts, write).await,
            Err(fault) => Err(fault),
        };
        match sent {
            Ok(write) => {
                result.take_write(*write);
                break Ok(());
            }
            Err(fault) => {
                // A re-creation that was cut short must not be forgotten.
                result.tracked = Some(attempts.subject.as_it_was());
                if let Err(failure) = attempts.recover(fault).await {
                    break Err(failure);
                }
            }
        }
    };
    result.answer = attempts.answer;
    *subject = attempts.subject;
    outcome
}

/// Returns the write with what to remember of the object filled in.
async fn send(
    writer: &Writer,
    attempts: &mut Attempts<'_>,
    mut write: Box<Write>,
) -> Result<Box<Write>, Fault> {
    let cluster = &writer.reader.cluster;
    let subject = Arc::clone(&attempts.subject);
    let before = subject.as_it_was();
    let is_made_with_edits = before.replacement.is_some()
        || (write.change.action != Action::Update && !write.change.kept.is_empty());

    let mut intent = None;
    let mut along = Vec::new();
    if let Prelude::Delete { live } = &write.prelude {
        along = check_recreation(&writer.reader, attempts, &write, live).await?;
        write.change.takes_along = along.iter().map(Into::into).collect();
        // Without a uid the object counts as not yet created, and not as deleted by someone.
        intent = Some(Tracked {
            uid: None,
            hash: before.hash.or(write.tracked.hash),
            replacement: write.tracked.replacement.take(),
            ..before
        });
    }
    if let Some(saved) = write.saved.take() {
        let saved = SavedObject {
            id: subject.id.clone(),
            revision: subject.revision,
            sealed: subject.is_or_was_sealed(),
            saved: *saved,
            metadata: None,
        };
        let copies = copies(writer, saved, &along).await?;
        writer
            .save(
                &subject.addon,
                copies,
                intent.clone().map(|intent| (subject.id.clone(), intent)),
            )
            .await?;
    }
    if let Some(intent) = intent {
        Arc::make_mut(&mut attempts.subject).tracked = Some(Arc::new(intent));
    }

    let json = match &write.prelude {
        Prelude::None => attempts.apply(write.body.clone(), Run::Real).await?,
        Prelude::Claim {
            live,
            managed_fields,
        } => claim_and_apply(writer, attempts, live, managed_fields, &write.body).await?,
        Prelude::Replace(object) => {
            let replaced = cluster
                .replace(&attempts.resource, &subject.id, object.clone(), Run::Real)
                .await?;
            attempts
                .apply(with_version(&write.body, &version_in(&replaced)), Run::Real)
                .await?
        }
        Prelude::Delete { live } => {
            cluster
                .delete(
                    &attempts.resource,
                    &subject.id,
                    live,
                    Propagation::Background,
                )
                .await?;
            attempts.apply(write.body.clone(), Run::Real).await?
        }
    };
    if subject.id.is_definition() {
        writer.reader.schemas.forget_custom();
    }
    let answer = answer_of(&subject.id, Some(&json));
    if let Answer::Live { seen, .. } = &answer {
        write.tracked.uid = Some(seen.uid.clone());
        // The edits in a new object are listed only by another look at it.
        write.tracked.inspected = if is_made_with_edits {
            Digest::default()
        } else {
            seen.fingerprint
        };
    }
    attempts.answer = Some(answer);
    Ok(write)
}

/// Takes fields from their owners so that the apply removes them, and gives them back if it fails.
async fn claim_and_apply(
    writer: &Writer,
    attempts: &Attempts<'_>,
    live: &Value,
    managed_fields: &Value,
    body: &Bytes,
) -> Result<Bytes, cluster::Error> {
    let cluster = &writer.reader.cluster;
    let (resource, id) = (&attempts.resource, &attempts.subject.id);
    let patch = |version: &Value, owners: &Value| json!({"metadata": {"uid": live["uid"], "resourceVersion": version, "managedFields": owners}});

    let claimed = cluster
        .merge_patch(
            resource,
            id,
            MANAGER,
            &patch(&live["resourceVersion"], managed_fields),
        )
        .await?;
    let version = version_in(&claimed);
    let applied = attempts
        .apply(with_version(body, &version), Run::Real)
        .await;
    if applied.is_err() {
        // If this fails too, the values are saved already.
        let _ = cluster
            .merge_patch(
                resource,
                id,
                MANAGER,
                &patch(&version, &live["managedFields"]),
            )
            .await;
    }
    applied
}

fn version_in(json: &[u8]) -> Value {
    let object: Value = serde_json::from_slice(json).unwrap_or_default();
    object["metadata"]["resourceVersion"].clone()
}

/// Deletes the dropped objects that are why `subject` was refused. Returns whether any has gone.
/// The error is why it would be refused even then.
async fn make_way(
    context: &UnitContext<'_>,
    subject: &Subject,
    failure: &Failure,
) -> Result<bool, Failure> {
    let UnitContext {
        writer,
        unit,
        made_way,
        ..
    } = context;
    let mut made_way = made_way.lock().await;
    let is_untried = |dropped: &&Dropped| {
        made_way
            .objects
            .iter()
            .all(|result| result.id != dropped.leftover.id)
    };
    let candidates = unit.droppable.iter().filter(is_untried).collect();
    let deletions = obstacles(
        &writer.reader,
        &unit.surroundings,
        candidates,
        subject,
        failure,
    )
    .await?;
    made_way.extend(delete(writer, unit, deletions).await);
    // Another write of the unit may have had the same obstacle.
    let mut deleted = made_way
        .objects
        .iter()
        .filter(|result| result.change.is_some());
    Ok(deleted.any(|result| plan::may_be_in_the_way(&result.id, &subject.id, failure)))
}

/// Notes in `result` why the write has not gone through. `is_untouched` says that nothing has been
/// deleted for it.
async fn fail(
    context: &UnitContext<'_>,
    subject: &Subject,
    failure: Failure,
    is_untouched: bool,
    result: &mut ObjectResult,
) {
    let hold = context
        .unit
        .sole_change
        .and_then(|declared| Hold::of_sole_change(declared, subject, &failure));
    match hold {
        Some(hold) if is_untouched => {
            result.outcome = plan::held_outcome(&hold.change, &subject.id);
            result.retry = None;
            *context.hold.lock().await = Some(hold);
        }
        _ => result.take_failure_of(subject.manifest.hash, failure),
    }
}
