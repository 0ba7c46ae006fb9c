//! A node and a cluster as plain values, for tests of the planner's decisions.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::observed::{Observed, Seen, Sight};
use super::outcome::{Failure, FailureKind, Outcome, Retry};
use super::overrides::Overrides;
use super::request::{ApplyMode, Request, Trigger};
use super::resolve::{Desired, defined_kinds, place, resolve};
use super::state::State;
use super::view::View;
use crate::model::{Addon, Addons, Inputs, Origin, Rendered, Standing, Tracked};
use crate::object::{self, Manifest, ObjectId, Provenance};
use crate::record::Records;
use crate::settings::Settings;

/// Starts as a command on node `a` that applies everything.
pub(crate) struct World {
    pub(crate) request: Request,
    pub(crate) settings: Settings,
    pub(crate) inputs: Inputs,
    pub(crate) addons: Addons,
    pub(crate) records: Records,
    pub(crate) observed: Observed,
    pub(crate) overrides: Overrides,
    pub(crate) state: State,
    pub(crate) now: Instant,
}

/// An object in the namespace `default`, unless its kind has none.
pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    let mut config_map = object("v1", "ConfigMap", name);
    config_map["data"] = json!({"key": value});
    config_map
}

pub(crate) fn id(object: &Value) -> ObjectId {
    ObjectId::of(object).unwrap().scoped_offline()
}

pub(crate) fn manifest(object: &Value) -> Manifest {
    let mut object = object.clone();
    object["metadata"]["namespace"] = id(&object).namespace().into();
    Manifest::new(object, object::Origin::default(), Provenance::default()).unwrap()
}

/// The server's refusal of a write, in these words.
pub(crate) fn failure(kind: FailureKind, words: &str) -> Failure {
    Failure {
        kind,
        words: words.into(),
        outcome: Outcome::failed(words),
        retry: Retry::OnResync,
    }
}

impl World {
    pub(crate) fn new() -> Self {
        Self {
            request: Request::new(ApplyMode::Write, Trigger::Command),
            settings: Settings {
                node_name: "a".into(),
                ..Settings::default()
            },
            inputs: Inputs::default(),
            addons: Addons::new(),
            records: Records::new(),
            observed: Observed::default(),
            overrides: Overrides::default(),
            state: State::default(),
            now: Instant::now(),
        }
    }

    /// The file `name` declares these objects now. Those that the world has not seen are absent.
    pub(crate) fn file(&mut self, name: &str, objects: &[Value]) -> &mut Self {
        let rendered = Arc::new(Rendered::new(objects.iter().map(manifest).collect()));
        let is_new = !self.addons.contains_key(name);
        self.addons.insert(
            name.into(),
            Addon {
                is_new,
                ..Addon::of_file(name.into(), &rendered)
            },
        );
        for object in objects {
            self.observed
                .objects
                .entry(id(object))
                .or_insert(Sight::Absent);
        }
        self
    }

    /// The file `name` declares these objects, and they are live, ready and unedited.
    pub(crate) fn applied(&mut self, name: &str, objects: &[Value]) -> &mut Self {
        self.file(name, objects).file(name, objects);
        for object in objects {
            let (id, manifest) = (id(object), manifest(object));
            let seen = Seen {
                uid: id.as_str().into(),
                owner: Some(name.into()),
                hash: Some(manifest.hash),
                is_labelled: true,
                is_pristine: true,
                readiness: Default::default(),
                ..Seen::of(id.group_kind(), &manifest.value())
            };
            let tracked = Tracked {
                uid: Some(seen.uid.clone()),
                inspected: seen.fingerprint,
                ..Tracked::in_sync(&name.into(), &manifest)
            };
            self.state.memory.track(&id, tracked);
            self.observed.pods.entry(id.namespace().into()).or_default();
            self.observed
                .objects
                .insert(id, Sight::Live(Arc::new(seen)));
        }
        self
    }

    pub(crate) fn remove_file(&mut self, name: &str) -> &mut Self {
        let removed = Addon::new(name.into(), Origin::File, Standing::Removed);
        self.addons.insert(
            name.into(),
            Addon {
                is_new: false,
                ..removed
            },
        );
        self
    }

    pub(crate) fn sight(&mut self, object: &Value, sight: Sight) -> &mut Self {
        self.observed.objects.insert(id(object), sight);
        self
    }

    /// Changes how a live object is seen.
    pub(crate) fn see(&mut self, object: &Value, change: impl FnOnce(&mut Seen)) -> &mut Self {
        let Some(Sight::Live(seen)) = self.observed.objects.get_mut(&id(object)) else {
            panic!("{} is not live", id(object));
        };
        change(Arc::make_mut(seen));
        self
    }

    pub(crate) fn desired(&self) -> Desired {
        let mut desired = Desired {
            addons: self.addons.clone(),
            ..Desired::default()
        };
        desired.node.name.clone_from(&self.settings.node_name);
        desired.node.records = self.records.clone();
        let (discovery, memory) = (&self.observed.discovery, &self.state.memory);
        desired.defined_kinds = defined_kinds(&desired.addons, discovery);
        place(
            &mut desired.addons,
            discovery,
            &desired.defined_kinds,
            memory,
        );
        resolve(
            desired,
            &self.observed,
            memory,
            &self.state.published.claims,
            &self.request,
        )
    }

    pub(crate) fn decide<T>(&self, decision: impl FnOnce(View<'_>) -> T) -> T {
        decision(View {
            request: &self.request,
            settings: &self.settings,
            inputs: &self.inputs,
            desired: &self.desired(),
            observed: &self.observed,
            overrides: &self.overrides,
            state: &self.state,
            now: self.now,
        })
    }
}
