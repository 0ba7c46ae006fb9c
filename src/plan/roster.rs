//! From the inputs to addons: what each declares, and whether this node means to apply it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bundle::Render;
use super::{Addon, Addons, Memory, Scope, Slot, Standing};
use crate::model::{Facts, Input, Inputs, Skips};
use crate::object::{Manifest, ObjectId};
use crate::record::Records;
use crate::report::SourceKind;
use crate::settings::Settings;

/// All that the addons are read off. It needs no cluster, so `status` can use it while that is away.
pub(crate) struct Roster<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) inputs: &'a Inputs,
    pub(crate) facts: &'a Facts,
    pub(crate) records: &'a Records,
    pub(crate) memory: &'a Memory,
    /// The addons to read.
    pub(crate) view: &'a Scope,
    /// Those that `upgrade` was run for.
    pub(crate) upgrades: Option<&'a Scope>,
}

impl Roster<'_> {
    pub(crate) fn addons(&self, render: Render<'_>) -> Addons {
        let mut applied = BTreeSet::new();
        applied.extend(
            self.memory
                .objects
                .values()
                .filter(|it| it.uid.is_some())
                .map(|it| &*it.owner),
        );
        let mut addons = Addons::new();
        for (name, input) in self
            .inputs
            .addons
            .iter()
            .filter(|(name, _)| self.view.covers(name))
        {
            let name: Arc<str> = name.as_str().into();
            let is_new = !applied.contains(&*name);
            let addon = match input {
                Input::File(rendered) => Addon {
                    rendered: Arc::clone(rendered),
                    ..Addon::new(name, SourceKind::File, Standing::Active)
                },
                Input::Bundle { bundle, drop_ins } => {
                    self.bundled(name, bundle, drop_ins, is_new, render)
                }
                Input::Unknown(unknown) => {
                    let source = if unknown.bundled {
                        SourceKind::Bundle
                    } else {
                        SourceKind::File
                    };
                    Addon::new(name, source, Standing::Unknown(Arc::clone(unknown)))
                }
            };
            addons.insert(Arc::clone(&addon.name), Addon { is_new, ..addon });
        }
        if *self.view == Scope::All {
            for (name, source) in self.remembered() {
                addons.entry(name).or_insert_with_key(|name| Addon {
                    is_new: false,
                    ..Addon::new(Arc::clone(name), source, self.vanished(name, source))
                });
            }
            self.add_stand_ins(&mut addons);
        }
        addons
    }

    /// A fault that hides addons which this node has never seen still fails something, under its own name.
    fn add_stand_ins(&self, addons: &mut Addons) {
        let inputs = self.inputs;
        let catalogue = inputs
            .catalogue_problem
            .iter()
            .map(|problem| ("(bundled)".into(), SourceKind::Bundle, problem));
        let directories = inputs.unlisted.iter().map(|(dir, problem)| {
            (
                format!("{}/", if dir.is_empty() { "." } else { dir }),
                SourceKind::File,
                problem,
            )
        });
        for (name, source, problem) in catalogue.chain(directories) {
            let is_told = |it: &Addon| matches!(&it.standing, Standing::Unknown(it) if it.problems.contains(problem));
            if !addons.values().any(is_told) {
                let addon = Addon::new(
                    name.into(),
                    source,
                    Standing::unknown(vec![problem.clone()], source),
                );
                addons.insert(Arc::clone(&addon.name), addon);
            }
        }
    }

    /// Addons that this node has had, or has a marker for, whether or not they are among the inputs.
    fn remembered(&self) -> BTreeMap<Arc<str>, SourceKind> {
        let (node, inputs) = (&self.settings.node_name, self.inputs);
        let owners = self.memory.objects.values().map(|tracked| &tracked.owner);
        let stored = self
            .memory
            .addons
            .iter()
            .filter(|(_, addon)| addon.removed.is_none())
            .map(|(name, _)| name);
        let recorded = self.records.iter().filter(|(name, record)| {
            let nodes = &record.spec.claims.nodes;
            nodes.is_empty() || nodes.contains_key(node) || inputs.skips.marker(name).is_some()
        });
        let mut names: Vec<_> = owners
            .chain(stored)
            .chain(recorded.map(|(name, _)| name))
            .collect();
        names.dedup();
        let source = |name: &Arc<str>| {
            let recorded = self.records.get(name).map(|record| record.spec.source);
            recorded
                .or_else(|| Some(self.memory.addons.get(name)?.source))
                .unwrap_or_default()
        };
        names
            .into_iter()
            .filter(|name| !inputs.addons.contains_key(&***name))
            .map(|name| (Arc::clone(name), source(name)))
            .collect()
    }

    /// An addon that is not among the inputs is removed only if we could have seen it.
    fn vanished(&self, name: &str, source: SourceKind) -> Standing {
        let inputs = self.inputs;
        let is_below = |dir: &str| {
            dir.is_empty()
                || name
                    .strip_prefix(dir)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let problem = match source {
            SourceKind::Bundle => inputs.catalogue_problem.as_ref(),
            SourceKind::File => inputs
                .unlisted
                .iter()
                .find(|(dir, _)| is_below(dir))
                .map(|(_, problem)| problem),
        };
        match (problem, source) {
            (Some(problem), _) => Standing::unknown(vec![problem.clone()], source),
            (None, SourceKind::File) => Standing::Removed,
            (None, SourceKind::Bundle) => {
                Standing::Retired("the catalogue no longer has this addon".into())
            }
        }
    }
}

/// A marker holds an addon whatever else is so, unless that is off and has never been on.
pub(crate) fn heed_markers(addons: &mut Addons, skips: &Skips) {
    for addon in addons.values_mut() {
        let is_idle = addon.is_new && matches!(addon.standing, Standing::Disabled(_));
        if let Some(marker) = skips.marker(&addon.name).filter(|_| !is_idle) {
            addon.standing = Standing::Skipped(format!("{marker} holds it"));
        }
    }
}

/// Gives each object its identity. `is_namespaced` may not know; then the inventory or the file decides.
pub(crate) fn place(
    addons: &mut Addons,
    memory: &Memory,
    is_namespaced: impl Fn(&ObjectId) -> Option<bool>,
) {
    let slot = |manifest: &Manifest| {
        let id = &manifest.id;
        let tracked = || {
            [true, false]
                .into_iter()
                .find(|it| memory.objects.contains_key(&id.scoped(*it)))
        };
        Slot {
            id: is_namespaced(id)
                .or_else(tracked)
                .map_or_else(|| id.clone(), |it| id.scoped(it)),
            lost_to: None,
        }
    };
    for addon in addons.values_mut() {
        addon.slots = addon.rendered.objects.iter().map(slot).collect();
    }
}
