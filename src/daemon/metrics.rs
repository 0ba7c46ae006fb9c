//! The engine's summary as Prometheus metrics.

use std::fmt;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::reconcile::Summary;
use crate::report::{Health, State};

pub(super) const STATES: [(State, &str); 8] = [
    (State::Applied, "applied"),
    (State::Pending, "pending"),
    (State::Failed, "failed"),
    (State::Skipped, "skipped"),
    (State::Disabled, "disabled"),
    (State::Foreign, "foreign"),
    (State::Superseded, "superseded"),
    (State::Held, "held"),
];

const HEALTHS: [(Health, &str); 3] = [
    (Health::Healthy, "healthy"),
    (Health::Unhealthy, "unhealthy"),
    (Health::Unknown, "unknown"),
];

/// The daemon's state at the time when its engine was last idle.
#[derive(Debug, Default)]
pub(super) struct Reading {
    pub(super) summary: Summary,
    pub(super) settings_valid: bool,
}

pub(super) fn state_word(state: State) -> &'static str {
    let found = STATES.iter().find(|(known, _)| *known == state);
    found.map_or("", |(_, word)| word)
}

pub(super) fn text(reading: Arc<Reading>) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("manifestd");
    registry.register_collector(Box::new(reading));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

impl Collector for Reading {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_node(&mut encoder)?;
        self.encode_releases(&mut encoder)?;
        self.encode_addons(&mut encoder)
    }
}

impl Reading {
    fn encode_node(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let summary = &self.summary;
        let help = "The running version.";
        encoder
            .encode_descriptor("build_info", help, None, MetricType::Gauge)?
            .encode_family(&[("version", env!("CARGO_PKG_VERSION"))])?
            .encode_gauge(&1_u64)?;

        let reachable = summary.passes > 0 && summary.unreachable.is_none();
        let last_success = summary
            .last_success
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default();
        gauge(
            encoder,
            "cluster_reachable",
            "Whether the last pass reached the API server.",
            reachable.into(),
        )?;
        gauge(
            encoder,
            "settings_valid",
            "Whether the settings files are in use.",
            self.settings_valid.into(),
        )?;
        gauge(
            encoder,
            "mount_suspect",
            "Whether a directory looks like a failed mount.",
            summary.is_frozen.into(),
        )?;
        gauge(
            encoder,
            "orphaned_objects",
            "Objects that wait for `manifestd prune`.",
            summary.orphaned as u64,
        )?;
        gauge(
            encoder,
            "last_success_timestamp_seconds",
            "When a pass last ended without an error.",
            last_success.as_secs(),
        )?;
        counter(encoder, "passes", "Passes over the addons.", summary.passes)?;
        counter(encoder, "errors", "Errors met in passes.", summary.errors)?;
        counter(
            encoder,
            "writes",
            "Writes to objects in the cluster.",
            summary.writes,
        )
    }

    fn encode_releases(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let help = "The version in force and the state of each release.";
        let mut family =
            encoder.encode_descriptor("release_info", help, None, MetricType::Gauge)?;
        for release in &self.summary.releases {
            let labels = [
                ("name", release.name.as_str()),
                ("version", release.version.as_str()),
                ("state", state_word(release.state)),
            ];
            family.encode_family(&labels)?.encode_gauge(&1_u64)?;
        }
        Ok(())
    }

    fn encode_addons(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let help = "1 for the state that the addon is in.";
        let mut family = encoder.encode_descriptor("addon_state", help, None, MetricType::Gauge)?;
        for addon in self.summary.addons.iter() {
            for (state, word) in STATES {
                family
                    .encode_family(&[("addon", addon.name.as_str()), ("state", word)])?
                    .encode_gauge(&u64::from(addon.state == state))?;
            }
        }

        let help = "1 for the health that the addon has.";
        let mut family =
            encoder.encode_descriptor("addon_health", help, None, MetricType::Gauge)?;
        for addon in self.summary.addons.iter() {
            for (health, word) in HEALTHS {
                family
                    .encode_family(&[("addon", addon.name.as_str()), ("health", word)])?
                    .encode_gauge(&u64::from(addon.health == health))?;
            }
        }

        let help = "Fields of the addon that someone has edited in the cluster.";
        let mut family = encoder.encode_descriptor("addon_edits", help, None, MetricType::Gauge)?;
        for addon in self.summary.addons.iter() {
            family
                .encode_family(&[("addon", addon.name.as_str())])?
                .encode_gauge(&(addon.edits as u64))?;
        }
        Ok(())
    }
}

fn gauge(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: u64) -> fmt::Result {
    encoder
        .encode_descriptor(name, help, None, MetricType::Gauge)?
        .encode_gauge(&value)
}

fn counter(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: u64) -> fmt::Result {
    encoder
        .encode_descriptor(name, help, None, MetricType::Counter)?
        .encode_counter::<NoLabelSet, _, u64>(&value, None)
}
