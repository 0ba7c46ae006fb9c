//! Decides for each chart whether Helm must run. No I/O.

use std::collections::BTreeSet;

use super::cluster::ClusterView;
use super::known::Known;
use crate::chart::{self, Circumstances, Renderer, Source, UNMANAGED};
use crate::model::{DeclaredChart, Unknown};
use crate::object::{Digest, Hash, Problem};
use crate::plan::{Operation, Request, Rerender};
use crate::source::helm::{Aim, ChartInput, Gatherer, Header, located};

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
        match self.renderer(addon, chart) {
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
        let key = Hash::of_json(&(input.key, input.access(), &pin, &aim));
        Need::Helm(Box::new(Run {
            cause: Hash::of_json(&(key, &self.view.facts)),
            peers_output: peers_output.filter(|_| aim == Aim::CatchUp),
            input,
            aim,
            pin,
            key,
        }))
    }

    pub(super) fn renderer(&self, addon: &str, chart: &DeclaredChart) -> Result<Renderer, Problem> {
        let header = self.known.headers.get(&chart.id);
        let view = self.view;
        let was_rendered =
            header.is_some_and(|header| Some(header.cluster.as_str()) == view.identity());
        // Version 0.1 applies the `HelmChart` of a chart that was rendered here, so that proves nothing.
        let so_far = if was_rendered {
            Some(Renderer::Manifestd)
        } else {
            view.renderer(addon, &chart.id)
        };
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
                "this cluster has a Helm controller, which could get the chart if manifestd 0.1 comes back, as \
                 after a rollback of the OS; add the annotation {UNMANAGED}: \"true\""
            );
            return Err(located(&chart.manifest, message));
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

    /// The output that the cluster has, if this node has yet to catch up with it.
    fn peers_output(&self, addon: &str, header: &Header) -> Option<Digest> {
        let status = &self.view.record(addon)?.status;
        let recorded = status.charts.get(&header.chart)?;
        let is_tried = self.known.caught_up.get(&header.chart) == Some(&recorded.output);
        (header.is_behind(recorded) && !is_tried && status.is_applied()).then_some(recorded.output)
    }
}
