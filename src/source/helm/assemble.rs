//! Makes one addon of a file's own objects and those of its charts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::gather::located;
use super::output::{Content, Output};
use crate::chart::{CHART_KIND, CONFIG_KIND, Marks};
use crate::model::{
    ChartBody, ChartFile, DropInDocument, Input, ObjectNames, Rendered, RenderedCharts,
    SealedCharts, Unknown,
};
use crate::object::{Hash, Manifest, ObjectId, Origin, Problem};
use crate::settings::Settings;
use crate::source::assembly::Assembly;
use crate::source::options::Options;

/// Where one of a file's charts stands.
#[derive(Clone)]
pub(crate) enum Outcome<T> {
    /// Its `HelmChart` is an ordinary object.
    PassedThrough,
    Rendered(T),
    Unknown(Unknown),
}

/// One addon that has to do with charts.
pub(crate) struct Part<'a> {
    pub(crate) addon: &'a str,
    /// As the scan found it.
    pub(crate) scanned: &'a Arc<Rendered>,
    /// The `HelmChart` of each chart in any file that manifestd renders.
    pub(crate) rendered_here: &'a BTreeSet<ObjectId>,
}

/// `outputs` has one for each chart of the file that manifestd renders.
pub(crate) fn assemble(part: &Part<'_>, outputs: &[Output], settings: &Settings) -> Input {
    assemble_with(part, outputs, Options::new(settings))
}

pub(super) fn assemble_with(part: &Part<'_>, outputs: &[Output], options: Options<'_>) -> Input {
    let scanned = part.scanned;
    let Some(file) = &scanned.helm else {
        return Input::File(Arc::clone(scanned));
    };
    let charts = SealedCharts {
        left_out: part.left_out(),
        bodies: outputs
            .iter()
            .map(|output| (output.header.chart.clone(), output.body.clone()))
            .collect(),
    };
    if charts.left_out.is_empty() && file.drop_ins.documents.is_empty() {
        return Input::File(Arc::clone(scanned));
    }
    match combine(part.addon, scanned, file, charts, options) {
        Ok(mut rendered) => {
            add_records(&mut rendered, scanned, file, outputs);
            Input::File(Arc::new(rendered))
        }
        Err(problems) => Input::Unknown(Arc::new(Unknown {
            problems,
            names: ObjectNames::Hidden,
            ..Unknown::default()
        })),
    }
}

impl Part<'_> {
    /// The file's objects that are input for Helm, and never reach the cluster.
    pub(crate) fn left_out(&self) -> BTreeSet<ObjectId> {
        let is_left_out = |id: &ObjectId| {
            let chart = ObjectId::new("helm.cattle.io", "HelmChart", id.namespace(), id.name());
            self.rendered_here.contains(&chart)
        };
        let ids = self.scanned.objects.iter().map(|object| &object.id);
        ids.filter(|id| matches!(id.group_kind(), CHART_KIND | CONFIG_KIND))
            .map(|id| id.scoped(true))
            .filter(is_left_out)
            .collect()
    }
}

/// The addon of a stored revision, from its file as it was and its charts' encrypted objects.
pub(crate) fn reopen(
    scanned: Rendered,
    charts: SealedCharts,
    options: Options<'_>,
) -> Result<Rendered, Vec<Problem>> {
    match &scanned.helm {
        Some(file) => combine(&file.inputs.file.name, &scanned, file, charts, options),
        None => Ok(scanned),
    }
}

