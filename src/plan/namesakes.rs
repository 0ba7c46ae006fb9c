//! Another machine that goes by this node's name, as a cloned image does. Its addons are not ours to prune.
//!
//! A node that has lost its store and its machine id looks the same, so nothing here stops a file from being applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{AddonMemory, Memory};
use crate::model::{Input, Inputs};
use crate::object::{Digest, Hash};
use crate::record::{Record, Records};
use crate::report::State;
use crate::settings::Settings;

/// This node's name, and what tells it from another machine of that name.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    pub(crate) node: &'a str,
    pub(crate) machine: Digest,
}

impl Identity<'_> {
    fn is_claimed_by_namesake(self, record: &Record) -> bool {
        record
            .spec
            .claims
            .nodes
            .get(self.node)
            .and_then(|claim| claim.machine)
            .is_some_and(|it| it != self.machine)
    }

    /// The addons that a namesake has claimed, and that this node neither has nor had.
    pub(crate) fn addons_of_namesakes(
        self,
        records: &Records,
        (settings, inputs): (&Settings, &Inputs),
        memory: &Memory,
    ) -> BTreeSet<Arc<str>> {
        let was_here = |name: &str| {
            memory
                .objects
                .values()
                .any(|tracked| *tracked.owner == *name)
        };
        // A marker holds addons that this node has never had, too.
        let had_file =
            |addon: &AddonMemory| addon.removed.is_none() && addon.state != State::Skipped;
        let is_ours = |name: &str| match inputs.addons.get(name) {
            Some(Input::Bundle { bundle, .. }) => {
                bundle.enabled(settings, &memory.node.facts).is_ok() || was_here(name)
            }
            Some(_) => true,
            None => memory.addons.get(name).is_some_and(|it| had_file(it)) || was_here(name),
        };
        let theirs = records
            .iter()
            .filter(|(name, record)| self.is_claimed_by_namesake(record) && !is_ours(name));
        theirs.map(|(name, _)| Arc::clone(name)).collect()
    }

    /// Makes the claim under our name another node's.
    pub(crate) fn disown(self, record: &mut Record) {
        let nodes = &mut record.spec.claims.nodes;
        let claim = nodes.remove(self.node).unwrap_or_default();
        nodes.insert(format!("{} (on another machine)", self.node), claim);
    }

    /// What `record` says for this node, if writing it would contradict a namesake.
    pub(crate) fn retort(self, record: &Record) -> Option<Digest> {
        self.is_claimed_by_namesake(record).then(|| {
            let conditions = Vec::from_iter(
                record
                    .status
                    .conditions
                    .iter()
                    .map(|it| (&it.reason, &it.message)),
            );
            Hash::of_json(&(
                record.spec.claims.nodes.get(self.node),
                &record.status.inventory,
                conditions,
            ))
            .short()
        })
    }
}
