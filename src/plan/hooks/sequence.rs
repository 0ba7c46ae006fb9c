//! Where the hooks of one group stand, and what that means for its objects.

use std::sync::Arc;

use super::work::{HookWork, Next, PlacedHook};
use crate::model::{HookPhase, HookRun, Sealed};
use crate::object::ObjectId;
use crate::plan::outcome::Outcome;
use crate::plan::stage::Stage;

#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    /// The run as the cluster has it.
    pub(super) stored: Option<Arc<HookRun>>,
    /// The run as it is to go on.
    pub(crate) run: Arc<HookRun>,
    pub(super) hooks: Vec<PlacedHook>,
    pub(crate) next: Next,
    /// The group is no longer declared, or has no hooks any more.
    pub(crate) is_removed: bool,
    pub(super) sealed: Option<Arc<Sealed>>,
}

impl Sequence {
    pub(crate) fn id(&self) -> ObjectId {
        self.run.id()
    }

    pub(crate) fn work(&self, node: &str, revision: u32) -> HookWork {
        HookWork {
            id: self.id(),
            stored: self.stored.clone(),
            run: HookRun::clone(&self.run),
            hooks: self.hooks.clone(),
            next: self.next.clone(),
            node: node.into(),
            revision,
            sealed: self.sealed.clone(),
        }
    }

    /// Whether the group's objects may be neither changed nor pruned yet.
    pub(crate) fn holds_objects(&self) -> bool {
        self.run.phase == HookPhase::Pre || matches!(self.next, Next::Begin | Next::Unknown(_))
    }

    /// Whether the objects are through, so that another pass would get on with the hooks.
    pub(crate) fn is_past_its_objects(&self) -> bool {
        let stored = self.stored.as_deref();
        stored.is_some_and(|stored| stored.phase == HookPhase::Objects)
            && matches!(self.next, Next::Proceed | Next::Forget)
    }

    /// Whether `prune` must leave an object of the removed group for now. The hooks may need its
    /// Namespaces and CRDs to the last.
    pub(crate) fn keeps_from_prune(&self, id: &ObjectId) -> bool {
        let stored = self.stored.as_deref();
        let is_past_pre =
            stored.is_some_and(|stored| stored.is_removal() && stored.phase != HookPhase::Pre);
        Stage::of(id) == Stage::Definitions || (self.run.objects.contains(id) && !is_past_pre)
    }

    /// Whether the group is on its way out. One that nobody has asked to prune is only an orphan.
    pub(crate) fn is_going(&self) -> bool {
        let has_begun = self.stored.as_deref().is_some_and(HookRun::is_removal);
        self.is_removed && (has_begun || self.next != Next::AwaitPrune)
    }

    /// `None` once all hooks have run.
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        let run = &self.run;
        let message = match (&self.next, &run.failure, run.running_hook()) {
            (Next::Unknown(outcome), ..) => return Some(outcome.clone()),
            (Next::Forget | Next::AwaitPruneAfter, ..) => return None,
            _ if run.phase == HookPhase::Done => return None,
            (_, Some(failure), _) => return Some(Outcome::failed(&failure.message)),
            (Next::AwaitPrune, ..) if !self.is_going() => return None,
            (Next::AwaitPrune, ..) => format!(
                "its removal is unfinished; run `manifestd prune {} --yes` to continue",
                run.addon
            ),
            (_, _, Some(hook)) => {
                let event = run.event().unwrap_or(run.post);
                format!("the {event} hook {} is running", hook.id)
            }
            _ => format!(
                "its {} hooks have not run yet",
                run.event().unwrap_or(run.post)
            ),
        };
        Some(Outcome::pending(message))
    }
}
