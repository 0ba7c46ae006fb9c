//! The state of things in brief, for systemd and for metrics.

use std::time::SystemTime;

use crate::model::Scope;
use crate::report::{AddonStatus, Health, State};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub(crate) unreachable: Option<String>,
    /// In the order of their names.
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

impl Summary {
    /// Puts `statuses` in place of the addons in `scope`.
    pub(super) fn update(&mut self, scope: &Scope, statuses: &[AddonStatus]) {
        self.addons.retain(|addon| !scope.covers(&addon.name));
        self.addons
            .extend(statuses.iter().map(|addon| AddonSummary {
                name: addon.name.clone(),
                state: addon.state,
                health: addon.health,
                edits: addon.edits(),
            }));
        self.addons.sort_by(|a, b| a.name.cmp(&b.name));
    }

    pub(super) fn has_failure(&self) -> bool {
        self.addons.iter().any(|addon| addon.state == State::Failed)
    }
}
