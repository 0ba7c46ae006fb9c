//! What an addon's hooks mean for its leftovers.

use super::leftover::Fate;
use crate::model::{Addon, HookEvent};
use crate::object::ObjectId;
use crate::plan::hooks::{Next, Sequence, sequences};
use crate::plan::request::ApplyMode;
use crate::plan::view::View;

pub(super) struct Hooks<'a> {
    addon: &'a Addon,
    sequences: Vec<Sequence>,
    mode: ApplyMode,
}

impl<'a> Hooks<'a> {
    pub(super) fn of(addon: &'a Addon, view: View<'_>) -> Self {
        Self {
            addon,
            sequences: sequences(addon, view),
            mode: view.request.mode,
        }
    }

    /// The fate of a hook that was applied as an ordinary object, as version 0.1 did. It stays in
    /// the inventory until a run says that it counts as run, and in the cluster after that too.
    pub(super) fn fate_of_hook(&self, id: &ObjectId) -> Option<Fate> {
        let mut hooks = self.addon.rendered.hooks.iter();
        let is_hook = self.addon.is_active()
            && hooks
                .any(|hook| hook.is_called(id) && hook.has_event(HookEvent::is_install_or_upgrade));
        let mut sequences = self.sequences.iter();
        let is_unstored =
            sequences.any(|sequence| matches!(sequence.next, Next::Begin | Next::Unknown(_)));
        is_hook.then_some(if is_unstored {
            Fate::Hook
        } else {
            Fate::Forget
        })
    }

    /// Whether a change waits for its pre hooks, and so prunes nothing yet.
    pub(super) fn hold_a_change(&self) -> bool {
        let is_previewed = |sequence: &Sequence| {
            self.mode == ApplyMode::Preview && matches!(sequence.next, Next::Begin | Next::Proceed)
        };
        let mut changes = self
            .sequences
            .iter()
            .filter(|sequence| !sequence.is_removed);
        changes.any(|sequence| sequence.holds_objects() && !is_previewed(sequence))
    }

    pub(super) fn orphan_reason(&self, id: &ObjectId) -> Option<String> {
        let removal = self
            .removals()
            .find(|removal| removal.run.objects.contains(id))?;
        let owner = if removal.run.chart.is_some() {
            "chart"
        } else {
            "file"
        };
        Some(format!("its {owner} has delete hooks"))
    }

    /// Whether `prune` must wait for delete hooks before it deletes the object.
    pub(super) fn keep_from_prune(&self, id: &ObjectId) -> bool {
        // A preview shows what follows the hooks, if they can run.
        let is_previewed =
            |removal: &Sequence| self.mode != ApplyMode::Write && removal.next != Next::AwaitPrune;
        self.removals()
            .any(|removal| removal.keeps_from_prune(id) && !is_previewed(removal))
    }

    fn removals(&self) -> impl Iterator<Item = &Sequence> {
        let sequences = self.sequences.iter();
        sequences.filter(|sequence| sequence.run.is_removal() && sequence.next != Next::Forget)
    }
}
