//! What has come of a unit's work on the hooks of one run.

use std::sync::Arc;

use super::outcome::Failure;
use crate::model::{HookEvent, HookRun};
use crate::object::{Digest, ObjectId};

#[derive(Debug)]
pub(crate) struct HookResult {
    pub(crate) id: ObjectId,
    pub(crate) addon: Arc<str>,
    /// The run that the work began with, and the last that a request showed.
    pub(crate) before: Option<Arc<HookRun>>,
    pub(crate) after: Option<Arc<HookRun>>,
    /// The hooks that have succeeded, or in a preview those that would run.
    pub(crate) ran: Vec<(HookEvent, ObjectId)>,
    pub(crate) progress: HookProgress,
    /// Work that has failed is tried again early when this changes.
    pub(crate) circumstances: Digest,
}

#[derive(Debug)]
pub(crate) enum HookProgress {
    /// The run has got to another phase, or has failed for good.
    Advanced,
    /// A hook is still running, or another node has moved the run on.
    Running,
    Failed(Failure),
}
