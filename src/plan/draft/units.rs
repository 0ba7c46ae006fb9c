//! The order of drafting: each addon's writes, then the deletions, then what ties the units together.

use std::sync::Arc;

use super::deletions::add_deletions;
use super::hooks::Hooks;
use super::surroundings::introduce;
use super::work::{Busy, Draft};
use super::writes::Writes;
use crate::model::Addon;
use crate::plan::dependencies::blocked_by_dependencies;
use crate::plan::object::BlockReason;
use crate::plan::releases::blocked_by_charts;
use crate::plan::request::Operation;
use crate::plan::view::View;

/// `unclaimed` are the addons whose claim could not be published.
pub(crate) fn draft(view: View<'_>, busy: &Busy, unclaimed: &[Arc<str>]) -> Draft {
    let mut draft = Draft::default();
    if view.request.operation != Operation::Prune {
        let dependencies = blocked_by_dependencies(view);
        let charts = blocked_by_charts(view);
        let mut writes = Writes {
            view,
            busy,
            draft: &mut draft,
        };
        for addon in view
            .desired
            .targets(view.request)
            .filter(|addon| addon.is_active())
        {
            let by_others = dependencies.get(&addon.name).or(charts.get(&*addon.name));
            writes.add(addon, addon_block(addon, view, by_others, unclaimed));
        }
    }
    add_deletions(&mut draft, view, busy, unclaimed);
    let mut hooks = Hooks {
        view,
        busy,
        draft: &mut draft,
    };
    hooks.add_removals(unclaimed);
    introduce(&mut draft.units, view);
    draft
}

/// What stands in the way of all objects of an addon.
fn addon_block(
    addon: &Addon,
    view: View<'_>,
    by_others: Option<&BlockReason>,
    unclaimed: &[Arc<str>],
) -> Option<BlockReason> {
    if let Some(reason) = by_others {
        Some(reason.clone())
    } else if unclaimed.contains(&addon.name) {
        Some(BlockReason::ClaimNotPublished)
    } else if let Some(outcome) = view.overrides.blocked.get(&addon.name) {
        Some(BlockReason::Override(outcome.clone()))
    } else if view.desired.node.is_frozen {
        // A bundled addon may have had a marker in the directory.
        Some(BlockReason::FailedMount {
            allows_first_creation: addon.origin.is_file(),
        })
    } else {
        None
    }
}
