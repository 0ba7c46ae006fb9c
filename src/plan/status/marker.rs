//! The marker at the top of the directory, which a push of many files may have left behind.

use crate::model::{Addon, Input, Standing};
use crate::plan::resolve::foreign_reason;
use crate::plan::view::View;

/// Whether that marker keeps a change to `addon` from being applied.
pub(super) fn is_held_back(addon: &Addon, view: View<'_>) -> bool {
    let marker = || view.inputs.skips.marker(&addon.name);
    matches!(addon.standing, Standing::Skipped(_))
        && marker().is_some_and(|marker| marker.eq_ignore_ascii_case(".skip"))
        && has_change(addon, view)
}

fn has_change(addon: &Addon, view: View<'_>) -> bool {
    let memory = view.memory();
    if let Some(Input::Unknown(_)) = view.inputs.addons.get(&*addon.name) {
        return true;
    }
    if addon.rendered.objects.is_empty() {
        // The addon has been removed or disabled. That is a change unless only orphans are left.
        let record = view.desired.node.records.get(&addon.name);
        let mut inventory = record
            .into_iter()
            .flat_map(|record| &record.status.inventory);
        return inventory.any(|entry| !entry.dropped && memory.objects.contains_key(&entry.id));
    }
    if foreign_reason(addon, view.observed, &memory.node.facts).is_some() {
        return false;
    }
    if let Some(newest) = memory.newest_revision(&addon.name) {
        return newest.hash != addon.rendered.hash;
    }
    let mut owned = addon.owned();
    owned.any(|(id, manifest)| {
        view.observed
            .live(id)
            .is_none_or(|seen| seen.hash != Some(manifest.hash))
    })
}
