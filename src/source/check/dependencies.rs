//! Faults in the annotation `manifestd.io/depends-on`.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Rendered;
use crate::object::{Manifest, Problem};
use crate::suggest::slip_for;

#[derive(Default)]
pub(super) struct Found {
    /// Cycles, and names that are slips for an addon's.
    pub(super) mistakes: Vec<Problem>,
    /// Names that resemble no addon's.
    pub(super) missing: Vec<Problem>,
}

/// The addons that each one waits for, each with the object that says so.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Manifest>>;

/// `names` are those of all addons, and `active` are the ones that would be applied.
pub(super) fn check<'a>(names: &[&'a str], active: &BTreeMap<&'a str, &'a Rendered>) -> Found {
    let mut found = Found::default();
    let mut graph = Graph::new();
    for (addon, rendered) in active {
        for (typed, object) in declared(rendered) {
            if let Some(name) = resolve(typed, names) {
                graph.entry(addon).or_default().insert(name, object);
                continue;
            }
            let message =
                format!("manifestd.io/depends-on names {typed:?}, and there is no such addon");
            match slip_for(typed, names.iter().flat_map(|name| [*name, stem(name)])) {
                Some(meant) => found.mistakes.push(problem(
                    object,
                    format!("{message} (did you mean {meant:?}?)"),
                )),
                None => found.missing.push(problem(object, message)),
            }
        }
    }
    for (addon, dependencies) in &graph {
        if let Some(cycle) = cycle(&graph, addon)
            && let Some(object) = cycle.get(1).and_then(|next| dependencies.get(next))
        {
            let message = format!(
                "manifestd.io/depends-on goes in a cycle: {}",
                cycle.join(" → ")
            );
            found.mistakes.push(problem(object, message));
        }
    }
    found
}

/// Each name that the addon depends on, with the first object that has it.
fn declared(rendered: &Rendered) -> BTreeMap<&str, &Manifest> {
    let mut names = BTreeMap::new();
    for object in &rendered.objects {
        for name in object
            .directive("depends-on")
            .into_iter()
            .flat_map(|list| list.split(','))
        {
            names.entry(name.trim()).or_insert(object);
        }
    }
    names
}

/// A file's extension may be left out.
fn resolve<'a>(typed: &str, names: &[&'a str]) -> Option<&'a str> {
    let exact = names.iter().find(|name| **name == typed);
    exact
        .or_else(|| names.iter().find(|name| stem(name) == typed))
        .copied()
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// A way from `start` back to itself.
fn cycle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut visited = BTreeSet::new();
    let mut paths = vec![vec![start]];
    while let Some(path) = paths.pop() {
        for next in graph.get(path.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [path.as_slice(), &[next]].concat();
            if *next == start {
                return Some(longer);
            }
            if visited.insert(next) {
                paths.push(longer);
            }
        }
    }
    None
}

fn problem(object: &Manifest, message: String) -> Problem {
    Problem {
        object: Some(object.id.scoped_offline().to_string()),
        ..Problem::at(&object.origin, message)
    }
}
