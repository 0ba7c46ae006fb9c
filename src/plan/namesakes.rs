//! Another machine that goes by this node's name, as a cloned image does. Its addons are not ours to prune.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Memory;
use crate::object::Digest;
use crate::record::Records;
use crate::settings::Settings;
use crate::source::{Input, Inputs};

/// Finds the addons that another machine has claimed under our name, and that this node neither has nor had.
/// In `records`, those claims become another node's.
pub(crate) fn set_namesakes_apart(
    records: &mut Records,
    (settings, machine): (&Settings, Digest),
    inputs: &Inputs,
    memory: &Memory,
) -> BTreeSet<Arc<str>> {
    let node = &settings.node_name;
    let is_wanted_here = |name: &str| match inputs.addons.get(name) {
        Some(Input::Bundle { bundle, .. }) => bundle.enabled(settings, &memory.node.facts).is_ok(),
        input => input.is_some(),
    };
    let mut found = BTreeSet::new();
    for (name, record) in records {
        let is_theirs = record.spec.claims.nodes.get(node).and_then(|it| it.machine).is_some_and(|it| it != machine);
        if is_theirs && !is_wanted_here(name) && !memory.objects.values().any(|tracked| tracked.owner == *name) {
            let nodes = &mut Arc::make_mut(record).spec.claims.nodes;
            let claim = nodes.remove(node).unwrap_or_default();
            nodes.insert(format!("{node} (on another machine)"), claim);
            found.insert(Arc::clone(name));
        }
    }
    found
}
