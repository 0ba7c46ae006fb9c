//! How the last run of Helm has ended for each chart.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::back_off::BackOff;
use crate::model::ChartBody;
use crate::object::{Digest, Hash, ObjectId, Problem};
use crate::source::helm::Header;

const RETRYING: BackOff = BackOff {
    first: Duration::from_secs(2),
    longest: Duration::from_secs(300),
};

/// A preview works on a copy of this.
#[derive(Clone, Default)]
pub(super) struct Known {
    pub(super) headers: BTreeMap<ObjectId, Header>,
    /// The outputs that are not in the state directory, because this is a preview or the disk is full.
    pub(super) unstored: HashMap<ObjectId, ChartBody>,
    pub(super) failures: HashMap<ObjectId, Failure>,
    /// The other node's output that each chart has last tried to catch up with.
    pub(super) caught_up: HashMap<ObjectId, Digest>,
    /// The Secrets with values that no file declares, as they were last read.
    pub(super) secrets: BTreeMap<ObjectId, Value>,
}

#[derive(Clone)]
pub(super) struct Failure {
    /// Hash of the input and of all else that may have caused it.
    pub(super) cause: Hash,
    pub(super) problem: Problem,
    pub(super) retry_at: Instant,
    attempt: u32,
}

impl Known {
    /// Even a lasting failure is tried again now and then, since `lookup` may find something else.
    pub(super) fn fail(&mut self, chart: &ObjectId, cause: Hash, problem: Problem, now: Instant) {
        let earlier = self
            .failures
            .get(chart)
            .filter(|failure| failure.cause == cause);
        let attempt = earlier.map_or(0, |failure| failure.attempt.saturating_add(1));
        let delay = if problem.is_passing {
            RETRYING.delay(attempt)
        } else {
            RETRYING.longest
        };
        self.failures.insert(
            chart.clone(),
            Failure {
                cause,
                problem,
                retry_at: now + delay,
                attempt,
            },
        );
    }
}
