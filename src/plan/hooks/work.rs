//! What a unit does for one run.

use std::sync::Arc;

use super::group::holds_data;
use crate::model::{Hook, HookEvent, HookPhase, HookRun, Sealed};
use crate::object::{Digest, Hash, ObjectId};
use crate::plan::hook_result::{HookProgress, HookResult};
use crate::plan::outcome::Outcome;
use crate::plan::view::View;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Next {
    /// All has run, a hook has failed, or the post hooks wait for the objects.
    Nothing,
    /// It cannot be told which hooks are due.
    Unknown(Outcome),
    /// A change begins. Its run must be stored before any of its objects is written.
    Begin,
    Proceed,
    /// The group is removed, and its delete hooks wait for `prune --yes`.
    AwaitPrune,
    /// The group is removed, but `pruneAfter` has not passed.
    AwaitPruneAfter,
    /// The run is of no more use, and its Secret is deleted.
    Forget,
}

/// A hook with its place in the cluster.
#[derive(Clone, Debug)]
pub(crate) struct PlacedHook {
    pub(crate) id: ObjectId,
    pub(crate) hook: Hook,
    /// Among the hooks of its group. A name would not do: two hooks may share one, or have a random one.
    pub(crate) position: usize,
    /// An object of that name is never deleted, because it holds data or an addon declares it.
    pub(crate) is_kept: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct HookWork {
    /// Of the run's Secret.
    pub(crate) id: ObjectId,
    /// What the cluster must still have when the work begins.
    pub(crate) stored: Option<Arc<HookRun>>,
    pub(crate) run: HookRun,
    pub(crate) hooks: Vec<PlacedHook>,
    pub(crate) next: Next,
    pub(crate) node: String,
    /// The revision that a replaced object is saved under.
    pub(crate) revision: u32,
    /// Present if the addon has encrypted values, which a replaced object may repeat in the clear.
    pub(crate) sealed: Option<Arc<Sealed>>,
}

/// `hooks` are those of one group, in their order.
pub(super) fn place<'a>(
    hooks: impl Iterator<Item = &'a Hook>,
    addon: &str,
    view: View<'_>,
) -> Vec<PlacedHook> {
    let numbered = hooks.enumerate();
    numbered
        .map(|(position, hook)| PlacedHook::new(hook, position, addon, view))
        .collect()
}

impl PlacedHook {
    fn new(hook: &Hook, position: usize, addon: &str, view: View<'_>) -> Self {
        let declared = &hook.manifest.id;
        let id = match view.observed.discovery.preferred(declared.group_kind()) {
            Some(resource) => declared.scoped(resource.namespaced),
            None => declared.scoped_offline(),
        };
        let tracked = view.memory().tracked(&id);
        let node = &view.desired.node;
        let mut of_peers = node
            .records
            .iter()
            .filter(|(name, _)| ***name != *addon && node.has_peers(name));
        let is_declared = view.desired.owners.contains_key(&id)
            || of_peers
                .any(|(_, record)| record.status.inventory.iter().any(|entry| entry.id == id))
            || tracked.is_some_and(|tracked| *tracked.owner != *addon);
        Self {
            is_kept: is_declared || holds_data(&id),
            hook: hook.clone(),
            position,
            id,
        }
    }
}

fn of_event(hooks: &[PlacedHook], event: HookEvent) -> impl Iterator<Item = &PlacedHook> {
    let hooks = hooks.iter();
    hooks.filter(move |placed| placed.hook.events.contains(&event))
}

/// Moves `run` to `phase`, or to the first after it that has anything to do.
pub(super) fn enter(run: &mut HookRun, mut phase: HookPhase, hooks: &[PlacedHook]) {
    let lacks = |event| of_event(hooks, event).next().is_none();
    if phase == HookPhase::Pre && lacks(run.pre) {
        phase = HookPhase::Objects;
    }
    // A removal needs its run for as long as there are objects to delete.
    let only_waits = phase == HookPhase::Objects && !run.is_removal();
    if (only_waits || phase == HookPhase::Post) && lacks(run.post) {
        phase = HookPhase::Done;
    }
    run.phase = phase;
    run.succeeded.clear();
    run.current = None;
    run.failure = None;
}

/// Has the failed hook run again. The Jobs and Pods before it do not, but the other objects are
/// made anew, since their policy may have deleted them.
pub(super) fn retry(run: &mut HookRun, hooks: &[PlacedHook]) {
    let runs_once = |position: &usize| {
        hooks
            .get(*position)
            .is_some_and(|placed| placed.id.runs_once())
    };
    run.succeeded.retain(runs_once);
    run.number = run.number.wrapping_add(1);
    run.current = None;
    run.failure = None;
}

impl HookWork {
    /// Whether the work only stores the run, and so lets the same unit write the objects after it.
    pub(crate) fn precedes_writes(&self) -> bool {
        self.next == Next::Begin && self.run.phase != HookPhase::Pre && self.predecessor().is_none()
    }

    /// The run of an earlier change, if a hook of it is still running.
    pub(crate) fn predecessor(&self) -> Option<&HookRun> {
        let stored = self.stored.as_deref()?;
        (stored.running_hook().is_some() && stored.number != self.run.number).then_some(stored)
    }

    /// The hooks of the present phase, in their order.
    pub(crate) fn of_phase(&self) -> impl Iterator<Item = &PlacedHook> {
        let event = self.run.event().into_iter();
        event.flat_map(|event| of_event(&self.hooks, event))
    }

    pub(crate) fn has_succeeded(&self, hook: &PlacedHook) -> bool {
        self.run.succeeded.contains(&hook.position)
    }

    pub(crate) fn end_phase(&mut self) {
        let next = match self.run.phase {
            HookPhase::Pre => HookPhase::Objects,
            _ => HookPhase::Done,
        };
        enter(&mut self.run, next, &self.hooks);
    }

    /// Work that has failed is tried again early when this changes.
    pub(crate) fn circumstances(&self) -> Digest {
        let run = &self.run;
        Hash::of_json(&(run.hash, run.number, run.phase)).short()
    }

    /// The result if no request has shown anything new.
    pub(crate) fn result(&self, progress: HookProgress) -> HookResult {
        HookResult {
            id: self.id.clone(),
            addon: Arc::clone(&self.run.addon),
            before: self.stored.clone(),
            after: self.stored.clone(),
            ran: Vec::new(),
            replaced: Vec::new(),
            progress,
            circumstances: self.circumstances(),
        }
    }

    /// The result that lists all hooks which are yet to run.
    pub(crate) fn preview(&self) -> HookResult {
        let run = &self.run;
        let mut ran = Vec::new();
        if let Some(event) = run.event() {
            let due = self.of_phase().filter(|hook| !self.has_succeeded(hook));
            ran.extend(due.map(|hook| (event, hook.id.clone())));
        }
        if matches!(run.phase, HookPhase::Pre | HookPhase::Objects) {
            ran.extend(of_event(&self.hooks, run.post).map(|hook| (run.post, hook.id.clone())));
        }
        HookResult {
            ran,
            ..self.result(HookProgress::Advanced)
        }
    }
}
