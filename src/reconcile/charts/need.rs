//! Decides for each chart whether Helm must run. No I/O.

use std::collections::BTreeSet;

use super::cluster::ClusterView;
use super::known::Known;
use crate::chart::{self, Circumstances, Renderer, Source, UNMANAGED};
use crate::model::{DeclaredChart, Unknown};
use crate::object::{Digest, Hash, Problem};
use crate::plan::{Operation, Request, Rerender};
use crate::source::helm::{Aim, ChartInput, Gatherer, Header};

pub(super) enum Need {
    /// Its `HelmChart` is an ordinary object.
    PassThrough,
    /// Its input is at fault, or is still being written.
    Input(Unknown),
    /// What Helm rendered last still holds.
    Nothing,
    Helm(Box<Run>),
}

pub(super) struct Run {
    pub(super) input: ChartInput,
    pub(super) aim: Aim,
    /// The version that a remote chart stays at.
    pub(super) pin: Option<String>,
    /// The output of another node that this run is to match.
    pub(super) peers_output: Option<Digest>,
    /// Tells this run from another for the same chart.
    pub(super) key: Hash,
    /// A failure stands for as long as this stays the same.
    pub(super) cause: Hash,
}

pub(super) struct Needs<'a> {
    pub(super) gatherer: &'a Gatherer<'a>,
    pub(super) view: &'a ClusterView<'a>,
    pub(super) known: &'a Known,
    pub(super) request: &'a Request,
}

impl Needs<'_> {
    pub(super) fn of(&self, addon: &str, chart: &DeclaredChart) -> Need {
        let header = self.known.headers.get(&chart.id);
        match self.renderer(addon, chart, header) {
            Ok(Renderer::Manifestd) => {}
            Ok(Renderer::Controller) => return Need::PassThrough,
            Err(problem) => return Need::Input(problem.into()),
        }
        let no_sources = BTreeSet::new();
        let sources = header.map_or(&no_sources, |header| &header.sources);
        let input = match self
            .gatherer
            .gather(addon, chart, sources, &self.known.secrets)
        {
            Ok(input) => input,
            Err(unknown) => return Need::Input(unknown),
        };
        let pin = self.pin(&input, header);
        let peers_output = header.and_then(|header| self.peers_output(addon, header));
        let holds = |header: &Header| {
            header.key == input.key
                && pin.as_ref().is_none_or(|pin| *pin == header.record.version)
                && self
                    .view
                    .facts
                    .as_ref()
                    .is_none_or(|facts| header.suits(facts))
        };
        let aim = match (self.request.rerender_of(addon), &self.request.operation) {
            (Rerender::WithNewValues, Operation::Reset(only)) => Aim::Regenerate(only.clone()),
            (Rerender::Always, _) => Aim::Render,
            _ if self.request.kubernetes.is_some() => Aim::Render,
            _ if !header.is_some_and(holds) => Aim::Render,
            _ if peers_output.is_some() => Aim::CatchUp,
            _ => return Need::Nothing,
        };
        let key = Hash::of_json(&(input.key, input.access(), &pin, format!("{aim:?}")));
        Need::Helm(Box::new(Run {
            cause: Hash::of_json(&(key, &self.view.facts)),
            peers_output: peers_output.filter(|_| aim == Aim::CatchUp),
            input,
            aim,
            pin,
            key,
        }))
    }

    fn renderer(
        &self,
        addon: &str,
        chart: &DeclaredChart,
        header: Option<&Header>,
    ) -> Result<Renderer, Problem> {
        let view = self.view;
        let was_rendered =
            header.is_some_and(|header| Some(header.cluster.as_str()) == view.identity());
        let so_far = view
            .renderer(addon, &chart.id)
            .or(was_rendered.then_some(Renderer::Manifestd));
        let is_k3s = view.distribution.has_helm_controller();
        let is_new_here = so_far != Some(Renderer::Manifestd);
        let has_controller =
            is_k3s || (is_new_here && (view.serves_charts || self.gatherer.declares_controller()));
        let annotation = chart.manifest.directive("helm");
        let renderer = chart::renderer(Circumstances {
            annotation,
            so_far,
            has_controller,
        });
        if renderer == Renderer::Manifestd && has_controller && !chart.is_unmanaged {
            let message = format!(
                "this cluster has a Helm controller, to which manifestd 0.1 would hand the chart after a rollback \
                 of the OS; add the annotation {UNMANAGED}: \"true\""
            );
            return Err(Problem {
                object: Some(chart.id.to_string()),
                ..Problem::at(&chart.manifest.origin, message)
            });
        }
        Ok(renderer)
    }

    /// The record counts before this node's store, so that all nodes agree.
    fn pin(&self, input: &ChartInput, header: Option<&Header>) -> Option<String> {
        if input.is_at_hand() || !matches!(input.spec.source, Source::Remote(_)) {
            return None;
        }
        let recorded = self.view.recorded(&input.addon, &input.id);
        let mut records = recorded
            .into_iter()
            .chain(header.map(|header| &header.record));
        let record = records.find(|record| record.source == input.spec.source.digest())?;
        Some(record.version.clone())
    }

    /// Another node has applied the same files with other objects, so it has generated other values.
    fn peers_output(&self, addon: &str, header: &Header) -> Option<Digest> {
        let record = self.view.record(addon)?;
        let superseded = self.view.memory.addon(addon)?.superseded?;
        let output = record.status.charts.get(&header.chart)?.output;
        let is_new = output != header.record.output
            && self.known.caught_up.get(&header.chart) != Some(&output);
        (is_new && record.spec.claims.hash == Some(superseded) && record.status.is_applied())
            .then_some(output)
    }
}
