//! What outlives a pass that writes.

use super::announce::Announcer;
use super::clock;
use super::execute::Executor;
use super::session::Session;
use super::survey::Caches;
use crate::plan::{ChangeSet, State};

#[derive(Default)]
pub(super) struct Workspace {
    pub(super) state: State,
    pub(super) caches: Caches,
    pub(super) executor: Executor,
    pub(super) announcer: Announcer,
}

impl Workspace {
    /// Takes in what has been done, and tells of it.
    pub(super) fn take(&mut self, changes: &ChangeSet, session: &mut Session) {
        for (id, answer) in changes.answers() {
            session.objects.learn(id, answer);
        }
        if changes.has_written() {
            session.is_discovery_fresh = false;
        }
        self.announcer.changes(changes, &self.state.memory);
        Announcer::edits(&self.state.take(changes, clock::now(), &clock::timestamp()));
    }
}
