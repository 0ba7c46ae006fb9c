//! Keeping out of the way of another machine that has this node's name.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::pass::{Pass, Tools};
use crate::object::{Digest, Hash, ObjectId};
use crate::plan::{Addons, Identity, Publication};

/// It outlives the store, and does not give the machine's id away.
pub(super) fn machine(dir: &Path) -> Digest {
    Hash::of_json(&(std::fs::read("/etc/machine-id").ok(), dir.to_string_lossy())).short()
}

impl<'a> Pass<'a> {
    fn identity(&self) -> Identity<'a> {
        Identity {
            node: &self.tools.settings.node_name,
            machine: self.tools.machine,
        }
    }

    pub(super) fn look_for_namesakes(&mut self) {
        let (
            Tools {
                settings, inputs, ..
            },
            identity,
        ) = (self.tools, self.identity());
        let theirs =
            identity.addons_of_namesakes(&self.records, (settings, inputs), &self.state.memory);
        let Some(example) = theirs.first() else {
            return;
        };
        let found = format!(
            "another machine also calls itself {}, and has addons that this one lacks, such as {example}",
            identity.node
        );
        if self.orders.insist && self.orders.covers_all() {
            return self.warn(format!("{found}; `--yes` prunes them"));
        }
        // After a failed mount, all that this node had looks like another's.
        if self.freeze.is_none() {
            self.warn(format!(
                "{found}; give each its own nodeName, or if this one has taken its place, \
                 run `manifestd apply --yes` to prune them"
            ));
        }
        for (_, record) in self
            .records
            .iter_mut()
            .filter(|(name, _)| theirs.contains(*name))
        {
            identity.disown(Arc::make_mut(record));
        }
        self.namesakes = theirs;
    }

    /// What addons that are new to the cluster declare. A namesake yields it, since its file may have been renamed.
    pub(super) fn declared_anew(&self, addons: &Addons) -> HashSet<ObjectId> {
        if self.namesakes.is_empty() {
            return HashSet::new();
        }
        let new = addons
            .values()
            .filter(|addon| addon.is_active() && !self.records.contains_key(&addon.name));
        new.flat_map(|addon| &addon.slots)
            .map(|slot| slot.id.clone())
            .collect()
    }

    /// A namesake's own records are never written. In one that both have, each says a thing once, or they would never stop.
    pub(super) fn defers_to_namesake(
        &mut self,
        addon: &Arc<str>,
        publication: &Publication,
    ) -> bool {
        if self.namesakes.contains(addon) {
            return true;
        }
        let Publication::Put(record) = publication else {
            return false;
        };
        let Some(retort) = self.identity().retort(record) else {
            return false;
        };
        self.state.said.retorts.insert(Arc::clone(addon), retort) == Some(retort)
    }
}
