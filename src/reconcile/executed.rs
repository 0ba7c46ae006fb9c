//! What the writing part of a pass has done.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::faults::Faults;
use crate::plan::{ChangeSet, Outcomes};

pub(super) struct Executed {
    pub(super) changes: ChangeSet,
    pub(super) outcomes: Outcomes,
    /// Addons of which an earlier pass's unit has ended meanwhile. Its result may be for older input.
    pub(super) overtaken: BTreeSet<Arc<str>>,
    /// A timer that runs out after this time has not been acted on.
    pub(super) decided_at: Instant,
    pub(super) faults: Faults,
}
