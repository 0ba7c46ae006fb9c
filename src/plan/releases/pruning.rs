//! What releases keep from being pruned.

use crate::model::{Addon, Inputs, Offer, Phase, Release, Standing};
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

/// Why an object that `addon` no longer declares may have moved into a release that is not in force.
pub(crate) fn may_declare(addon: &Addon, inputs: &Inputs) -> Option<String> {
    let is_undecided = |release: &&Release| {
        // The version in force has the say about its own addons.
        let is_its_own = release.in_force.is_some() && release.concerns(&addon.name);
        matches!(release.offer, Offer::New(_) | Offer::Unreadable(_)) && !is_its_own
    };
    let release = inputs.releases.values().find(is_undecided)?;
    Some(format!(
        "{} is not in force, and may declare it",
        release.file
    ))
}
