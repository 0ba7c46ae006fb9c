//! Whether the key `NodeHosts` of CoreDNS's ConfigMap is ours to keep.

use std::collections::HashMap;

use super::objects::config_map;
use crate::dns::node_hosts::{ANNOTATION, KEY};
use crate::object::{ObjectId, Path};
use crate::plan::outcome::Outcome;
use crate::plan::resolve::Desired;
use crate::report::ObjectState;

/// The ConfigMap, unless a file or drop-in declares the key and so has the last word.
pub(super) fn node_hosts_target(desired: &Desired) -> Option<ObjectId> {
    let addon = desired.addons.get("coredns")?;
    if addon.origin.bundle().is_none() || addon.is_dropped() {
        return None;
    }
    let id = config_map("coredns");
    let (_, manifest) = desired.declared(&id)?;
    manifest.value()["data"][KEY].is_null().then_some(id)
}

pub(super) fn node_hosts_paths() -> Vec<Path> {
    vec![
        Path::of(&["data", KEY]),
        Path::of(&["metadata", "annotations", ANNOTATION]),
    ]
}

/// The ConfigMap, if this pass is to bring the key up to date.
pub(crate) fn node_hosts_to_update(
    desired: &Desired,
    outcomes: &HashMap<ObjectId, Outcome>,
) -> Option<ObjectId> {
    let id = node_hosts_target(desired)?;
    let (owner, _) = desired.declared(&id)?;
    let state = outcomes.get(&id).map(|outcome| outcome.state);
    let is_ours = !matches!(
        state,
        Some(ObjectState::Foreign | ObjectState::Replaced | ObjectState::Terminating)
    );
    let is_applied = owner.is_active() && desired.addons.get("coredns")?.is_active();
    (is_ours && is_applied && !desired.node.is_frozen).then_some(id)
}
