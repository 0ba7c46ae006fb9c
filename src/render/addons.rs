//! The addons of a pass: those among the inputs, and those that this node has had.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::bundle::Bundled;
use super::cache::Cache;
use super::revision::load_revision;
use crate::model::{Addon, Addons, Facts, Input, Inputs, Memory, Origin, Scope, Standing};
use crate::object::{Hash, Problem};
use crate::plan::{self, Operation, Request, RevisionChoice};
use crate::record::Records;
use crate::report::SourceKind;
use crate::settings::{Automation, Settings};
use crate::store::Store;

/// All that addons are rendered from.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub(crate) settings: &'a Arc<Settings>,
    pub(crate) inputs: &'a Inputs,
    pub(crate) facts: &'a Facts,
    pub(crate) records: &'a Records,
    pub(crate) memory: &'a Memory,
    /// Has the revisions that a rollback goes back to.
    pub(crate) store: &'a Store,
}

pub(crate) async fn render(
    sources: Sources<'_>,
    request: &Request,
    scope: &Scope,
    cache: &mut Cache,
) -> Addons {
    cache.begin(scope);
    let mut addons = sources.present(request, scope, cache);
    for (name, source) in sources.remembered(scope) {
        let addon = plan::vanished(Arc::clone(&name), source, sources.inputs);
        addons.insert(name, addon);
    }
    add_stand_ins(&mut addons, sources.inputs, scope);

    for addon in addons.values_mut() {
        if addon.is_active() {
            sources.roll_back(addon, request, cache).await;
        }
        plan::heed_releases(addon, sources.inputs);
        plan::heed_marker(addon, &sources.inputs.skips);
    }
    cache.end();
    addons
}

/// Whether the inputs have the addon and it is not a bundle that is off. `None` if they lack it.
pub(crate) fn provides(
    inputs: &Inputs,
    settings: &Settings,
    facts: &Facts,
    addon: &str,
) -> Option<bool> {
    Some(match inputs.addons.get(addon)? {
        Input::Bundle { bundle, .. } => bundle.enabled(settings, facts).is_ok(),
        Input::File(_) | Input::Unknown(_) => true,
    })
}

