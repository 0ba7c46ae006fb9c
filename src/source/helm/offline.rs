//! Renders and pulls charts without a cluster, for `render`, `images`, `check` and `pack`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::assemble::{Outcome, Part, assemble_with};
use super::gather::{Gatherer, located};
use super::local::{Stamps, find_local_charts, path_in_release};
use super::output::{ClusterFacts, Output};
use super::pull::obtain;
use super::render::{Aim, Job, Target};
use super::store::{Access, ChartStore};
use crate::chart::{self, Circumstances, Renderer, Source};
use crate::model::{DeclaredChart, Facts, Input, Inputs, Rendered, Root, Unknown};
use crate::object::{ObjectId, Problem};
use crate::settings::Settings;
use crate::source::file::Reader;
use crate::source::options::Options;
use crate::source::program;
use crate::source::sops::Decryption;

/// Puts the objects of each chart in place of its `HelmChart`. What this node has rendered for the
/// same input is used as it is. `facts` is called only if there is a chart.
pub(crate) fn render_offline(
    inputs: &mut Inputs,
    settings: &Settings,
    facts: impl FnOnce() -> Facts,
) {
    render_offline_with(inputs, Options::new(settings), facts);
}

pub(crate) fn render_offline_with(
    inputs: &mut Inputs,
    options: Options<'_>,
    facts: impl FnOnce() -> Facts,
) {
    let gatherer = Gatherer::new(inputs);
    if gatherer.files().is_empty() {
        return;
    }
    let offline = Offline {
        store: ChartStore::new(&options.settings.state_dir, Access::Read),
        facts: facts(),
        inputs,
        gatherer: &gatherer,
        options,
    };
    let mut outcomes: BTreeMap<&str, Vec<Outcome<Output>>> = BTreeMap::new();
    let mut rendered_here = BTreeSet::new();
    for (addon, chart) in gatherer.charts() {
        let outcome = offline.render(addon, chart);
        if !matches!(outcome, Outcome::PassedThrough) {
            rendered_here.insert(chart.id.clone());
        }
        outcomes.entry(addon).or_default().push(outcome);
    }
    let mut replaced = Vec::new();
    for (addon, _) in gatherer.files() {
        if let Some(Input::File(scanned)) = inputs.addons.get(*addon) {
            let part = Part {
                addon,
                scanned,
                rendered_here: &rendered_here,
            };
            let outcomes = outcomes.remove(addon).unwrap_or_default();
            replaced.push((addon.to_string(), input_of(&part, outcomes, options)));
        }
    }
    inputs.addons.extend(replaced);
}

/// For a file outside the directory, whose `name` is its path.
pub(crate) fn render_lone_file(
    name: &str,
    rendered: Rendered,
    reader: &Reader,
    options: Options<'_>,
) -> Result<Arc<Rendered>, Vec<Problem>> {
    let mut inputs = Inputs {
        addons: BTreeMap::from([(name.into(), Input::File(Arc::new(rendered)))]),
        roots: vec![Root {
            path: ".".into(),
            ..Root::default()
        }],
        ..Inputs::default()
    };
    find_local_charts(&mut inputs, reader, &mut Stamps::new());
    render_offline_with(&mut inputs, options, Facts::default);
    match inputs.addons.remove(name) {
        Some(Input::File(rendered)) => Ok(rendered),
        Some(Input::Unknown(unknown)) => Err(unknown.problems.clone()),
        Some(Input::Bundle { .. }) | None => Err(Vec::new()),
    }
}

fn input_of(part: &Part<'_>, outcomes: Vec<Outcome<Output>>, options: Options<'_>) -> Input {
    let mut outputs = Vec::new();
    let mut is_whole = true;
    for outcome in outcomes {
        match outcome {
            Outcome::PassedThrough => is_whole = false,
            Outcome::Rendered(output) => outputs.push(output),
            Outcome::Unknown(unknown)
                if unknown.problems.iter().all(|problem| problem.is_passing) =>
            {
                return unchecked(part.scanned, &unknown.problems);
            }
            Outcome::Unknown(unknown) => return Input::Unknown(Arc::new(unknown)),
        }
    }
    // A drop-in may be for an object of a chart that only a node can render.
    let has_drop_ins = part
        .scanned
        .helm
        .as_ref()
        .is_some_and(|file| !file.drop_ins.documents.is_empty());
    if !is_whole && has_drop_ins {
        let message = "its drop-ins for a chart's objects are not checked, because that chart is not rendered here";
        return unchecked(part.scanned, &[Problem::of_file(part.addon, message)]);
    }
    assemble_with(part, &outputs, options)
}

/// The file's own objects, with warnings that say why a chart's are missing.
fn unchecked(scanned: &Rendered, reasons: &[Problem]) -> Input {
    let mut rendered = scanned.clone();
    rendered
        .warnings
        .extend(reasons.iter().map(Problem::to_string));
    Input::File(Arc::new(rendered))
}

struct Offline<'a> {
    inputs: &'a Inputs,
    gatherer: &'a Gatherer<'a>,
    store: ChartStore,
    facts: Facts,
    options: Options<'a>,
}

