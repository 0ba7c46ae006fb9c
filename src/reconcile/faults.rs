//! Why a job failed, as a message for people and as a time to try again.

use super::timers::Retry;
use crate::cluster;
use crate::object::{Problem, Rejection};
use crate::plan::{Fetched, Outcome, Subject};
use crate::report::ObjectState;
use crate::source;
use crate::store;

use super::job::{Done, Job, Task};

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("it is left as it is, because what would be lost cannot be saved first: {0}")]
    Store(#[from] store::Error),
    #[error("it is left as it is, because what was last applied cannot be read: {0}")]
    Base(Problem),
    #[error("another node has just changed the addon")]
    Overtaken,
    #[error("it was changed just before it would have been pruned")]
    Changed,
    #[error("it was rejected")]
    Rejected(Rejection),
}

impl Job {
    pub(super) async fn fail(
        &self,
        fault: Fault,
        is_slow: bool,
        fetched: &Fetched,
        done: &mut Done,
    ) {
        let soon = Retry::Soon(None);
        let namespace = self.id.namespace();
        let (rejection, retry) = match &fault {
            Fault::Overtaken | Fault::Changed => return done.wait(fault.to_string(), soon),
            Fault::Rejected(rejection) => (Some(rejection.clone()), Retry::OnResync),
            Fault::Store(_) | Fault::Base(_) => (None, soon),
            Fault::Cluster(error) if error.is_conflict() => {
                return done.wait("something else keeps changing it", soon);
            }
            Fault::Cluster(error) if error.is_namespace_terminating() => {
                return done.wait(
                    format!(
                        "its namespace {namespace} is terminating; it is created once that ends"
                    ),
                    Retry::OnArrival,
                );
            }
            Fault::Cluster(error) if error.lacks_namespace() => (
                Some(Rejection::NoNamespace(namespace.into())),
                Retry::OnArrival,
            ),
            Fault::Cluster(error) => {
                if matches!(error.code(), None | Some(401 | 404)) {
                    // Credentials may have been rotated, or the kind removed.
                    self.context.signal.break_off();
                }
                let retry = match error.code() {
                    _ if is_slow && error.is_passing() => Retry::Slow,
                    // A permission, a quota or a missing account can be mended without us hearing of it.
                    code if error.is_passing() || matches!(code, Some(403..=405)) => {
                        Retry::Soon(error.retry_after())
                    }
                    _ => Retry::OnResync,
                };
                (
                    error.code().map(|code| Rejection::Refused {
                        code,
                        message: error.to_string(),
                    }),
                    retry,
                )
            }
        };
        let message = match (&self.task, rejection) {
            (Task::Apply { subject, .. }, Some(rejection)) => {
                explain(subject, rejection, fetched).await
            }
            (Task::Apply { .. }, None) => format!("{}: {fault}", self.id),
            (Task::Prune { .. }, _) => format!("{} cannot be pruned: {fault}", self.id),
        };
        match &self.task {
            Task::Apply { subject, .. } => done.fail(subject, message, retry),
            Task::Prune { .. } => {
                (done.outcome, done.retry) = (Outcome::new(ObjectState::Failed, message), soon)
            }
        }
    }
}

/// Finding the line reads the file again, so that is done off the runtime thread.
pub(super) async fn explain(subject: &Subject, rejection: Rejection, fetched: &Fetched) -> String {
    let explain = if subject.sealed {
        source::explain_sealed
    } else {
        source::explain
    };
    let (manifest, schema) = (subject.manifest.clone(), fetched.schema.clone());
    let problem =
        tokio::task::spawn_blocking(move || explain(&manifest, &rejection, schema.as_ref())).await;
    problem.map_or_else(
        |_| format!("{} was rejected", subject.id),
        |problem| problem.to_string(),
    )
}
