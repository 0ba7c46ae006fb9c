//! Which input an addon is rendered from, and where it stands before the cluster has a say.

use std::sync::Arc;

use semver::Version;

use crate::model::{Addon, AddonMemory, Inputs, Origin, Pin, Skips, Standing};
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
            "{reason}; bundle {running} was lost with the store, so nothing is written until then"
        ))
    }
}

/// `claim` is this node's claim in the addon's record.
pub(crate) fn choose_revision(
    addon: &Addon,
    memory: Option<&AddonMemory>,
    claim: Option<&Claim>,
) -> RevisionChoice {
    let input = addon.rendered.hash;
    let has_history = memory.is_some_and(|memory| !memory.revisions.is_empty());
    let pin = if let Some(revision) = addon.rollback {
        memory.and_then(|memory| memory.pin_at(revision, input))
    } else if !has_history && claim.is_some_and(|claim| claim.rolled_back == Some(input)) {
        let reason = "it was rolled back, and that holds until its input changes";
        return RevisionChoice::Lost(reason.into());
    } else {
        memory
            .and_then(|memory| memory.pin.clone())
            .filter(|pin| pin.input == input)
    };
    pin.map_or(RevisionChoice::Input, RevisionChoice::Pinned)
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

/// A marker holds an addon whatever else is so, unless the addon is off and has never been on.
pub(crate) fn heed_marker(addon: &mut Addon, skips: &Skips) {
    if addon.is_new && matches!(addon.standing, Standing::Disabled(_)) {
        return;
    }
    if let Some(marker) = skips.marker(&addon.name) {
        addon.standing = Standing::Skipped(format!("{marker} holds it"));
    }
}
