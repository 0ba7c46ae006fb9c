//! What the charts of a release mean for its other addons.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{Addon, Awaited, Standing};
use crate::plan::object::BlockReason;
use crate::plan::view::View;

/// The addons that must not be written yet, because Helm is still rendering a chart that changes together with them.
///
/// The daemon lets Helm run in the background, so the files of a release would otherwise go well ahead of its charts.
pub(crate) fn blocked_by_charts(view: View<'_>) -> HashMap<&str, BlockReason> {
    let mut blocked = HashMap::new();
    let releases = view.inputs.releases.values();
    for release in releases.filter(|release| release.is_switching()) {
        let mut addons = release
            .members()
            .filter_map(|name| view.desired.addons.get(name));
        if let Some(chart) = addons.find(|addon| awaits_helm(addon)) {
            let reason = BlockReason::ChartOfRelease(Arc::clone(&chart.name));
            blocked.extend(release.members().map(|name| (name, reason.clone())));
        }
    }
    blocked
}

fn awaits_helm(addon: &Addon) -> bool {
    matches!(&addon.standing, Standing::Unknown(unknown) if unknown.awaited == Awaited::Helm)
}
