//! Which input an addon is rendered from, and where it stands before the cluster has a say.

use std::sync::Arc;

use semver::Version;

use super::resolve::former_input_hash;
use crate::model::{Addon, AddonMemory, Inputs, Origin, Pin, Rendered, Skips, Standing};
use crate::object::{Hash, Problem};
use crate::peers::Claim;
use crate::report::SourceKind;
use crate::settings::Automation;

/// The strings are reasons, as `status` shows them.
#[derive(Debug, PartialEq)]
pub(crate) enum BundleChoice {
    Offered,
    /// The offered bundle is newer, and waits for `upgrade`.
    Stored(String),
    /// The offered bundle waits, and the one in use was lost with the store.
    Lost(String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum RevisionChoice {
    Input,
    Pinned(Pin),
    /// A rollback holds, and its revision was lost with the store.
    Lost(String),
}

/// `stored` is the version that this node last applied, and `recorded` the one in the addon's record.
pub(crate) fn choose_bundle(
    upgrades: Automation,
    offered: &Version,
    stored: Option<Version>,
    recorded: Option<Version>,
) -> BundleChoice {
    let is_stored = stored.is_some();
    let Some(running) = stored.max(recorded) else {
        return BundleChoice::Offered;
    };
    if upgrades == Automation::Auto || running >= *offered {
        return BundleChoice::Offered;
    }
    let reason = format!("bundle {running} → {offered} waits for `manifestd upgrade --yes`");
    if is_stored {
        BundleChoice::Stored(reason)
    } else {
        BundleChoice::Lost(format!(
            "{reason}; bundle {running} is missing from the state directory, so nothing is \
             written until you upgrade"
        ))
    }
}

/// `claim` is this node's claim in the addon's record.
pub(crate) fn choose_revision(
    addon: &Addon,
    memory: Option<&AddonMemory>,
    claim: Option<&Claim>,
) -> RevisionChoice {
    let input = input_hash(addon, memory, claim);
    let has_history = memory.is_some_and(|memory| !memory.revisions.is_empty());
    let pin = if let Some(revision) = addon.rollback {
        memory.and_then(|memory| memory.pin_at(revision, input))
    } else if !has_history && claim.is_some_and(|claim| claim.rolled_back == Some(input)) {
        let reason = "it was rolled back, and stays so until its files, settings or bundle change";
        return RevisionChoice::Lost(reason.into());
    } else {
        memory
            .and_then(|memory| memory.pin.clone())
            .filter(|pin| pin.input == input)
    };
    pin.map_or(RevisionChoice::Input, RevisionChoice::Pinned)
}

/// The hash by which a rollback knows the input. One that version 0.1 began has the former hash.
fn input_hash(addon: &Addon, memory: Option<&AddonMemory>, claim: Option<&Claim>) -> Hash {
    let Some(former) = former_input_hash(&addon.rendered, memory) else {
        return addon.rendered.hash;
    };
    let is_known = memory.is_some_and(|memory| memory.knows_input(former));
    if is_known || claim.is_some_and(|claim| claim.rolled_back == Some(former)) {
        former
    } else {
        addon.rendered.hash
    }
}

/// Why an addon cannot go back to the `earlier` objects. A chart changes hands only by its annotation.
pub(crate) fn rollback_obstacle(addon: &Addon, earlier: &Rendered) -> Option<Problem> {
    let charts = &addon.rendered.charts.as_ref()?.charts;
    let mut ids = earlier
        .objects
        .iter()
        .map(|manifest| manifest.id.scoped(true));
    let id = ids.find(|id| {
        charts
            .keys()
            .any(|chart| chart.group_kind() == id.group_kind() && chart.name() == id.name())
    })?;
    Some(Problem::of_file(
        &addon.name,
        format!(
            "it cannot be rolled back, because that revision passes {id} to the Helm controller, and the chart's \
         objects would be deleted; change the chart or its values in the file instead"
        ),
    ))
}

/// An addon that is not among the inputs. It is removed only if we could have seen it.
pub(crate) fn vanished(name: Arc<str>, source: SourceKind, inputs: &Inputs) -> Addon {
    let is_below = |directory: &str| {
        let rest = name.strip_prefix(directory);
        directory.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let (standing, problem) = match source {
        SourceKind::File => {
            let unlisted = inputs
                .unlisted
                .iter()
                .find(|(directory, _)| is_below(directory));
            (Standing::Removed, unlisted.map(|(_, problem)| problem))
        }
        SourceKind::Bundle => (
            Standing::Retired("the catalogue no longer has this addon".into()),
            inputs.catalogue_problem.as_ref(),
        ),
    };
    let mut addon = Addon::new(name, Origin::of_source(source), standing);
    addon.is_new = false;
    if let Some(problem) = problem {
        addon.fail(vec![problem.clone()]);
    }
    addon
}

/// Notes the release that the addon belongs to, and the revision to which a rollback of that takes it.
pub(crate) fn heed_releases(addon: &mut Addon, inputs: &Inputs) {
    addon.release = inputs
        .release_of(&addon.name)
        .map(|release| Arc::clone(&release.name));
    if addon.is_active() && addon.rollback.is_none() {
        let mut releases = inputs.releases.values();
        addon.rollback = releases.find_map(|release| release.returns_to(&addon.name));
    }
}

/// A marker holds an addon whatever else is so, unless the addon is off and has never been on.
pub(crate) fn heed_marker(addon: &mut Addon, skips: &Skips) {
    if addon.is_new && matches!(addon.standing, Standing::Disabled(_)) {
        return;
    }
    if let Some(marker) = skips.marker(&addon.name) {
        addon.standing = Standing::Skipped(format!("the marker {marker} exists"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{FormerHash, RevisionHead};
    use crate::plan::examples::file;
    use crate::plan::testing::config_map;

    #[test]
    fn only_a_newer_bundle_waits_for_a_manual_upgrade() {
        let version = |major: u64| Version::new(major, 0, 0);
        for (upgrades, stored, recorded, expected) in [
            (Automation::Auto, Some(1), Some(1), "Offered"),
            (Automation::Manual, None, None, "Offered"),
            (Automation::Manual, Some(1), Some(1), "Stored"),
            (Automation::Manual, Some(1), Some(2), "Offered"),
            (Automation::Manual, Some(3), None, "Offered"),
            (Automation::Manual, None, Some(1), "Lost"),
        ] {
            let choice = choose_bundle(
                upgrades,
                &version(2),
                stored.map(version),
                recorded.map(version),
            );
            let choice = format!("{choice:?}");
            assert!(
                choice.starts_with(expected),
                "{stored:?} and {recorded:?}: {choice}"
            );
        }
    }

    #[test]
    fn a_rollback_holds_until_the_input_changes() {
        let release = |text: &str| file("app.yaml", &[config_map("app", text)]);
        let rolling_back = |revision| Addon {
            rollback: Some(revision),
            ..release("2")
        };
        let mut with_null = config_map("app", "2");
        with_null["data"]["empty"] = json!(null);
        let with_null = || file("app.yaml", std::slice::from_ref(&with_null));

        let input = release("2").rendered.hash;
        let head = |revision: u32| RevisionHead {
            revision,
            hash: release(&revision.to_string()).rendered.hash,
            ..RevisionHead::default()
        };
        let history = AddonMemory {
            revisions: vec![head(1), head(2)],
            former_hash: FormerHash::Unused,
            ..AddonMemory::default()
        };
        let pinned = AddonMemory {
            pin: history.pin_at(1, input),
            ..history.clone()
        };
        let pinned_by_0_1 = AddonMemory {
            former_hash: FormerHash::Unchecked,
            ..pinned.clone()
        };
        let claim: Claim = serde_json::from_value(json!({"rolledBack": input})).unwrap();
        for (case, addon, memory, expected) in [
            ("no rollback", release("2"), Some(&history), "Input"),
            (
                "a rollback begins",
                rolling_back(1),
                Some(&history),
                "Pinned",
            ),
            ("it holds", release("2"), Some(&pinned), "Pinned"),
            ("the input changes", release("3"), Some(&pinned), "Input"),
            (
                "the input gains a null",
                with_null(),
                Some(&pinned),
                "Input",
            ),
            (
                "version 0.1 dropped that null",
                with_null(),
                Some(&pinned_by_0_1),
                "Pinned",
            ),
            (
                "a rollback to the input",
                rolling_back(2),
                Some(&pinned),
                "Input",
            ),
            ("the store is lost", release("2"), None, "Lost"),
            (
                "the store is lost, and the input changes",
                release("3"),
                None,
                "Input",
            ),
        ] {
            let choice = format!("{:?}", choose_revision(&addon, memory, Some(&claim)));
            assert!(choice.starts_with(expected), "{case}: {choice}");
        }
    }
}
