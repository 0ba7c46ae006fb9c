//! The annotations that tie a rendered object to its `HelmChart`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::spec::Spec;
use crate::object::Manifest;

/// These hold for each object of a chart whose `HelmChart` has them.
const INHERITED: [&str; 5] = [
    "mode",
    "prune",
    "recreate",
    "depends-on",
    "restart-on-change",
];

pub(crate) struct Marks<'a> {
    chart: &'a Manifest,
    spec: &'a Spec,
}

impl<'a> Marks<'a> {
    pub(crate) fn new(chart: &'a Manifest, spec: &'a Spec) -> Self {
        Self { chart, spec }
    }

    pub(crate) fn add_to(&self, object: &mut Value) {
        let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
            return;
        };
        let annotations = metadata.entry("annotations").or_insert(Value::Null);
        if annotations.is_null() {
            *annotations = Map::new().into();
        }
        let Some(annotations) = annotations.as_object_mut() else {
            return;
        };
        for name in INHERITED {
            if let Some(value) = self.chart.directive(name) {
                annotations
                    .entry(format!("manifestd.io/{name}"))
                    .or_insert(value.into());
            }
        }
        if let Some(timeout) = &self.spec.timeout
            && annotations.contains_key("helm.sh/hook")
        {
            annotations.insert("manifestd.io/hook-timeout".into(), timeout.as_str().into());
        }
        for (key, value) in self.ties() {
            annotations.insert(key.into(), value.into());
        }
    }

    /// The Namespace that `createNamespace` asks for. It is created if it is missing, and never changed.
    pub(crate) fn namespace(&self) -> Value {
        let mut annotations = self.ties();
        annotations.insert("manifestd.io/mode", "create-only".into());
        let metadata = json!({"name": self.spec.target_namespace, "annotations": annotations});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    }

    fn ties(&self) -> BTreeMap<&'static str, String> {
        let id = self.chart.id.scoped(true);
        BTreeMap::from([
            (
                "manifestd.io/chart",
                format!("{}/{}", id.namespace(), id.name()),
            ),
            (
                "manifestd.io/chart-namespace",
                self.spec.target_namespace.clone(),
            ),
        ])
    }
}
