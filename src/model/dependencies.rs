//! What the names in `manifestd.io/depends-on` mean, with or without a cluster.

use std::collections::BTreeSet;

use crate::object::Manifest;

/// The names in an object's annotation, as they are typed.
pub(crate) fn named_by(object: &Manifest) -> impl Iterator<Item = &str> {
    let list = object.directive("depends-on").unwrap_or_default();
    list.split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
}

/// The addon that `typed` names. A file's extension may be left out.
pub(crate) fn find<'a>(
    typed: &str,
    mut addons: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let exact = addons.clone().find(|name| *name == typed);
    exact.or_else(|| addons.find(|name| stem(name) == typed))
}

pub(crate) fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub(crate) fn describe_missing(typed: &str) -> String {
    format!("manifestd.io/depends-on names {typed:?}, and there is no such addon")
}

/// A way from `start` back to itself. `direct` gives the addons that one depends on.
pub(crate) fn cycle<'a>(
    start: &'a str,
    direct: impl Fn(&str) -> Vec<&'a str>,
) -> Option<Vec<&'a str>> {
    let mut visited = BTreeSet::new();
    let mut paths = vec![vec![start]];
    while let Some(path) = paths.pop() {
        for next in direct(path.last()?) {
            let longer = [path.as_slice(), &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if visited.insert(next) {
                paths.push(longer);
            }
        }
    }
    None
}

pub(crate) fn describe_cycle(cycle: &[&str]) -> String {
    format!(
        "manifestd.io/depends-on forms a cycle: {}",
        cycle.join(" → ")
    )
}