impl Offline<'_> {
    /// A problem that is passing stands for something that only a node or a key can supply.
    fn render(&self, addon: &str, chart: &DeclaredChart) -> Outcome<Output> {
        let stored = self.store.output(&chart.id);
        let renderer = chart::renderer(Circumstances {
            annotation: chart.manifest.directive("helm"),
            so_far: stored.as_ref().map(|_| Renderer::Manifestd),
            has_controller: self.facts.has_helm_controller() || self.gatherer.declares_controller(),
        });
        let is_asked_for = chart.manifest.directive("helm").is_some();
        if renderer == Renderer::Controller {
            return Outcome::PassedThrough;
        }
        if !is_asked_for && !self.is_at_hand(addon, chart) {
            return match chart.spec.as_ref().map(|spec| &spec.source) {
                Ok(Source::Local(path)) => {
                    let reason = format!(
                        "there is no chart at {path}; for a chart in a repository, add spec.repo"
                    );
                    Outcome::Unknown(left_out(chart, &reason).into())
                }
                _ => Outcome::PassedThrough,
            };
        }
        match self.output(addon, chart, stored) {
            Ok(output) => Outcome::Rendered(output),
            Err(unknown) => Outcome::Unknown(unknown),
        }
    }

    fn is_at_hand(&self, addon: &str, chart: &DeclaredChart) -> bool {
        let local = self
            .inputs
            .charts
            .named
            .get(&(addon.into(), chart.id.clone()));
        match chart.spec.as_ref().map(|spec| &spec.source) {
            Ok(Source::Remote(remote)) => {
                local.is_some() || self.store.archive(remote, None).is_some()
            }
            // `stable/web` is a chart that k3s finds by itself.
            Ok(Source::Local(path)) => {
                local.is_some_and(Result::is_ok) || path.starts_with(['.', '/'])
            }
            Ok(Source::Content { .. }) => true,
            Err(_) => {
                let spec = &chart.manifest.value()["spec"];
                spec["chart"]
                    .as_str()
                    .is_some_and(|path| path.starts_with(['.', '/']))
            }
        }
    }

    fn output(
        &self,
        addon: &str,
        chart: &DeclaredChart,
        stored: Option<Output>,
    ) -> Result<Output, Unknown> {
        if let Some(id) = self.gatherer.outside_secrets(chart).first() {
            let reason = format!("some of its values are in the cluster's {id}");
            let mut stored = stored.ok_or_else(|| left_out(chart, &reason))?;
            let note = format!("the chart is shown as it was last rendered, because {reason}");
            stored.header.notes.push(note);
            return Ok(stored);
        }
        let input = self
            .gatherer
            .gather(addon, chart, &BTreeSet::new(), &BTreeMap::new())?;
        if input.recipients.is_some() && self.options.decryption == Decryption::Off {
            return Err(left_out(chart, "some of its input is encrypted").into());
        }
        if let Some(stored) = stored
            .as_ref()
            .filter(|stored| stored.header.key == input.key)
        {
            return Ok(stored.clone());
        }
        // On k3s such a chart is the controller's, and the node needs no Helm.
        if chart.manifest.directive("helm").is_none() && program::find("helm").is_none() {
            return Err(left_out(chart, "helm is not on the PATH").into());
        }
        let facts = ClusterFacts {
            kubernetes: self
                .facts
                .kubernetes
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            apis: stored
                .iter()
                .flat_map(|stored| stored.header.answers.clone())
                .collect(),
            ..ClusterFacts::default()
        };
        let job = Job {
            input,
            settings: Arc::new(self.options.settings.clone()),
            target: Target {
                facts: Arc::new(facts),
                ..Target::default()
            },
            aim: Aim::Render,
            stored,
        };
        let output = obtain(&job.input, None, &self.store, &no_cluster)
            .and_then(|files| job.run(files, &no_cluster));
        Ok(output.map_err(|problem| Problem {
            is_passing: false,
            ..problem
        })?)
    }
}

fn left_out(chart: &DeclaredChart, reason: &str) -> Problem {
    Problem {
        is_passing: true,
        ..located(
            &chart.manifest,
            format!("the chart is not rendered, because {reason}"),
        )
    }
}

fn no_cluster(_: &ObjectId) -> Result<Option<serde_json::Value>, String> {
    Ok(None)
}

/// The archive of each remote chart that `inputs` name, by the path that it has in a release.
pub(crate) fn pull_charts(
    inputs: &Inputs,
    settings: &Settings,
) -> Result<BTreeMap<String, Vec<u8>>, Vec<Problem>> {
    let gatherer = Gatherer::new(inputs);
    let store = ChartStore::new(&settings.state_dir, Access::Read);
    let mut archives = BTreeMap::new();
    for (addon, chart) in gatherer.charts() {
        let Ok(Source::Remote(remote)) = chart.spec.as_ref().map(|spec| &spec.source) else {
            continue;
        };
        if chart.manifest.directive("helm") == Some("controller") {
            continue;
        }
        let input = gatherer
            .without_values(addon, chart)
            .map_err(|unknown| unknown.problems)?;
        let chart = obtain(&input, None, &store, &no_cluster).map_err(|problem| vec![problem])?;
        let path = path_in_release(remote);
        archives.extend(
            chart
                .files
                .into_values()
                .next()
                .map(|archive| (path, archive)),
        );
    }
    Ok(archives)
}
