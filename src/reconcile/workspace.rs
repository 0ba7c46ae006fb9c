//! What outlives a pass that writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::announce::Announcer;
use super::clock;
use super::execute::Executor;
use super::session::Session;
use super::survey::Caches;
use crate::plan::{Answer, ChangeSet, State};

#[derive(Default)]
pub(super) struct Workspace {
    pub(super) state: State,
    pub(super) caches: Caches,
    pub(super) executor: Executor,
    pub(super) announcer: Announcer,
    /// Addons that were left pending while other units ran, and that may have waited for those.
    pub(super) waiting_for_units: BTreeSet<Arc<str>>,
}

/// Which pass has started the units of a change set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Age {
    ThisPass,
    Earlier,
}

impl Workspace {
    /// Takes in what has been done, and tells of it.
    pub(super) fn take(&mut self, changes: &ChangeSet, age: Age, session: &mut Session) {
        for (id, answer) in changes.answers() {
            // An object that was absent a while ago may have been created since, and no version tells.
            if age == Age::ThisPass || !matches!(answer, Answer::Absent) {
                session.objects.learn(id, answer);
            }
        }
        for result in &changes.hooks {
            session.hook_runs.learn(result);
        }
        if changes.has_written() {
            session.is_discovery_fresh = false;
        }
        self.announcer.changes(changes, &self.state.memory);
        Announcer::edits(&self.state.take(changes, clock::now(), &clock::timestamp()));
    }
}
