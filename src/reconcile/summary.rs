//! The state of things in brief, for systemd and for metrics.

use std::time::SystemTime;

use crate::report::{AddonStatus, Health, State, Status};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub(crate) unreachable: Option<String>,
    pub(crate) addons: Vec<AddonSummary>,
    pub(crate) orphaned: usize,
    /// A directory may be a failed mount.
    pub(crate) is_frozen: bool,
    pub(crate) passes: u64,
    pub(crate) errors: u64,
    pub(crate) writes: u64,
    pub(crate) last_success: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AddonSummary {
    pub(crate) name: String,
    pub(crate) state: State,
    pub(crate) health: Health,
    pub(crate) edits: usize,
}

impl AddonSummary {
    fn of(addon: &AddonStatus) -> Self {
        Self {
            name: addon.name.clone(),
            state: addon.state,
            health: addon.health,
            edits: addon.edits(),
        }
    }
}

impl Summary {
    pub(super) fn take_in(&mut self, status: &Status) {
        self.addons = status.addons.iter().map(AddonSummary::of).collect();
        // Without the cluster or the directory, no orphan is seen, though none has gone.
        if status.unreachable.is_none() && !self.is_frozen {
            self.orphaned = status.orphaned.len();
        }
        self.unreachable.clone_from(&status.unreachable);
    }

    /// Takes in a status that has only some of the addons.
    pub(super) fn amend(&mut self, status: &Status) {
        for addon in &status.addons {
            let known = self
                .addons
                .iter_mut()
                .find(|known| known.name == addon.name);
            known
                .into_iter()
                .for_each(|known| *known = AddonSummary::of(addon));
        }
    }
}
