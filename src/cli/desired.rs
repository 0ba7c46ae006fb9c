//! The objects that the files and bundles declare, worked out here, with or without a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Context, Error, Exit, print};
use crate::model::{Facts, Input, Inputs, Rendered};
use crate::object::{Manifest, ObjectId, Problem};
use crate::protocol::{self, Reply, Request};
use crate::source::{self, Source};

/// Which addons to take, of those that the command line does not name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unnamed {
    /// Not the skipped or disabled ones.
    InUse,
    All,
}

#[derive(Default)]
pub(super) struct Desired {
    /// Each addon's objects, with the namespaces that they get in a cluster.
    pub(super) addons: BTreeMap<String, Vec<Value>>,
    pub(super) problems: Vec<Problem>,
}

impl Desired {
    /// Of the addons `names`, or without any, of those that `unnamed` says.
    pub(super) fn read(
        context: &Context,
        names: &[String],
        unnamed: Unnamed,
    ) -> Result<Self, Error> {
        let settings = &context.settings;
        let inputs = Source::scan(settings);
        let mut desired = Self::default();
        // A bundled addon may be called by its file name, as its drop-ins and its marker do.
        let resolve = |name: &String| match name.strip_suffix(".yaml") {
            Some(stem) if !inputs.addons.contains_key(name) && inputs.addons.contains_key(stem) => {
                stem.to_owned()
            }
            _ => name.clone(),
        };
        let names: Vec<_> = names.iter().map(resolve).collect();
        let unknown = names.iter().find(|name| !inputs.addons.contains_key(*name));
        if names.is_empty() || unknown.is_some() {
            let unlisted = inputs.unlisted.iter().map(|(_, problem)| problem);
            desired
                .problems
                .extend(unlisted.chain(&inputs.catalogue_problem).cloned());
        }
        if let Some(name) = unknown.filter(|_| desired.problems.is_empty()) {
            let known = inputs.addons.keys().cloned().collect();
            return Err(protocol::Error::UnknownAddon {
                name: name.clone(),
                known,
            }
            .into());
        }
        let scopes = Scopes::declared_in(&inputs);
        let mut owners = BTreeMap::new();
        for (name, object) in file_objects(&inputs) {
            owners.entry(scopes.identify(object)).or_insert(name);
        }
        let facts = std::cell::LazyCell::new(|| cluster_facts(context));
        for (name, input) in inputs
            .addons
            .iter()
            .filter(|(name, _)| names.is_empty() || names.contains(name))
        {
            let only_in_use = names.is_empty() && unnamed == Unnamed::InUse;
            let rendered = match input {
                _ if only_in_use && inputs.skips.marker(name).is_some() => continue,
                Input::Bundle { bundle, .. }
                    if only_in_use && bundle.enabled(settings, &facts).is_err() =>
                {
                    continue;
                }
                Input::Bundle { bundle, .. } if names.is_empty() && !bundle.suits(&facts) => {
                    continue;
                }
                Input::Bundle { bundle, drop_ins } => {
                    source::render_bundle(bundle, drop_ins, settings, &facts).map(Arc::new)
                }
                Input::File(rendered) => Ok(Arc::clone(rendered)),
                Input::Unknown(unknown) => Err(unknown.problems.clone()),
            };
            match rendered {
                Ok(rendered) => desired.add(name, &rendered, &scopes, &owners),
                Err(problems) => desired.problems.extend(problems),
            }
        }
        Ok(desired)
    }

    /// A file takes an object from a bundle, and the first file from a later one.
    fn add(
        &mut self,
        name: &str,
        rendered: &Rendered,
        scopes: &Scopes,
        owners: &BTreeMap<ObjectId, &str>,
    ) {
        let own = |object: &Manifest| {
            let id = scopes.identify(object);
            owners
                .get(&id)
                .is_none_or(|owner| *owner == name)
                .then(|| with_namespace(object.value(), id.namespace()))
        };
        self.addons.insert(
            name.into(),
            rendered.objects.iter().filter_map(own).collect(),
        );
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.addons.values().flatten()
    }

    /// Tells of the addons that are missing from the output.
    pub(super) fn report_problems(&self) -> Exit {
        self.problems
            .iter()
            .for_each(|problem| print::error(&problem.to_string()));
        Exit::attention_if(!self.problems.is_empty())
    }
}

fn cluster_facts(context: &Context) -> Facts {
    match context.call(Request::Facts) {
        Ok(Reply::Facts(facts)) => facts,
        _ => Facts::default(),
    }
}

fn file_objects(inputs: &Inputs) -> impl Iterator<Item = (&str, &Manifest)> {
    inputs.addons.iter().flat_map(|(name, input)| {
        let objects = if let Input::File(rendered) = input {
            rendered.objects.as_slice()
        } else {
            &[]
        };
        objects.iter().map(move |object| (name.as_str(), object))
    })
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

/// Whether each custom kind that the files define is namespaced, by `group/kind`.
struct Scopes(BTreeMap<String, bool>);

impl Scopes {
    fn declared_in(inputs: &Inputs) -> Self {
        let definitions = file_objects(inputs).filter(|(_, object)| object.id.is_definition());
        let scope = |(_, definition): (_, &Manifest)| {
            let spec = &definition.value()["spec"];
            Some((
                format!(
                    "{}/{}",
                    spec["group"].as_str()?,
                    spec["names"]["kind"].as_str()?
                ),
                spec["scope"] != "Cluster",
            ))
        };
        Self(definitions.filter_map(scope).collect())
    }

    /// An object of a kind that only the cluster knows stays as it is written.
    fn identify(&self, object: &Manifest) -> ObjectId {
        let (id, group) = (&object.id, object.id.group());
        match self.0.get(id.group_kind()) {
            Some(namespaced) => id.scoped(*namespaced),
            None if group.ends_with(".k8s.io") || !group.contains('.') => id.scoped_offline(),
            None => id.clone(),
        }
    }
}
