//! Sets apart what a file says about charts, while it is scanned.

use std::sync::Arc;

use serde_json::Value;

use crate::chart::{CHART_KIND, CONFIG_KIND, Spec, SpecError, UNMANAGED, Values};
use crate::model::{ChartFile, DeclaredChart, DropInDocument, DropIns, Rendered, Sealed, Text};
use crate::object::{Manifest, ObjectId, Problem};
use crate::settings::Settings;
use crate::source::fault::Field;
use crate::source::{drop_ins, objects, vars};

/// Takes out of `drop_ins` those that wait for a chart's objects. Without a chart there are none.
pub(crate) fn split_drop_ins(
    drop_ins: &mut DropIns,
    file: &Text,
    clear: Option<&str>,
    settings: &Settings,
) -> DropIns {
    if drop_ins.documents.is_empty() || !clear.unwrap_or(&file.text).contains("HelmChart") {
        return DropIns::default();
    }
    let mut own: Vec<Value> = objects::objects(file, clear)
        .flatten()
        .map(|(object, _)| object)
        .collect();
    for object in &mut own {
        vars::substitute(object, &settings.vars);
    }
    if !own
        .iter()
        .filter_map(ObjectId::of)
        .any(|id| id.group_kind() == CHART_KIND)
    {
        return DropIns::default();
    }
    let is_for_chart =
        |document: &mut DropInDocument| !own.iter().any(|object| is_for(document, object));
    DropIns {
        documents: drop_ins.documents.extract_if(.., is_for_chart).collect(),
        hash: drop_ins.hash,
        sealed: None,
    }
}

fn is_for(document: &DropInDocument, object: &Value) -> bool {
    let wanted = match document {
        DropInDocument::Patch { value, .. } => value["metadata"]["namespace"]
            .as_str()
            .or(value["target"]["namespace"].as_str()),
        DropInDocument::Corefile { .. } => None,
    };
    let namespaces = wanted.zip(object["metadata"]["namespace"].as_str());
    drop_ins::may_be_for(document, object) && namespaces.is_none_or(|(wanted, own)| wanted == own)
}

/// `None` if the file has nothing to do with charts.
pub(crate) fn chart_file(
    rendered: &Rendered,
    file: &Text,
    drop_ins: DropIns,
    inputs: impl FnOnce() -> Sealed,
) -> Option<Arc<ChartFile>> {
    let mut charts = Vec::new();
    let mut configs = Vec::new();
    for manifest in &rendered.objects {
        let locate = |error: SpecError| problem(error, manifest, file);
        match manifest.id.group_kind() {
            CHART_KIND => {
                let id = manifest.id.scoped(true);
                let object = manifest.value();
                charts.push(DeclaredChart {
                    spec: Spec::parse(&object, id.namespace())
                        .map(Arc::new)
                        .map_err(locate),
                    is_unmanaged: object["metadata"]["annotations"].get(UNMANAGED).is_some(),
                    manifest: manifest.clone(),
                    id,
                });
            }
            CONFIG_KIND => {
                let values =
                    Values::of_config(&manifest.value(), manifest.id.scoped(true).namespace());
                configs.push((manifest.clone(), values.map_err(locate)));
            }
            _ => {}
        }
    }
    if charts.is_empty() && configs.is_empty() && drop_ins.documents.is_empty() {
        return None;
    }
    Some(Arc::new(ChartFile {
        charts,
        configs,
        drop_ins,
        inputs: inputs(),
    }))
}

fn problem(error: SpecError, manifest: &Manifest, file: &Text) -> Problem {
    let field = match &error.field {
        (top_level, None) => Field::named(top_level),
        (top_level, Some(below)) => Field::named(top_level).key(below),
    };
    let fault = field.fault(error.message);
    fault.into_problem(Some(&manifest.id), &manifest.origin, Some(&file.text))
}
