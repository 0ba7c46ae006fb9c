//! Prepares one object, and tries its write as a dry run.

use std::sync::Arc;

use serde_json::Value;

use super::attempts::{Attempts, Planned, with_version};
use super::deletions::lost_by_recreating;
use super::fault::Fault;
use super::reader::Reader;
use crate::cluster::Run;
use crate::merge::Change;
use crate::object::ObjectId;
use crate::plan::{
    BlockReason, Failure, FailureKind, ObjectResult, PlannedWrite, Prelude, Prepared, Subject,
    Write,
};
use crate::report::ObjectState;

pub(super) async fn prepare_object(reader: &Reader, subject: Arc<Subject>) -> Prepared {
    match Attempts::new(reader, &reader.discovery, Arc::clone(&subject)).await {
        Ok(mut attempts) => {
            let planned = attempts.decide().await;
            prepared(attempts, planned)
        }
        Err(failure) => unserved(subject, failure),
    }
}

/// Tries the write as a dry run. If the server refuses to change a field, the write that comes
/// back may be a re-creation.
pub(super) async fn dry_run(reader: &Reader, mut planned: PlannedWrite) -> Prepared {
    let Some(mut write) = planned.write.take() else {
        return Prepared::Write(planned);
    };
    let mut attempts =
        match Attempts::new(reader, &reader.discovery, Arc::clone(&planned.subject)).await {
            Ok(attempts) => attempts,
            Err(failure) => return unserved(planned.subject, failure),
        };
    attempts.answer = planned.answer;
    loop {
        let Err(fault) = send_dry(reader, &attempts, &mut write).await else {
            return prepared(attempts, Ok(Planned::Write(write)));
        };
        if let Err(failure) = attempts.recover(fault).await {
            return Prepared::Write(PlannedWrite {
                subject: attempts.subject,
                write: Some(write),
                failure: Some(Box::new(failure)),
                is_curable: false,
                answer: attempts.answer,
            });
        }
        match attempts.decide().await {
            Ok(Planned::Write(next)) => write = next,
            other => return prepared(attempts, other),
        }
    }
}

/// What a write of `subject`, which must be blocked, would change. `None` if it is not ours to write.
pub(crate) async fn foresee(reader: &Reader, subject: Subject) -> Option<Vec<Change>> {
    match prepare_object(reader, Arc::new(subject)).await {
        Prepared::Settled(result)
            if matches!(
                result.outcome.state,
                ObjectState::Applied | ObjectState::Held
            ) =>
        {
            Some(result.inspection.changes)
        }
        Prepared::Settled(_) | Prepared::Write(_) => None,
    }
}

/// Whether the object may be deleted and created anew. Returns what would be deleted with it.
pub(crate) async fn check_recreation(
    reader: &Reader,
    attempts: &Attempts<'_>,
    write: &Write,
    live: &Value,
) -> Result<Vec<ObjectId>, Fault> {
    let id = &attempts.subject.id;
    let body = with_version(&write.body, &Value::Null);
    // The server validates before it notices that the name is taken, and the old object still
    // holds its address and its ports.
    if let Err(error) = reader
        .cluster
        .create(&attempts.resource, id.namespace(), body, Run::Dry)
        .await
        && error.code() != Some(409)
        && !error.to_string().contains("already allocated")
    {
        return Err(error.into());
    }
    lost_by_recreating(reader, id, live["uid"].as_str().unwrap_or_default()).await
}

async fn send_dry(
    reader: &Reader,
    attempts: &Attempts<'_>,
    write: &mut Write,
) -> Result<(), Fault> {
    let answer = match &write.prelude {
        Prelude::Delete { live } => {
            let along = check_recreation(reader, attempts, write, live).await?;
            write.change.takes_along = along.iter().map(Into::into).collect();
            return Ok(());
        }
        Prelude::Replace(object) => {
            reader
                .cluster
                .replace(
                    &attempts.resource,
                    &attempts.subject.id,
                    object.clone(),
                    Run::Dry,
                )
                .await
        }
        Prelude::None | Prelude::Claim { .. } => attempts.apply(write.body.clone(), Run::Dry).await,
    };
    match (answer, &write.prelude) {
        // The fields that the claim would remove are still there, and may clash with ours.
        (Err(error), Prelude::Claim { .. })
            if error.code() == Some(422) && error.immutable_field().is_none() =>
        {
            Ok(())
        }
        (Err(error), _) => Err(error.into()),
        (Ok(_), _) => Ok(()),
    }
}

fn prepared(attempts: Attempts<'_>, planned: Result<Planned, Failure>) -> Prepared {
    let (write, failure) = match planned {
        Ok(Planned::Settled(result)) => return Prepared::Settled(result),
        Ok(Planned::Write(write)) => (Some(write), None),
        Err(failure) => (None, Some(Box::new(failure))),
    };
    Prepared::Write(PlannedWrite {
        subject: attempts.subject,
        write,
        failure,
        is_curable: false,
        answer: attempts.answer,
    })
}

/// An object whose kind is not served. If it is blocked anyway, its kind may come while it waits.
fn unserved(subject: Arc<Subject>, failure: Failure) -> Prepared {
    let is_on_its_way = subject.definition.is_some() && failure.kind == FailureKind::KindNotServed;
    let waits = subject
        .block
        .as_ref()
        .filter(|block| is_on_its_way || **block != BlockReason::NotAppliedYet);
    match waits {
        Some(block) => Prepared::Settled(Box::new(ObjectResult {
            outcome: block.outcome(),
            ..ObjectResult::of(&subject)
        })),
        None => Prepared::Write(PlannedWrite {
            subject,
            write: None,
            failure: Some(Box::new(failure)),
            is_curable: false,
            answer: None,
        }),
    }
}
