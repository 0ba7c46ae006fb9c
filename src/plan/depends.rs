//! The annotation `manifestd.io/depends-on`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Addon, Addons, Advice, Memory, Outcome, Seen, Standing};
use crate::health::{self, Readiness};
use crate::object::{Manifest, ObjectId};
use crate::report::ObjectState;
use crate::suggest::did_you_mean;

/// The addons that one waits for, or why they make no sense.
type Dependency = Result<BTreeSet<Arc<str>>, String>;

/// The addons that must not be written yet, each with the reason.
pub(crate) fn blocked_by_dependencies(
    addons: &Addons,
    is_ready: impl Fn(&Addon) -> bool,
) -> Vec<(Arc<str>, Outcome)> {
    let outcome = |(name, dependency): (Arc<str>, Dependency)| {
        let outcome = match dependency {
            Err(message) => Outcome::new(ObjectState::Failed, format!("{name}: {message}")),
            Ok(names) => {
                let awaited = names
                    .into_iter()
                    .find(|name| !addons.get(name).is_some_and(&is_ready))?;
                Outcome::new(
                    ObjectState::Pending,
                    format!("it waits for {awaited} to be healthy"),
                )
            }
        };
        Some((name, outcome))
    };
    dependencies(addons)
        .into_iter()
        .filter_map(outcome)
        .collect()
}

/// Whether `addon` is applied and healthy. `look` gives an object as it was seen, if it is there, and its readiness.
/// A preview takes the writes before it for done, where a write is all that an object needs.
pub(crate) fn can_be_depended_on(
    addon: &Addon,
    (memory, advice): (&Memory, &Advice),
    is_preview: bool,
    look: impl Fn(&ObjectId) -> (Option<Seen>, Option<Readiness>),
) -> bool {
    let is_ready = |(id, manifest): (&ObjectId, &Manifest)| {
        let (seen, readiness) = look(id);
        let (hash, is_ready) = (
            advice.amended.get(id).unwrap_or(manifest).hash,
            readiness == Some(Readiness::Ready),
        );
        if !addon.is_active() {
            // Someone else provides it, perhaps under other names.
            return seen.is_none() || is_ready;
        }
        let is_applied = memory
            .objects
            .get(id)
            .is_some_and(|it| it.hash == Some(hash))
            || seen.as_ref().is_some_and(|seen| seen.hash == Some(hash))
            || advice.held.contains_key(id);
        let has_run = id.runs_once() && seen.is_none();
        (is_preview && !health::is_judged(id.group_kind())) || (is_applied && (has_run || is_ready))
    };
    (addon.is_active() || !addon.slots.is_empty())
        && addon.owned().all(is_ready)
        && !advice
            .unhealthy
            .iter()
            .any(|(unhealthy, _)| **unhealthy == *addon.name)
}

/// Only the addons that depend on anything are in the result.
fn dependencies(addons: &Addons) -> BTreeMap<Arc<str>, Dependency> {
    let present = || {
        addons
            .values()
            .filter(|addon| !matches!(addon.standing, Standing::Removed))
            .map(|addon| &addon.name)
    };
    let resolve = |typed: &str| {
        let has_stem =
            |name: &&Arc<str>| name.rsplit_once('.').is_some_and(|(stem, _)| stem == typed);
        present()
            .find(|name| &***name == typed)
            .or_else(|| present().find(has_stem))
            .cloned()
            .ok_or_else(|| {
                let hint = did_you_mean(typed, present().map(|name| &**name));
                format!("manifestd.io/depends-on names {typed:?}, and there is no such addon{hint}")
            })
    };
    let direct: BTreeMap<_, Dependency> = addons
        .values()
        .filter(|addon| addon.is_active())
        .filter_map(|addon| {
            let lists = addon
                .rendered
                .objects
                .iter()
                .filter_map(|object| object.directive("depends-on"));
            let mut names = lists
                .flat_map(|list| list.split(','))
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .peekable();
            names.peek()?;
            Some((Arc::clone(&addon.name), names.map(resolve).collect()))
        })
        .collect();
    let checked = direct
        .iter()
        .map(|(name, dependency)| match cycle(&direct, name) {
            Some(path) => (
                Arc::clone(name),
                Err(format!(
                    "manifestd.io/depends-on goes in a cycle: {}",
                    path.join(" → ")
                )),
            ),
            None => (Arc::clone(name), dependency.clone()),
        });
    checked.collect()
}

/// A way from `start` back to itself.
fn cycle(direct: &BTreeMap<Arc<str>, Dependency>, start: &Arc<str>) -> Option<Vec<Arc<str>>> {
    let mut visited = BTreeSet::new();
    let mut paths = vec![vec![Arc::clone(start)]];
    while let Some(path) = paths.pop() {
        for next in direct.get(path.last()?).into_iter().flatten().flatten() {
            let longer = [path.as_slice(), std::slice::from_ref(next)].concat();
            if next == start {
                return Some(longer);
            }
            paths.extend(visited.insert(next).then_some(longer));
        }
    }
    None
}
