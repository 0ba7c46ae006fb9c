//! People change files and objects, while the daemon comes and goes and now and then the store is lost.

use crate::model::chooser::Chooser;
use crate::model::pass::checked_pass;
use crate::model::state::Memory;
use crate::model::tally::Case;
use crate::model::walk::Walk;

pub(super) fn step(walk: &mut Walk) {
    let restarts = walk.rng().u8(..5) == 0;
    if restarts {
        walk.stop_daemon();
    }
    if walk.rng().u8(..8) == 0 {
        lose_store(walk);
    }

    walk.pause_daemon();
    for _ in 0..walk.rng().u8(1..=8) {
        walk.act(Chooser::content);
    }
    if walk.rng().u8(..3) == 0
        && let Some(action) = walk.chooser.finalizer(&walk.model)
    {
        walk.perform(action);
    }
    if walk.rng().u8(..3) == 0 {
        walk.act(Chooser::layout);
    }
    walk.write_files();
    walk.resume_daemon();

    if restarts && walk.rng().u8(..3) == 0 {
        walk.start_daemon();
    }
    checked_pass(walk);
}

/// Gives whether the store was lost. It stays while a rollback holds: the manual does not say what would become of that.
pub(super) fn lose_store(walk: &mut Walk) -> bool {
    if !walk.model.rollbacks.is_empty() {
        return false;
    }
    walk.stop_daemon();
    walk.node.lose_store();
    walk.store_is(Memory::Lost);
    walk.count(Case::StoreLost);
    true
}