impl Sources<'_> {
    fn present(&self, request: &Request, scope: &Scope, cache: &mut Cache) -> Addons {
        let applied: HashSet<&str> = self
            .memory
            .objects
            .in_scope(scope)
            .into_iter()
            .filter(|(_, tracked)| tracked.uid.is_some())
            .map(|(_, tracked)| &*tracked.owner)
            .collect();

        let mut addons = Addons::new();
        for (name, input) in self
            .inputs
            .addons
            .iter()
            .filter(|(name, _)| scope.covers(name))
        {
            let name: Arc<str> = name.as_str().into();
            let is_new = !applied.contains(&*name);
            let addon = match input {
                Input::File(rendered) => Addon::of_file(name, rendered),
                Input::Unknown(unknown) => Addon::of_unknown(name, unknown),
                Input::Bundle { bundle, drop_ins } => {
                    let is_asked_for = request.operation_on(&name) == &Operation::Upgrade;
                    let recorded = self.records.get(&name);
                    let bundled = Bundled {
                        offered: bundle,
                        stored: if is_new {
                            None
                        } else {
                            self.memory.bundles.get(&name)
                        },
                        recorded: recorded.and_then(|record| record.spec.version.parse().ok()),
                        upgrades: if is_new || is_asked_for {
                            Automation::Auto
                        } else {
                            self.settings.upgrades
                        },
                        drop_ins,
                        settings: self.settings,
                        facts: self.facts,
                        name,
                    };
                    bundled.addon(cache)
                }
            };
            addons.insert(Arc::clone(&addon.name), Addon { is_new, ..addon });
        }
        addons
    }

    /// The addons that are not among the inputs, and that this node has had or has a marker for.
    fn remembered(&self, scope: &Scope) -> BTreeMap<Arc<str>, SourceKind> {
        let is_missing = |name: &str| scope.covers(name) && !self.inputs.addons.contains_key(name);
        let mut sources = BTreeMap::new();
        for owner in self
            .memory
            .objects
            .owners()
            .filter(|owner| is_missing(owner))
        {
            sources.insert(Arc::clone(owner), SourceKind::File);
        }
        for (name, addon) in self
            .memory
            .addons
            .iter()
            .filter(|(name, _)| is_missing(name))
        {
            if addon.removed.is_none() || sources.contains_key(name) {
                sources.insert(Arc::clone(name), addon.source);
            }
        }
        for (name, record) in self.records.iter().filter(|(name, _)| is_missing(name)) {
            let nodes = &record.spec.claims.nodes;
            let is_ours = nodes.is_empty() || nodes.contains_key(&self.settings.node_name);
            if is_ours || sources.contains_key(name) || self.inputs.skips.marker(name).is_some() {
                sources.insert(Arc::clone(name), record.spec.source);
            }
        }
        sources
    }

    /// Puts an earlier revision in place of the input, where a rollback asks for that.
    async fn roll_back(&self, addon: &mut Addon, request: &Request, cache: &mut Cache) {
        if let Operation::Rollback(revision) = request.operation_on(&addon.name) {
            addon.rollback = Some(*revision);
        }
        let record = self.records.get(&addon.name);
        let claim =
            record.and_then(|record| record.spec.claims.nodes.get(&self.settings.node_name));
        let pin = match plan::choose_revision(addon, self.memory.addon(&addon.name), claim) {
            RevisionChoice::Input => return,
            RevisionChoice::Lost(reason) => {
                addon.standing = Standing::Frozen(reason);
                return;
            }
            RevisionChoice::Pinned(pin) => pin,
        };

        let key = Hash::of_json(&(&addon.name, pin.revision));
        let rendering = match cache.get(&addon.name, key) {
            Some(rendering) => rendering,
            None => {
                let rendering =
                    load_revision(self.store, self.settings, &addon.name, pin.revision).await;
                let mut problems = rendering.as_ref().err().into_iter().flatten();
                if !problems.any(|problem| problem.is_passing) {
                    cache.put(&addon.name, key, &rendering);
                }
                rendering
            }
        };
        match rendering {
            Ok(rendered) if let Some(problem) = plan::rollback_obstacle(addon, &rendered) => {
                addon.fail(vec![problem])
            }
            Ok(rendered) => {
                let revision = pin.revision;
                addon.held = Some(format!(
                    "it is rolled back to revision {revision} until its files, settings or bundle \
                     change"
                ));
                addon.rendered = rendered;
                addon.rollback = Some(revision);
                addon.pin = Some(pin);
            }
            Err(problems) => addon.fail(problems),
        }
    }
}

/// A fault may hide addons that this node has never seen. It then fails under a name of its own.
fn add_stand_ins(addons: &mut Addons, inputs: &Inputs, scope: &Scope) {
    let mut faults: Vec<(String, Origin, &Problem)> = Vec::new();
    if let Some(problem) = &inputs.catalogue_problem {
        faults.push(("(bundled)".into(), Origin::MissingBundle, problem));
    }
    for (directory, problem) in &inputs.unlisted {
        let name = if directory.is_empty() {
            "./".into()
        } else {
            format!("{directory}/")
        };
        faults.push((name, Origin::File, problem));
    }

    for (name, origin, problem) in faults {
        let is_reported = addons.values().any(|addon| {
            matches!(&addon.standing, Standing::Unknown(unknown) if unknown.problems.contains(problem))
        });
        if !is_reported && scope.covers(&name) {
            let mut addon = Addon::new(name.into(), origin, Standing::Active);
            addon.fail(vec![problem.clone()]);
            addons.insert(Arc::clone(&addon.name), addon);
        }
    }
}
