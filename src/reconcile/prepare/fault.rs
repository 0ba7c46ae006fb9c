//! Why a request did not go through, as a message for people and as a time to try again.

use super::reader::Reader;
use crate::cluster;
use crate::object::{Digest, Hash, Manifest, ObjectId, Problem, Rejection, Schema};
use crate::plan::{Failure, FailureKind, Outcome, PlacedHook, Retry, Risk, Subject};
use crate::report::ObjectState;
use crate::source;
use crate::store;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("it is not changed, because the values that would be lost cannot be saved first: {0}")]
    Store(#[from] store::Error),
    #[error("it is not changed, because its last applied version cannot be read: {0}")]
    Base(Problem),
    #[error("it cannot be saved first: {0}")]
    Encryption(Problem),
    #[error("the API {0} does not answer; this is retried")]
    Unavailable(String),
    #[error("another node has just changed the addon")]
    Overtaken,
    #[error("{0}")]
    TakesAlong(Risk),
    #[error("it was rejected")]
    Rejected(Rejection),
}

pub(super) async fn write_failure(
    reader: &Reader,
    subject: &Subject,
    fault: Fault,
    schema: Option<Schema>,
) -> Failure {
    let declared = Declared {
        manifest: &subject.manifest,
        sealed: subject.sealed,
    };
    refusal(reader, &subject.id, declared, fault, schema).await
}

pub(crate) async fn hook_failure(
    reader: &Reader,
    hook: &PlacedHook,
    sealed: bool,
    fault: Fault,
) -> Failure {
    let manifest = &hook.hook.manifest;
    refusal(reader, &hook.id, Declared { manifest, sealed }, fault, None).await
}

/// `id` is the Secret of a run.
pub(crate) fn hook_run_failure(reader: &Reader, id: &ObjectId, fault: &Fault) -> Failure {
    if matches!(fault, Fault::Overtaken) {
        return Failure::waiting(fault.to_string(), Retry::soon(id));
    }
    let message = format!("its hooks cannot go on, and {id} keeps their place: {fault}");
    retried_soon(reader, id, fault, Outcome::failed(message))
}

/// What a refusal is explained with.
struct Declared<'a> {
    manifest: &'a Manifest,
    sealed: bool,
}

async fn refusal(
    reader: &Reader,
    id: &ObjectId,
    declared: Declared<'_>,
    fault: Fault,
    schema: Option<Schema>,
) -> Failure {
    let rejection = match &fault {
        Fault::Overtaken => return Failure::waiting(fault.to_string(), Retry::soon(id)),
        Fault::Cluster(error) if error.is_conflict() => {
            return Failure::waiting("something else keeps changing it", Retry::soon(id));
        }
        Fault::Cluster(error) if error.is_namespace_terminating() => {
            let message = format!(
                "its namespace {} is terminating; it is created once that ends",
                id.namespace()
            );
            return Failure::waiting(
                message,
                Retry::OnArrival {
                    cause: cause(&fault, id),
                },
            );
        }
        Fault::Cluster(error) if error.lacks_namespace() => {
            Some(Rejection::NoNamespace(id.namespace().into()))
        }
        Fault::Cluster(error) => error.code().map(|code| Rejection::Refused {
            code,
            message: error.to_string(),
        }),
        Fault::Rejected(rejection) => Some(rejection.clone()),
        Fault::Store(_)
        | Fault::Base(_)
        | Fault::Encryption(_)
        | Fault::Unavailable(_)
        | Fault::TakesAlong(_) => None,
    };
    let message = match rejection {
        Some(rejection) => explain(declared, rejection, schema).await,
        None => format!("{id}: {fault}"),
    };
    failure(reader, id, &fault, Outcome::failed(message))
}

pub(crate) fn deletion_failure(reader: &Reader, id: &ObjectId, fault: &Fault) -> Failure {
    let outcome = match fault {
        Fault::Overtaken => Outcome::new(ObjectState::Held, fault.to_string()),
        Fault::Cluster(error) if error.is_conflict() => {
            Outcome::new(ObjectState::Held, "something else keeps changing it")
        }
        _ => Outcome::failed(format!("{id} cannot be pruned: {fault}")),
    };
    retried_soon(reader, id, fault, outcome)
}

pub(crate) fn restart_failure(reader: &Reader, id: &ObjectId, fault: &Fault) -> Failure {
    retried_soon(reader, id, fault, Outcome::failed(fault.to_string()))
}

