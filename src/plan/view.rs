//! The values of a pass that the planner's later decisions read.

use std::time::{Duration, Instant};

use super::jobs::{PastRun, last_run_as, past_run, ran_before_rollback};
use super::observed::Observed;
use super::overrides::Overrides;
use super::request::Request;
use super::resolve::Desired;
use super::state::State;
use crate::health::Readiness;
use crate::model::{Inputs, Memory, Tracked};
use crate::object::{Hash, ObjectId};
use crate::report::TroubleReason;
use crate::settings::Settings;

/// A read-only view, so that a decision cannot change what the next one sees.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) request: &'a Request,
    pub(crate) settings: &'a Settings,
    pub(crate) inputs: &'a Inputs,
    pub(crate) desired: &'a Desired,
    pub(crate) observed: &'a Observed,
    pub(crate) overrides: &'a Overrides,
    pub(crate) state: &'a State,
    pub(crate) now: Instant,
}

impl<'a> View<'a> {
    pub(crate) fn memory(&self) -> &'a Memory {
        &self.state.memory
    }

    /// Whether something that began at `since` has lasted for `duration`, or need not.
    pub(crate) fn has_lasted(&self, since: Option<Instant>, duration: Duration) -> bool {
        self.request.is_immediate() || since.unwrap_or(self.now) + duration <= self.now
    }

    pub(crate) fn past_run(&self, id: &ObjectId, content: Hash) -> Option<PastRun<'a>> {
        let sight = self.observed.sight(id);
        let content = last_run_as(id, self.desired, self.memory()).unwrap_or(content);
        past_run(id, content, sight, self.memory()).or_else(|| {
            ran_before_rollback(id, sight, self.desired, self.memory()).then_some(PastRun::Unseen)
        })
    }

    /// The readiness of a declared object, or `None` if that is not known. A Job or a Pod that
    /// has run is judged by how it ended, also once it is gone.
    pub(crate) fn readiness(&self, id: &ObjectId, content: Hash) -> Option<Readiness> {
        match self.past_run(id, content) {
            Some(PastRun::Succeeded | PastRun::Unseen) => Some(Readiness::Ready),
            Some(PastRun::Failed(why)) => Some(Readiness::troubled(
                "failed, and was then deleted",
                TroubleReason::Failed,
                why.into(),
            )),
            None if self.is_pod_that_has_run(id, content) => Some(Readiness::Ready),
            Some(PastRun::RunAgain) | None => self.observed.readiness(id),
        }
    }

    fn is_pod_that_has_run(&self, id: &ObjectId, content: Hash) -> bool {
        let was_created =
            |tracked: &Tracked| tracked.uid.is_some() && tracked.hash == Some(content);
        id.group_kind() == "/Pod"
            && self.observed.sight(id).is_deleted()
            && self.memory().tracked(id).is_some_and(was_created)
    }
}
