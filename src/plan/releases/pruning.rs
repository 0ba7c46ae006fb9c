//! What releases keep from being pruned.

use crate::model::{Phase, Release, Standing};
use crate::plan::dependencies::can_be_depended_on;
use crate::plan::view::View;

/// The releases in force that have not been healthy yet.
pub(crate) fn unproven(view: View<'_>) -> Vec<&Release> {
    let is_healthy = |name: &str| {
        view.desired
            .addons
            .get(name)
            .is_some_and(|addon| match addon.standing {
                Standing::Active => can_be_depended_on(addon, view),
                Standing::Unknown(_) | Standing::Superseded(_) => false,
                // What is left alone on purpose holds nothing up.
                _ => true,
            })
    };
    let releases = view.inputs.releases.values();
    releases
        .filter(|release| release.in_force.is_some() && release.memory.phase == Phase::RollingOut)
        .filter(|release| !release.members().all(is_healthy))
        .collect()
}
