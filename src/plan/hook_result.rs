//! What has come of a unit's work on the hooks of one run.

use std::sync::Arc;

use super::outcome::Failure;
use crate::model::{HookEvent, HookRun};
use crate::object::{Digest, ObjectId};
use crate::report::Note;

#[derive(Debug)]
pub(crate) struct HookResult {
    pub(crate) id: ObjectId,
    pub(crate) addon: Arc<str>,
    /// The run that the work began with, and the last that a request showed.
    pub(crate) before: Option<Arc<HookRun>>,
    pub(crate) after: Option<Arc<HookRun>>,
    /// The hooks that have succeeded, or in a preview those that would run.
    pub(crate) ran: Vec<(HookEvent, ObjectId)>,
    /// Someone's objects that have been saved and deleted, because a hook has their name.
    pub(crate) replaced: Vec<ObjectId>,
    pub(crate) progress: HookProgress,
    /// Work that has failed is tried again early when this changes.
    pub(crate) circumstances: Digest,
}

impl HookResult {
    pub(crate) fn notes(&self) -> impl Iterator<Item = Note> {
        self.replaced.iter().map(|id| Note {
            addon: self.addon.to_string(),
            message: format!(
                "{id} was replaced by a hook; `manifestd history {}` shows its saved copy",
                self.addon
            ),
        })
    }
}

#[derive(Debug)]
pub(crate) enum HookProgress {
    /// The run has got to another phase, or has failed for good.
    Advanced,
    /// A hook is still running, or another node has moved the run on.
    Running,
    Failed(Failure),
}
