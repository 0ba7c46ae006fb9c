//! Another machine that goes by this node's name, as a cloned image does. Its addons are not ours
//! to prune.
//!
//! A node that has lost its store and its machine id looks the same, so nothing here stops a file
//! from being applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::Memory;
use crate::object::{Digest, Hash};
use crate::record::{Record, Records};
use crate::report::State;

/// This node's name, and what tells it from another machine of that name.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    pub(crate) node: &'a str,
    pub(crate) machine: Digest,
}

impl Identity<'_> {
    fn is_claimed_by_duplicate(self, record: &Record) -> bool {
        let claim = record.spec.claims.nodes.get(self.node);
        claim
            .and_then(|claim| claim.machine)
            .is_some_and(|machine| machine != self.machine)
    }

    /// The addons that a duplicate has claimed, and that this node neither has nor had.
    /// `provides` tells whether the inputs have an addon and it is on; `None` if they lack it.
    pub(super) fn addons_of_duplicates(
        self,
        records: &Records,
        memory: &Memory,
        provides: impl Fn(&str) -> Option<bool>,
    ) -> BTreeSet<Arc<str>> {
        // A marker also holds addons that this node has never had.
        let had_file = |name: &str| {
            memory
                .addon(name)
                .is_some_and(|addon| addon.removed.is_none() && addon.state != State::Skipped)
        };
        let mut theirs: BTreeSet<Arc<str>> = records
            .iter()
            .filter(|(_, record)| self.is_claimed_by_duplicate(record))
            .filter(|(name, _)| !provides(name).unwrap_or_else(|| had_file(name)))
            .map(|(name, _)| Arc::clone(name))
            .collect();
        if !theirs.is_empty() {
            for owner in memory.objects.owners() {
                theirs.remove(owner);
            }
        }
        theirs
    }

    /// Makes the claim under our name another node's.
    pub(super) fn disown(self, record: &mut Record) {
        let nodes = &mut record.spec.claims.nodes;
        let claim = nodes.remove(self.node).unwrap_or_default();
        nodes.insert(format!("{} (on another machine)", self.node), claim);
    }

    /// Digest of what `record` says for this node, if writing it would contradict a duplicate.
    pub(crate) fn contradiction(self, record: &Record) -> Option<Digest> {
        if !self.is_claimed_by_duplicate(record) {
            return None;
        }
        let conditions = record.status.conditions.iter();
        let conditions: Vec<(&String, &String)> = conditions
            .map(|condition| (&condition.reason, &condition.message))
            .collect();
        let claim = record.spec.claims.nodes.get(self.node);
        Some(Hash::of_json(&(claim, &record.status.inventory, conditions)).short())
    }
}