fn combine(
    addon: &str,
    scanned: &Rendered,
    file: &ChartFile,
    charts: SealedCharts,
    options: Options<'_>,
) -> Result<Rendered, Vec<Problem>> {
    if charts.bodies.is_empty() && !file.drop_ins.documents.is_empty() {
        return Err(file.drop_ins.documents.iter().map(out_of_reach).collect());
    }
    let is_own = |object: &&Manifest| !charts.left_out.contains(&object.id.scoped(true));
    let own: Vec<Manifest> = scanned.documents().filter(is_own).cloned().collect();
    let is_encrypted = charts
        .bodies
        .values()
        .any(|body| matches!(body, ChartBody::Encrypted(_)));
    let sealed = scanned
        .sealed
        .as_deref()
        .cloned()
        .or_else(|| is_encrypted.then(|| file.inputs.clone()));

    let mut assembly = Assembly::new(&file.drop_ins, None, sealed, options);
    let mut declared: BTreeSet<ObjectId> = scanned
        .objects
        .iter()
        .map(|object| object.id.scoped_offline())
        .collect();
    let mut namespaces = Vec::new();
    for chart in &file.charts {
        let (Some(body), Ok(spec)) = (charts.bodies.get(&chart.id), &chart.spec) else {
            continue;
        };
        let marks = Marks::new(&chart.manifest, spec);
        // The file has no line for a field of these objects.
        let origin = Origin {
            path: None,
            ..chart.manifest.origin.clone()
        };
        let content =
            Content::open(body, addon, options.sops()).map_err(|problem| vec![problem])?;
        for document in content.documents {
            if let Some(id) = &document.id
                && !document.is_hook
                && !declared.insert(id.clone())
            {
                let message = format!(
                    "the chart renders {id}, which this addon has already; to change it, use a drop-in"
                );
                assembly.add_problem(located(&chart.manifest, message));
                continue;
            }
            let mut object = document.value();
            marks.add_to(&mut object);
            assembly.add(object, origin.clone(), &BTreeMap::new());
        }
        if spec.create_namespace {
            let id = ObjectId::new("", "Namespace", "", &spec.target_namespace);
            namespaces.push((id, marks.namespace(), origin));
        }
    }
    for (id, namespace, origin) in namespaces {
        if declared.insert(id) {
            assembly.add(namespace, origin, &BTreeMap::new());
        }
    }

    let of_charts = assembly.finish()?;
    let mut rendered = Rendered::new(
        own.into_iter()
            .chain(of_charts.documents().cloned())
            .collect(),
    );
    rendered.warnings = [&scanned.warnings[..], &of_charts.warnings].concat();
    rendered.overlays = [&scanned.overlays[..], &of_charts.overlays].concat();
    rendered.deleted_by_drop_ins = [
        &scanned.deleted_by_drop_ins[..],
        &of_charts.deleted_by_drop_ins,
    ]
    .concat();
    rendered.sealed = of_charts.sealed;
    if let Some(sealed) = &mut rendered.sealed {
        Arc::make_mut(sealed).charts = Some(charts);
    }
    Ok(rendered)
}

fn add_records(rendered: &mut Rendered, scanned: &Rendered, file: &ChartFile, outputs: &[Output]) {
    let mut charts = BTreeMap::new();
    let mut keys = Vec::new();
    for chart in &file.charts {
        let header = outputs
            .iter()
            .map(|output| &output.header)
            .find(|header| header.chart == chart.id);
        let (Some(header), Ok(spec)) = (header, &chart.spec) else {
            continue;
        };
        for note in spec.notes.iter().chain(&header.notes) {
            rendered
                .warnings
                .push(located(&chart.manifest, note).to_string());
        }
        charts.insert(chart.id.clone(), header.record.clone());
        keys.push(header.key);
    }
    if !charts.is_empty() {
        let operator_input = Hash::of_json(&(scanned.hash, file.drop_ins.hash, keys));
        rendered.charts = Some(RenderedCharts {
            operator_input,
            charts,
        });
        // Version 0.1 rendered no chart, so it never gave these objects a hash.
        rendered.former_hash = None;
    }
}

fn out_of_reach(drop_in: &DropInDocument) -> Problem {
    let (DropInDocument::Patch { origin, .. } | DropInDocument::Corefile { origin, .. }) = drop_in;
    let message = "the addon has no such object; a drop-in can change a chart's objects only where manifestd renders the chart";
    Problem::at(origin, message)
}
