//! The status of all addons of a pass.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::addon::addon_status;
use crate::model::Standing;
use crate::plan::draft::Outcomes;
use crate::plan::hooks::{self, Sequence};
use crate::plan::prune::{self, Fate, Leftover};
use crate::plan::releases;
use crate::plan::view::View;
use crate::report::{Orphan, Status};

#[derive(Debug, Default)]
pub(crate) struct Assessment {
    pub(crate) status: Status,
    /// For each addon, the objects that it has dropped and that are still to go. Orphans are not.
    /// An addon whose hook run is still to go has an entry too.
    pub(crate) leftovers: BTreeMap<Arc<str>, Vec<Leftover>>,
    /// Some hooks have waited for their objects, and need not any more.
    pub(super) has_hooks_due: bool,
}

pub(crate) fn status(view: View<'_>, outcomes: &Outcomes) -> Assessment {
    let desired = view.desired;
    let unapplied = outcomes
        .iter()
        .filter(|(_, outcome)| outcome.is_unapplied());
    let troubled: HashSet<&str> = unapplied
        .filter_map(|(id, _)| desired.owners.get(id))
        .map(|addon| &**addon)
        .collect();

    let mut assessment = Assessment::default();
    for leftover in prune::leftovers(view, |addon| troubled.contains(addon)) {
        match leftover.fate {
            Fate::Forget | Fate::LeftToPeers => {}
            Fate::Orphan(reason) => {
                let orphan = Orphan {
                    addon: leftover.addon.to_string(),
                    object: (&leftover.id).into(),
                    reason,
                };
                assessment.status.orphaned.push(orphan);
            }
            _ => assessment
                .leftovers
                .entry(Arc::clone(&leftover.addon))
                .or_default()
                .push(leftover),
        }
    }

    let status = &mut assessment.status;
    for addon in desired.targets(view.request) {
        let sequences = hooks::sequences(addon, view);
        assessment.has_hooks_due |= sequences.iter().any(Sequence::is_past_its_objects);
        if sequences.iter().any(Sequence::is_going) {
            assessment
                .leftovers
                .entry(Arc::clone(&addon.name))
                .or_default();
        }
        let leftovers = assessment.leftovers.get(&addon.name);
        if !matches!(addon.standing, Standing::Removed) || leftovers.is_some() {
            let leftovers = leftovers.map(Vec::as_slice).unwrap_or_default();
            status
                .addons
                .push(addon_status(addon, leftovers, &sequences, view, outcomes));
        }
    }
    status.releases = releases::statuses_in(view, &status.addons);
    status.node.clone_from(&desired.node.name);
    status.warnings.clone_from(&desired.node.warnings);
    status.ignored = view.inputs.ignored.clone();
    if !status.ignored.is_empty() {
        // A marker that holds an addon whose file is gone is in use, whatever its name suggests.
        let markers: HashSet<String> = desired
            .addons
            .keys()
            .filter_map(|name| view.inputs.skips.marker(name))
            .collect();
        status
            .ignored
            .retain(|ignored| !markers.contains(&ignored.path));
    }
    assessment
}
