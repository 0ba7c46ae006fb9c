//! Whether another pass right away would get further.

use std::collections::BTreeSet;

use super::node::Assessment;
use crate::object::{Digest, ObjectId};
use crate::plan::change_set::{ChangeSet, ObjectResult};
use crate::plan::draft::Outcomes;
use crate::plan::hook_result::HookProgress;
use crate::plan::outcome::Retry;
use crate::plan::prune::Fate;
use crate::report::{Action, ObjectState};

#[derive(Debug, Default)]
pub(crate) struct FollowUp {
    /// What has been written may be what something else has waited for.
    pub(crate) has_cleared_the_way: bool,
    /// A write has lost a race, and is left to the back-off. A command tries again at once.
    pub(crate) has_lost_a_race: bool,
    /// Hooks have run or are running, which a command waits for however many passes it takes.
    pub(crate) awaits_hooks: bool,
    /// The leftovers that go as soon as something else has gone.
    pub(crate) next_to_go: BTreeSet<ObjectId>,
    /// All leftovers that are still to be deleted.
    pub(crate) undeleted: BTreeSet<ObjectId>,
}

pub(crate) fn follow_up(
    changes: &ChangeSet,
    outcomes: &Outcomes,
    assessment: &Assessment,
) -> FollowUp {
    let mut follow_up = FollowUp::default();
    let mut is_deletion_due = false;
    for leftover in assessment.leftovers.values().flatten() {
        match leftover.fate {
            Fate::Terminating(_) => continue,
            Fate::After(_) => {
                follow_up.next_to_go.insert(leftover.id.clone());
            }
            Fate::Delete => {
                is_deletion_due |= outcomes
                    .get(&leftover.id)
                    .is_none_or(|outcome| outcome.state == ObjectState::Pending)
            }
            _ => {}
        }
        follow_up.undeleted.insert(leftover.id.clone());
    }

    let has_state = |state: ObjectState| outcomes.values().any(|outcome| outcome.state == state);
    let has_deleted = changes.objects.iter().any(|result| {
        result
            .change
            .as_ref()
            .is_some_and(|change| change.action == Action::Delete)
    });
    let has_unlisted_edits = |result: &ObjectResult| {
        result.change.is_some()
            && result
                .tracked
                .as_ref()
                .is_some_and(|tracked| tracked.inspected == Digest::default() && !tracked.pruned)
    };
    follow_up.has_cleared_the_way = changes.has_written()
        && (has_state(ObjectState::Pending)
            || is_deletion_due
            || (has_deleted && has_state(ObjectState::Failed))
            || changes.objects.iter().any(has_unlisted_edits));
    follow_up.has_lost_a_race = changes.objects.iter().any(|result| {
        let is_waiting = matches!(
            result.outcome.state,
            ObjectState::Pending | ObjectState::Held
        );
        is_waiting && matches!(result.retry, Some(Retry::Soon { .. }))
    });
    for result in &changes.hooks {
        match &result.progress {
            HookProgress::Advanced => {
                follow_up.has_cleared_the_way = true;
                follow_up.awaits_hooks |= !result.ran.is_empty();
            }
            HookProgress::Running => follow_up.awaits_hooks = true,
            HookProgress::Failed(failure) => {
                follow_up.has_lost_a_race |= failure.outcome.state == ObjectState::Pending;
            }
        }
    }
    follow_up.has_cleared_the_way |= assessment.has_hooks_due && !changes.objects.is_empty();
    follow_up
}