fn retried_soon(reader: &Reader, id: &ObjectId, fault: &Fault, outcome: Outcome) -> Failure {
    Failure {
        retry: Retry::Soon {
            cause: cause(fault, id),
            not_before: None,
        },
        ..failure(reader, id, fault, outcome)
    }
}

fn failure(reader: &Reader, id: &ObjectId, fault: &Fault, outcome: Outcome) -> Failure {
    let mut failure = Failure {
        kind: kind(fault),
        words: fault.to_string(),
        outcome,
        retry: Retry::OnResync,
    };
    failure.outcome.may_pass =
        failure.kind == FailureKind::Passing && failure.outcome.state == ObjectState::Failed;
    let mut not_before = None;
    if let Fault::Cluster(error) = fault {
        not_before = error.retry_after();
        if matches!(error.code(), None | Some(401)) || error.is_unknown_resource() {
            // The credentials may have been rotated, or the kind removed.
            reader.signal.break_off();
        }
    }
    let cause = cause(fault, id);
    failure.retry = match failure.kind {
        FailureKind::NoNamespace | FailureKind::KindNotServed => Retry::OnArrival { cause },
        // A permission, a quota, an account, a policy or a port can be mended without us hearing of it.
        FailureKind::Passing | FailureKind::Forbidden => Retry::Soon { cause, not_before },
        FailureKind::Invalid if failure.is_already_allocated() || failure.is_from_admission() => {
            Retry::Soon { cause, not_before }
        }
        FailureKind::Immutable | FailureKind::Invalid => Retry::OnResync,
    };
    failure
}

fn kind(fault: &Fault) -> FailureKind {
    match fault {
        Fault::Cluster(error) if error.lacks_namespace() => FailureKind::NoNamespace,
        Fault::Cluster(error) if error.is_passing() || error.is_conflict() => FailureKind::Passing,
        Fault::Cluster(error) if matches!(error.code(), Some(403..=405)) => FailureKind::Forbidden,
        Fault::Rejected(Rejection::KindNotServed { .. }) => FailureKind::KindNotServed,
        Fault::Rejected(Rejection::Immutable { .. }) => FailureKind::Immutable,
        Fault::Cluster(_) | Fault::Rejected(_) | Fault::TakesAlong(Risk::Protected(_)) => {
            FailureKind::Invalid
        }
        Fault::TakesAlong(Risk::Unknown(_)) => FailureKind::Passing,
        Fault::Store(_)
        | Fault::Base(_)
        | Fault::Encryption(_)
        | Fault::Unavailable(_)
        | Fault::Overtaken => FailureKind::Passing,
    }
}

/// Faults that differ only in the object's name and in numbers, such as a port, have one cause.
fn cause(fault: &Fault, id: &ObjectId) -> Digest {
    let mut words = fault.to_string().replace(&format!("\"{}\"", id.name()), "");
    words.retain(|character| !character.is_ascii_digit());
    let is_about_the_kind = matches!(fault, Fault::Rejected(_));
    Hash::of_json(&(words, is_about_the_kind.then(|| id.group_kind()))).short()
}

/// Finding the line reads the file again, so that is done off the runtime thread.
async fn explain(declared: Declared<'_>, rejection: Rejection, schema: Option<Schema>) -> String {
    let explain = if declared.sealed {
        source::explain_sealed
    } else {
        source::explain
    };
    let manifest = declared.manifest.clone();
    match tokio::task::spawn_blocking(move || explain(&manifest, &rejection, schema.as_ref())).await
    {
        Ok(problem) => problem.to_string(),
        Err(_) => format!("{} was rejected", declared.manifest.id),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause_of(name: &str, words: &str) -> Digest {
        let fault = Fault::Cluster(cluster::Error::Transport(words.into()));
        cause(&fault, &ObjectId::new("", "Service", "default", name))
    }

    #[test]
    fn faults_that_differ_only_in_the_name_and_in_numbers_have_one_cause() {
        let first = cause_of("web", r#"services "web": port 40312: connection refused"#);
        let second = cause_of("db", r#"services "db": port 5: connection refused"#);
        let other = cause_of("db", r#"services "db": port 5: no route to host"#);
        assert_eq!(first, second);
        assert_ne!(second, other);
    }
}
