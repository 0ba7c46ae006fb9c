//! The objects that the files and bundles declare, with or without a cluster. The planner says who
//! owns an object that two addons declare.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::context::{Context, Error, Exit};
use super::print;
use crate::model::{Addon, Addons, Discovery, Facts, Input, Inputs, Memory, Standing};
use crate::object::{ObjectId, Problem};
use crate::protocol::{self, Reply, Request};
use crate::source::{Source, helm};
use crate::{plan, render};

/// Which addons to take, when the command line names none.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unnamed {
    /// Those that are neither skipped nor disabled.
    InUse,
    All,
}

#[derive(Default)]
pub(super) struct Desired {
    /// Each addon's objects, with the namespaces that they get in a cluster.
    pub(super) addons: BTreeMap<String, Vec<Value>>,
    pub(super) warnings: Vec<String>,
    pub(super) problems: Vec<Problem>,
}

impl Desired {
    /// Reads the addons that are named, or without any names those that `unnamed` says.
    pub(super) fn read(
        context: &Context,
        typed: &[String],
        unnamed: Unnamed,
    ) -> Result<Self, Error> {
        let mut inputs = Source::scan(&context.settings);
        helm::render_offline(&mut inputs, &context.settings, || cluster_facts(context));
        let names: Vec<&str> = typed.iter().map(|name| addon_name(name, &inputs)).collect();
        let mut desired = Self {
            problems: hiding_problems(&names, &inputs)?,
            ..Self::default()
        };

        let is_taken = |addon: &Addon| match unnamed {
            _ if !names.is_empty() => names.contains(&&*addon.name),
            Unnamed::All => !matches!(addon.standing, Standing::Retired(_)),
            Unnamed::InUse => !addon.is_dropped() && inputs.skips.marker(&addon.name).is_none(),
        };
        // Only a bundle needs the facts of the cluster.
        let is_bundle =
            |name: &&str| matches!(inputs.addons.get(*name), Some(Input::Bundle { .. }));
        let facts =
            (names.is_empty() || names.iter().any(is_bundle)).then(|| cluster_facts(context));
        let mut addons = render::declared(&inputs, &context.settings, facts.as_ref(), is_taken);
        assign_owners(&mut addons, context);
        for addon in addons.values().filter(|addon| is_taken(addon)) {
            desired.add(addon, &addons);
        }
        Ok(desired)
    }

    fn add(&mut self, addon: &Addon, all: &Addons) {
        if let Standing::Unknown(unknown) = &addon.standing {
            return self.problems.extend(unknown.problems.iter().cloned());
        }
        // A bundled addon that is off is shown as it would be if it were on in place of its rival.
        let has_lost = |owner: &Arc<str>| {
            !addon.is_dropped() || all.get(owner).is_some_and(|owner| owner.origin.is_file())
        };
        let own = addon
            .objects()
            .filter(|(slot, _)| !slot.lost_to.as_ref().is_some_and(has_lost));
        let objects =
            own.map(|(slot, manifest)| with_namespace(manifest.value(), slot.id.namespace()));
        let hooks = addon.rendered.hooks.iter().map(|hook| {
            let id = hook.manifest.id.scoped_offline();
            with_namespace(hook.manifest.value(), id.namespace())
        });
        self.addons
            .insert(addon.name.to_string(), objects.chain(hooks).collect());
        self.warnings
            .extend(addon.rendered.warnings.iter().cloned());
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.addons.values().flatten()
    }

    /// Tells of the addons that are missing from the output.
    pub(super) fn report_problems(&self) -> Exit {
        for problem in &self.problems {
            print::error(&problem.to_string());
        }
        Exit::attention_if(!self.problems.is_empty())
    }
}

/// A bundled addon may be called by its file name, as its drop-ins and its marker do.
fn addon_name<'a>(typed: &'a str, inputs: &Inputs) -> &'a str {
    match typed.strip_suffix(".yaml") {
        Some(stem) if !inputs.addons.contains_key(typed) && inputs.addons.contains_key(stem) => {
            stem
        }
        _ => typed,
    }
}

/// The faults that may hide an addon that was asked for. A name that no fault explains is an error.
fn hiding_problems(names: &[&str], inputs: &Inputs) -> Result<Vec<Problem>, protocol::Error> {
    let unlisted = inputs.unlisted.iter().map(|(_, problem)| problem);
    let mut problems: Vec<Problem> = unlisted.chain(&inputs.catalogue_problem).cloned().collect();
    problems.extend(inputs.release_problems());
    match names
        .iter()
        .find(|name| !inputs.addons.contains_key(**name))
    {
        Some(name) if problems.is_empty() => {
            let known = inputs.addons.keys().cloned().collect();
            Err(protocol::Error::UnknownAddon {
                name: name.to_string(),
                known,
            })
        }
        None if !names.is_empty() => Ok(Vec::new()),
        _ => Ok(problems),
    }
}

fn assign_owners(addons: &mut Addons, context: &Context) {
    let no_discovery = Discovery::default();
    let defined_kinds = plan::defined_kinds(addons, &no_discovery);
    plan::place(addons, &no_discovery, &defined_kinds, &Memory::default());
    plan::assign(addons, |_| None, |_, _| false);

    // An object that two addons declare stays with the one that has it.
    let slots = addons
        .values()
        .filter(|addon| !addon.is_dropped())
        .flat_map(|addon| &addon.slots);
    let objects: Vec<ObjectId> = slots
        .filter(|slot| slot.lost_to.is_some())
        .map(|slot| slot.id.clone())
        .collect();
    if !objects.is_empty()
        && let Ok(Reply::Owners(owners)) = context.call(Request::Owners { objects })
    {
        plan::assign(addons, |id| owners.get(id).cloned(), |_, _| false);
    }
}

fn cluster_facts(context: &Context) -> Facts {
    match context.call(Request::Facts) {
        Ok(Reply::Facts(facts)) => facts,
        _ => Facts::default(),
    }
}

fn with_namespace(mut object: Value, namespace: &str) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        match namespace {
            "" => metadata.remove("namespace"),
            _ => metadata.insert("namespace".into(), namespace.into()),
        };
    }
    object
}
