//! What preparing and carrying out a plan has done.

use std::sync::Arc;

use super::hook_result::HookResult;
use super::object::{Inspection, Subject, Write};
use super::observed::{Seen, Sight};
use super::outcome::{Failure, Outcome, Retry};
use crate::model::{HeldChange, Restart, Tracked};
use crate::object::{Digest, Hash, ObjectId};
use crate::report::{Change, Note, ObjectState};

#[derive(Debug, Default)]
pub(crate) struct ChangeSet {
    pub(crate) objects: Vec<ObjectResult>,
    pub(crate) validations: Vec<Validation>,
    pub(crate) restarts: Vec<RestartResult>,
    pub(crate) hooks: Vec<HookResult>,
    /// What else a person should know of the changes.
    pub(crate) notes: Vec<Note>,
    /// What has failed, and is about no object of an addon.
    pub(crate) failures: Vec<Note>,
    /// The addons whose units have finished.
    pub(crate) finished: Vec<Arc<str>>,
}

#[derive(Debug)]
pub(crate) struct ObjectResult {
    pub(crate) id: ObjectId,
    pub(crate) addon: Arc<str>,
    pub(crate) outcome: Outcome,
    /// `None` if the object was not tried, because its addon waits as a whole.
    pub(crate) retry: Option<Retry>,
    /// Digest of the requested write. A failed write is retried early when this changes.
    pub(crate) request: Digest,
    /// The fingerprint that the object had when the pass began.
    pub(crate) fingerprint: Option<Digest>,
    /// What to remember of the object. `None` takes it out of the inventory.
    pub(crate) tracked: Option<Tracked>,
    /// The last that a request showed of the object.
    pub(crate) answer: Option<Answer>,
    pub(crate) change: Option<Box<Change>>,
    /// The last owner, if that is all that has changed.
    pub(crate) moved_from: Option<String>,
    pub(crate) inspection: Inspection,
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Live {
        seen: Arc<Seen>,
        resource_version: u64,
    },
    Absent,
}

/// The verdict on the change to one addon.
#[derive(Debug)]
pub(crate) struct Validation {
    pub(crate) addon: Arc<str>,
    /// `None` if the change may be written.
    pub(crate) held: Option<(HeldChange, Retry)>,
}

#[derive(Debug)]
pub(crate) struct RestartResult {
    pub(crate) workload: ObjectId,
    pub(crate) restart: Restart,
    pub(crate) progress: RestartProgress,
}

#[derive(Debug)]
pub(crate) enum RestartProgress {
    /// We have changed the pod template. A preview has no answer.
    Done(Option<Answer>),
    /// Another write has changed the pod template since the configuration changed.
    Superfluous(Answer),
    /// The configuration has not been written, or the workload is gone.
    Cancelled,
    /// It is owed, and left to the next pass.
    Deferred,
    Failed(Failure),
}

impl Answer {
    pub(crate) fn sight(&self) -> Sight {
        match self {
            Self::Live { seen, .. } => Sight::Live(Arc::clone(seen)),
            Self::Absent => Sight::Absent,
        }
    }
}

impl ChangeSet {
    pub(crate) fn extend(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.validations.extend(other.validations);
        self.restarts.extend(other.restarts);
        self.hooks.extend(other.hooks);
        self.notes.extend(other.notes);
        self.failures.extend(other.failures);
        self.finished.extend(other.finished);
    }

    pub(crate) fn has_written(&self) -> bool {
        self.objects
            .iter()
            .any(|result| result.change.is_some() || result.moved_from.is_some())
            || self.hooks.iter().any(|result| !result.ran.is_empty())
            || self
                .restarts
                .iter()
                .any(|result| matches!(result.progress, RestartProgress::Done(_)))
    }

    /// What the requests have shown of each object.
    pub(crate) fn answers(&self) -> impl Iterator<Item = (&ObjectId, &Answer)> {
        let objects = self
            .objects
            .iter()
            .filter_map(|result| Some((&result.id, result.answer.as_ref()?)));
        let workloads = self
            .restarts
            .iter()
            .filter_map(|result| match &result.progress {
                RestartProgress::Done(Some(answer)) | RestartProgress::Superfluous(answer) => {
                    Some((&result.workload, answer))
                }
                _ => None,
            });
        objects.chain(workloads)
    }
}

impl ObjectResult {
    /// The object is in sync, and is remembered as `tracked`.
    pub(crate) fn new(id: &ObjectId, addon: &Arc<str>, tracked: Option<Tracked>) -> Self {
        Self {
            id: id.clone(),
            addon: Arc::clone(addon),
            outcome: Outcome::default(),
            retry: Some(Retry::OnResync),
            request: Digest::default(),
            fingerprint: None,
            tracked,
            answer: None,
            change: None,
            moved_from: None,
            inspection: Inspection::default(),
        }
    }

    /// Nothing has been done about `subject` yet.
    pub(crate) fn of(subject: &Subject) -> Self {
        Self {
            request: subject.request_digest(),
            fingerprint: subject.fingerprint,
            ..Self::new(&subject.id, &subject.addon, Some(subject.as_it_was()))
        }
    }

    /// Notes that `write` has gone through, or in a preview that it would.
    pub(crate) fn take_write(&mut self, write: Write) {
        self.outcome = Outcome::default();
        self.tracked = Some(write.tracked);
        self.inspection = write.inspection;
        if write.moved_from.is_none() {
            self.change = Some(Box::new(write.change));
        }
        self.moved_from = write.moved_from;
    }

    pub(crate) fn take_failure(&mut self, failure: Failure) {
        self.outcome = failure.outcome;
        self.retry = Some(failure.retry);
    }

    /// Also remembers the failure, for `status` and for the next change to the addon.
    pub(crate) fn take_failure_of(&mut self, manifest: Hash, failure: Failure) {
        if let Some(tracked) = &mut self.tracked
            && failure.outcome.state == ObjectState::Failed
        {
            tracked.failure = Some(Box::new((manifest, failure.outcome.message.clone())));
        }
        self.take_failure(failure);
    }

    /// See [`super::retries::Waiting::circumstances`].
    pub(crate) fn circumstances(&self) -> Digest {
        let fingerprint = match &self.answer {
            Some(Answer::Live { seen, .. }) => Some(seen.fingerprint),
            Some(Answer::Absent) => None,
            None => self.fingerprint,
        };
        circumstances(self.request, fingerprint)
    }
}

pub(crate) fn circumstances(request: Digest, fingerprint: Option<Digest>) -> Digest {
    Hash::of_json(&(request, fingerprint)).short()
}
