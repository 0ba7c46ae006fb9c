//! How the node as a whole stands: its directory, and whether another machine has its name.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::duplicate_node::Identity;
use super::mounts::{Roots, check_mounts, forget_idle_entries, recall_root};
use super::releases::NodeReleases;
use crate::model::{Inputs, Memory, Scope, Tracked};
use crate::plan::request::{ApplyMode, Request};
use crate::record::Records;

/// What [`node`] decides from.
#[derive(Clone, Copy)]
pub(crate) struct NodeFacts<'a> {
    pub(crate) identity: Identity<'a>,
    /// The setting `dir`.
    pub(crate) dir: &'a Path,
    pub(crate) inputs: &'a Inputs,
    pub(crate) memory: &'a Memory,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) records: Records,
    /// The addons that only another machine of this name has.
    pub(crate) addons_of_duplicates: BTreeSet<Arc<str>>,
    /// A directory may be a failed mount, so nothing is updated, re-created or pruned.
    pub(crate) is_frozen: bool,
    pub(crate) warnings: Vec<String>,
    pub(super) releases: NodeReleases,
    /// What to remember of the directories, or `None` to keep what is remembered.
    roots: Option<Roots>,
}

/// `provides` tells whether the inputs have an addon and it is on; `None` if they lack it.
pub(crate) fn node(
    facts: NodeFacts<'_>,
    mut records: Records,
    request: &Request,
    provides: impl Fn(&str) -> Option<bool>,
) -> Node {
    let identity = facts.identity;
    let known = known_roots(facts, &records, request);
    let (roots, mount_warning) = check_mounts(&known, &facts.inputs.roots, request);
    let is_frozen = mount_warning.is_some();
    let mut warnings = Vec::from_iter(mount_warning);

    let mut theirs = identity.addons_of_duplicates(&records, facts.memory, provides);
    if let Some(example) = theirs.first() {
        let found = format!(
            "another machine also calls itself {}, and has addons that this one lacks, such as {example}",
            identity.node
        );
        if request.insist && request.targets.is_all() {
            warnings.push(format!("{found}; `--yes` prunes them"));
            theirs.clear();
        } else if !is_frozen {
            // After a failed mount, all that this node had looks like another machine's.
            warnings.push(format!(
                "{found}; give each machine its own nodeName, or, if this machine replaces the \
                 other, run `manifestd apply --yes` to prune them"
            ));
        }
    }
    for name in &theirs {
        if let Some(record) = records.get_mut(name) {
            identity.disown(Arc::make_mut(record));
        }
    }

    // Insisting on some addons must leave the others guarded.
    let keeps_guard = request.insist && !request.targets.is_all();
    Node {
        name: identity.node.into(),
        releases: NodeReleases::new(identity.node, &facts.inputs.releases, &records),
        records,
        addons_of_duplicates: theirs,
        is_frozen,
        warnings,
        roots: if keeps_guard { None } else { Some(roots) },
    }
}

fn known_roots(facts: NodeFacts<'_>, records: &Records, request: &Request) -> Roots {
    let roots = &facts.inputs.roots;
    let mut known = facts.memory.node.roots.clone();
    if known.is_empty() {
        known.insert(
            facts.dir.into(),
            recall_root(facts.identity.node, records, roots),
        );
    }
    forget_idle_entries(&mut known, facts.identity.node, records, roots);
    // A staged copy is previewed as if it stood in the directory's place.
    let is_staged = roots
        .iter()
        .any(|root| root.identity.is_some() && !known.contains_key(&root.path));
    if is_staged && request.mode != ApplyMode::Write {
        known.retain(|path, _| roots.iter().any(|root| root.path == *path));
    }
    known
}

impl Node {
    /// Whether another node has the addon too.
    pub(crate) fn has_peers(&self, addon: &str) -> bool {
        self.records
            .get(addon)
            .is_some_and(|record| record.is_shared(&self.name))
    }

    /// Brings `memory` up to date with the directories, and with what the records in `scope` know
    /// and the store does not: it was lost, or another node wrote.
    pub(crate) fn update(&self, memory: &mut Memory, inputs: &Inputs, scope: &Scope) {
        if let Some(roots) = self
            .roots
            .as_ref()
            .filter(|roots| **roots != memory.node.roots)
        {
            memory.update_node(|node| node.roots.clone_from(roots));
        }
        for (name, record) in self.records.iter().filter(|(name, _)| scope.covers(name)) {
            let nodes = &record.spec.claims.nodes;
            let is_ours = nodes.is_empty()
                || nodes.contains_key(&self.name)
                || inputs.addons.contains_key(&**name);
            if !is_ours || self.addons_of_duplicates.contains(name) {
                continue;
            }
            for entry in record
                .status
                .inventory
                .iter()
                .filter(|entry| entry.uid.is_some())
            {
                let is_known = memory
                    .tracked(&entry.id)
                    .is_some_and(|tracked| tracked.uid.is_some() || tracked.hash.is_some());
                if !is_known {
                    let tracked = Tracked {
                        owner: Arc::clone(name),
                        uid: entry.uid.clone(),
                        sealed: entry.sealed,
                        ..Tracked::default()
                    };
                    memory.track(&entry.id, tracked);
                    if entry.hidden {
                        memory.hidden.insert(entry.id.clone());
                    }
                }
            }
        }
    }
}
