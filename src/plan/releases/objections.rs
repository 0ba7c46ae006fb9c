//! Whether an offered version may come into force, by a preview of the inputs with that version in them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::model::{Addon, Inputs, Objection, Standing, Unknown};
use crate::object::ObjectId;
use crate::plan::change_set::ChangeSet;
use crate::plan::outcome::{Outcome, Retry};
use crate::plan::view::View;
use crate::report::{IgnoreReason, ObjectState};

/// For each addon, why its change could not be written whole.
pub(crate) type Objections = BTreeMap<Arc<str>, Objection>;

/// `view` is as it was before the previewed `changes`.
pub(crate) fn objections(
    view: View<'_>,
    changes: &ChangeSet,
    outcomes: &HashMap<ObjectId, Outcome>,
) -> Objections {
    if view.inputs.releases.is_empty() {
        return Objections::new();
    }
    let mut all = Vec::new();
    for validation in &changes.validations {
        if let Some((held, _)) = &validation.held {
            all.push((&validation.addon, objection(held.is_final, &held.message)));
        }
    }
    let held: HashSet<&Arc<str>> = all.iter().map(|(addon, _)| *addon).collect();
    let retried = changes
        .objects
        .iter()
        .filter(|result| result.retry.is_some_and(|retry| retry != Retry::OnResync));
    let retried: HashSet<&ObjectId> = retried.map(|result| &result.id).collect();
    for addon in view
        .desired
        .addons
        .values()
        .filter(|addon| !held.contains(&addon.name))
    {
        let found = match &addon.standing {
            _ if view.desired.node.is_frozen => {
                vec![objection(false, "the directory may be a failed mount")]
            }
            Standing::Unknown(unknown) => vec![of_unknown(&addon.name, unknown)],
            Standing::Active => of_objects(addon, view, outcomes, &retried),
            _ => Vec::new(),
        };
        all.extend(found.into_iter().map(|objection| (&addon.name, objection)));
    }

    let mended = webhooks_that_change(view, changes);
    all.retain(|(_, objection)| match objection {
        Objection::Waits(message) => !mended.iter().any(|webhook| message.contains(webhook)),
        Objection::Refused(_) => true,
    });
    // A refusal says more than a wait, and of each addon's objections the last one stays.
    all.sort_by(|a, b| b.1.cmp(&a.1));
    all.into_iter()
        .map(|(addon, objection)| (Arc::clone(addon), objection))
        .collect()
}

/// Why the files of the version that `after` has cannot be among the inputs. This stops a rollback too.
pub(crate) fn objection_to_files(name: &str, before: &Inputs, after: &Inputs) -> Option<Objection> {
    let Some(release) = after
        .releases
        .get(name)
        .filter(|release| release.in_force.is_some())
    else {
        let fault = after.releases.get(name).and_then(|release| release.fault());
        return Some(Objection::Waits(
            fault.map_or("its file has just changed".into(), ToString::to_string),
        ));
    };
    if let Some(collision) = release.collision(&after.releases) {
        return Some(Objection::Refused(collision.to_string()));
    }
    let is_put_out_of_use = |addon: &&String| {
        let bringer = before.release_of(addon).map(|release| &*release.name);
        bringer != Some(name)
            && !after.addons.contains_key(*addon)
            && after.has_unused_file(addon, &IgnoreReason::NotInKustomization)
    };
    let addon = before.addons.keys().find(is_put_out_of_use)?;
    Some(Objection::Refused(format!(
        "{addon} would be inside a kustomization of the release that does not name it, and its objects would \
         be pruned; move the kustomization into a directory of its own, or remove {addon}"
    )))
}

/// The first objection to an addon that changes with the release `name`.
pub(crate) fn objection_to_changes(
    name: &str,
    before: &Inputs,
    after: &Inputs,
    objections: &Objections,
) -> Option<Objection> {
    let release = after.releases.get(name)?;
    // An addon changes too if the new version no longer has drop-ins for it.
    let was_member = |addon: &str| {
        before
            .releases
            .get(name)
            .is_some_and(|before| before.has_member(addon))
    };
    let concerned = objections
        .iter()
        .filter(|(addon, _)| release.has_member(addon) || was_member(addon));
    concerned.map(|(_, objection)| objection).min().cloned()
}

fn objection(is_final: bool, message: &str) -> Objection {
    if is_final {
        Objection::Refused(message.into())
    } else {
        Objection::Waits(message.into())
    }
}

/// An addon that cannot be rendered has failed, even if the cause may pass, and so has its release.
fn of_unknown(addon: &str, unknown: &Unknown) -> Objection {
    match unknown.problems.first() {
        Some(problem) => Objection::Refused(problem.to_string()),
        None => Objection::Waits(format!("{addon} is being written")),
    }
}

fn of_objects(
    addon: &Addon,
    view: View<'_>,
    outcomes: &HashMap<ObjectId, Outcome>,
    retried: &HashSet<&ObjectId>,
) -> Vec<Objection> {
    let mut found = Vec::new();
    for (id, manifest) in addon.owned() {
        // What has been applied, or has failed, with this very content is no part of the change.
        let is_unchanged = view.memory().tracked(id).is_some_and(|tracked| {
            tracked.hash == Some(manifest.hash) || tracked.failure_of(manifest.hash).is_some()
        });
        let Some(outcome) = outcomes.get(id).filter(|_| !is_unchanged) else {
            continue;
        };
        match outcome.state {
            ObjectState::Failed => found.push(objection(!outcome.may_pass, &outcome.message)),
            ObjectState::Pending if retried.contains(id) => {
                found.push(Objection::Waits(format!("{id}: {}", outcome.message)));
            }
            _ => {}
        }
    }
    found
}

/// The names of the webhooks whose addons change with a release. One that is down may be mended by that change.
fn webhooks_that_change(view: View<'_>, changes: &ChangeSet) -> Vec<String> {
    let changing = changes
        .objects
        .iter()
        .filter(|result| result.change.is_some());
    let changing: HashSet<&Arc<str>> = changing.map(|result| &result.addon).collect();
    let addons = view
        .desired
        .addons
        .values()
        .filter(|addon| addon.release.is_some() && changing.contains(&addon.name));
    let mut names = Vec::new();
    for (id, manifest) in addons.flat_map(Addon::owned) {
        if id.kind().ends_with("WebhookConfiguration") {
            let configuration = manifest.value();
            let webhooks = configuration["webhooks"].as_array().into_iter().flatten();
            names.extend(
                webhooks.filter_map(|webhook| Some(format!("{:?}", webhook["name"].as_str()?))),
            );
        }
    }
    names
}
