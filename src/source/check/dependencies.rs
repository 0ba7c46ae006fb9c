//! Faults in the annotation `manifestd.io/depends-on`.

use std::collections::BTreeMap;

use crate::model::Rendered;
use crate::model::dependencies::{cycle, describe_cycle, describe_missing, find, named_by, stem};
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
            if let Some(name) = find(typed, names.iter().copied()) {
                graph.entry(addon).or_default().insert(name, object);
                continue;
            }
            let message = describe_missing(typed);
            match slip_for(typed, names.iter().flat_map(|name| [*name, stem(name)])) {
                Some(meant) => found.mistakes.push(problem(
                    object,
                    format!("{message} (did you mean {meant:?}?)"),
                )),
                None => found.missing.push(problem(object, message)),
            }
        }
    }
    let direct = |addon: &str| {
        let names = graph.get(addon).into_iter().flat_map(BTreeMap::keys);
        names.copied().collect()
    };
    for (addon, dependencies) in &graph {
        if let Some(cycle) = cycle(addon, direct)
            && let Some(object) = cycle.get(1).and_then(|next| dependencies.get(next))
        {
            found.mistakes.push(problem(object, describe_cycle(&cycle)));
        }
    }
    found
}

/// Each name that the addon depends on, with the first object that has it.
fn declared(rendered: &Rendered) -> BTreeMap<&str, &Manifest> {
    let mut names = BTreeMap::new();
    for object in &rendered.objects {
        for name in named_by(object) {
            names.entry(name).or_insert(object);
        }
    }
    names
}

fn problem(object: &Manifest, message: String) -> Problem {
    Problem {
        object: Some(object.id.scoped_offline().to_string()),
        ..Problem::at(&object.origin, message)
    }
}
