//! The state of things in brief, for systemd and for metrics.

use std::time::SystemTime;

use crate::model::{Releases, Scope};
use crate::plan::releases::{self, Member};
use crate::report::{AddonStatus, Health, ReleaseStatus, State};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub(crate) unreachable: Option<String>,
    /// In the order of their names.
    pub(crate) addons: Vec<AddonSummary>,
    pub(crate) releases: Vec<ReleaseStatus>,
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

    /// Call it after [`Self::update`]. It logs what is new about each release.
    pub(super) fn update_releases(&mut self, releases: &Releases) {
        if releases.is_empty() {
            return self.releases.clear();
        }
        let members = self.addons.iter().map(|addon| Member {
            name: &addon.name,
            state: addon.state,
            health: addon.health,
            message: "",
        });
        let statuses = releases::statuses(releases, &Vec::from_iter(members));
        for status in &statuses {
            log_news(
                self.releases
                    .iter()
                    .find(|before| before.name == status.name),
                status,
            );
        }
        self.releases = statuses;
    }

    pub(super) fn has_failure(&self) -> bool {
        self.addons.iter().any(|addon| addon.state == State::Failed)
            || self
                .releases
                .iter()
                .any(|release| release.state == State::Failed)
    }
}

fn log_news(before: Option<&ReleaseStatus>, release: &ReleaseStatus) {
    let ReleaseStatus { name, version, .. } = release;
    if !version.is_empty() && before.is_none_or(|before| before.digest != release.digest) {
        tracing::info!("release {name} {version} is in force");
    }
    if before.is_some_and(|before| before.message == release.message) {
        return;
    }
    let message = release.message.replace('\n', "; ");
    match release.state {
        State::Failed => tracing::error!("release {name} failed: {message}"),
        _ if release.offered.is_some() => tracing::info!("release {name}: {message}"),
        _ => {}
    }
}
