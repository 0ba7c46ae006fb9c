//! The state of things in brief, for systemd and for metrics.

use std::time::SystemTime;

use crate::report::{Health, State, Status};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub(crate) unreachable: Option<String>,
    pub(crate) addons: Vec<AddonSummary>,
    pub(crate) orphaned: usize,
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

impl Summary {
    pub(super) fn take_in(&mut self, status: &Status) {
        let addons = status.addons.iter().map(|addon| AddonSummary {
            name: addon.name.clone(),
            state: addon.state,
            health: addon.health,
            edits: addon.objects.iter().map(|object| object.edits.len()).sum(),
        });
        (self.addons, self.orphaned) = (addons.collect(), status.orphaned.len());
        self.unreachable.clone_from(&status.unreachable);
    }
}
