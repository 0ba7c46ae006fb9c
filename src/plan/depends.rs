//! The annotation `manifestd.io/depends-on`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Addon, Standing};
use crate::suggest::did_you_mean;

/// The addons that one waits for, or why they make no sense.
pub(crate) type Dependency = Result<BTreeSet<Arc<str>>, String>;

/// Only the addons that depend on anything are in the result.
pub(crate) fn dependencies(addons: &BTreeMap<Arc<str>, Addon>) -> BTreeMap<Arc<str>, Dependency> {
    let present =
        || addons.values().filter(|addon| !matches!(addon.standing, Standing::Removed)).map(|addon| &addon.name);
    let resolve = |typed: &str| {
        let has_stem = |name: &&Arc<str>| name.rsplit_once('.').is_some_and(|(stem, _)| stem == typed);
        present().find(|name| &***name == typed).or_else(|| present().find(has_stem)).cloned().ok_or_else(|| {
            let hint = did_you_mean(typed, present().map(|name| &**name));
            format!("manifestd.io/depends-on names {typed:?}, and there is no such addon{hint}")
        })
    };
    let direct: BTreeMap<_, Dependency> = addons
        .values()
        .filter(|addon| addon.is_active())
        .filter_map(|addon| {
            let lists = addon.rendered.objects.iter().filter_map(|object| object.directive("depends-on"));
            let mut names =
                lists.flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty()).peekable();
            names.peek()?;
            Some((Arc::clone(&addon.name), names.map(resolve).collect()))
        })
        .collect();
    let checked = direct.iter().map(|(name, dependency)| match cycle(&direct, name) {
        Some(path) => (Arc::clone(name), Err(format!("manifestd.io/depends-on goes in a cycle: {}", path.join(" → ")))),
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
