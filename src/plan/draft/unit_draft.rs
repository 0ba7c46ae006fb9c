//! The work of one unit, before anything has been fetched for it.

use std::collections::HashMap;
use std::sync::Arc;

use super::admission::Admission;
use crate::model::{Addon, HookPhase, Restart};
use crate::object::{Hash, ObjectId};
use crate::peers::Claims;
use crate::plan::hooks::HookWork;
use crate::plan::object::Subject;
use crate::plan::outcome::Outcome;
use crate::plan::prune::{CensusRequest, Dropped};
use crate::plan::restarts::User;
use crate::plan::view::View;

/// A unit is what changes together: one addon.
#[derive(Debug, Default)]
pub(crate) struct UnitDraft {
    pub(crate) addon: Arc<str>,
    /// Hash of all that the addon declares.
    pub(crate) declared: Hash,
    pub(crate) shared: Option<SharedRecord>,
    /// The objects that may need a write.
    pub(crate) subjects: Vec<Arc<Subject>>,
    /// The addon has been applied before, so its change is written whole or not at all.
    pub(crate) is_atomic: bool,
    /// The object that held the change back last time. It is tried before any other.
    pub(crate) refused_before: Option<ObjectId>,
    /// Why the writes would have to wait. Only a preview prepares such a unit.
    pub(crate) waits: Option<String>,
    /// For each ConfigMap and Secret among `subjects`, the workloads that use it.
    pub(crate) users: HashMap<ObjectId, Vec<User>>,
    /// Restarts that an earlier pass did not get to make.
    pub(crate) restarts: Vec<(ObjectId, Restart)>,
    /// The leftovers to delete once the writes have gone through.
    pub(crate) deletions: Vec<Dropped>,
    /// The leftovers that may be deleted early, if they stand in the way of a write.
    pub(crate) droppable: Vec<Dropped>,
    pub(crate) hooks: Vec<HookWork>,
    /// The subjects that only get their dry run, because pre hooks must run before they are written.
    pub(crate) after_hooks: HashMap<ObjectId, Outcome>,
    pub(crate) admission: Admission,
    /// An object that has failed in passing, and that a later pass tries again.
    pub(crate) retried: Option<ObjectId>,
    /// The addon has an operator that may install CRDs once it runs.
    pub(crate) may_install_definitions: bool,
    pub(crate) surroundings: Arc<Surroundings>,
}

/// The record that this node shares with others, and what it must still say when we write.
#[derive(Clone, Debug)]
pub(crate) struct SharedRecord {
    pub(crate) id: ObjectId,
    pub(crate) claims: Claims,
}

/// What the units of one draft know of each other.
#[derive(Debug, Default)]
pub(crate) struct Surroundings {
    /// All that they are about to create, change or delete.
    pub(crate) touched: Vec<ObjectId>,
    /// The leftovers that they delete once their writes have gone through.
    pub(crate) deletions: Vec<Dropped>,
    pub(crate) census: CensusRequest,
}

impl UnitDraft {
    pub(super) fn new(addon: &Addon, view: View<'_>) -> Self {
        let node = &view.desired.node;
        let record = node
            .records
            .get(&addon.name)
            .filter(|record| record.is_shared(&node.name) || !addon.rendered.hooks.is_empty());
        Self {
            addon: Arc::clone(&addon.name),
            declared: addon.rendered.hash,
            shared: record.map(|record| SharedRecord {
                id: record.id(),
                claims: record.spec.claims.clone(),
            }),
            ..Self::default()
        }
    }

    /// The objects that no other unit may write while this one runs.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &ObjectId> {
        let dropped = self
            .deletions
            .iter()
            .chain(&self.droppable)
            .map(|dropped| &dropped.leftover.id);
        self.subjects
            .iter()
            .map(|subject| &subject.id)
            .chain(dropped)
            .chain(self.hooks.iter().map(|work| &work.id))
    }

    /// Whether pre hooks are to run before the subjects are written.
    pub(crate) fn has_pre_hooks(&self) -> bool {
        let mut runs = self.hooks.iter().map(|work| &work.run);
        runs.any(|run| run.phase == HookPhase::Pre && !run.is_removal())
    }

    pub(super) fn has_work(&self) -> bool {
        !self.subjects.is_empty()
            || !self.deletions.is_empty()
            || !self.restarts.is_empty()
            || !self.hooks.is_empty()
    }
}

impl Surroundings {
    pub(crate) fn writes_namespace(&self, name: &str) -> bool {
        self.touched
            .contains(&ObjectId::new("", "Namespace", "", name))
    }
}
