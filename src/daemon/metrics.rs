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

/// How the daemon stood when its engine was last idle.
#[derive(Debug, Default)]
pub(super) struct Reading {
    pub(super) summary: Summary,
    pub(super) settings_valid: bool,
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
        self.encode_addons(&mut encoder)
    }
}

impl Reading {
    fn encode_node(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let summary = &self.summary;
        let version = [([("version", env!("CARGO_PKG_VERSION"))], 1)];
        gauges(
            encoder,
            "build_info",
            "The running version.",
            version.into_iter(),
        )?;

        let reachable = summary.passes > 0 && summary.unreachable.is_none();
        let success = summary
            .last_success
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default();
        for (name, help, value) in [
            (
                "cluster_reachable",
                "Whether the last pass reached the API server.",
                u64::from(reachable),
            ),
            (
                "settings_valid",
                "Whether the settings files are in use.",
                u64::from(self.settings_valid),
            ),
            (
                "mount_suspect",
                "Whether a directory looks like a failed mount.",
                u64::from(summary.is_frozen),
            ),
            (
                "orphaned_objects",
                "Objects that wait for `manifestd prune`.",
                summary.orphaned as u64,
            ),
            (
                "last_success_timestamp_seconds",
                "When a pass last ended without an error.",
                success.as_secs(),
            ),
        ] {
            encoder
                .encode_descriptor(name, help, None, MetricType::Gauge)?
                .encode_gauge(&value)?;
        }
        for (name, help, value) in [
            ("passes", "Passes over the addons.", summary.passes),
            ("errors", "Errors met in passes.", summary.errors),
            (
                "writes",
                "Writes to objects in the cluster.",
                summary.writes,
            ),
        ] {
            let mut counter = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            counter.encode_counter::<NoLabelSet, _, u64>(&value, None)?;
        }
        Ok(())
    }

    fn encode_addons(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let addons = || {
            self.summary
                .addons
                .iter()
                .map(|addon| (("addon", addon.name.as_str()), addon))
        };
        let states = addons().flat_map(|(name, addon)| {
            STATES.map(|(state, word)| ([name, ("state", word)], u64::from(addon.state == state)))
        });
        gauges(
            encoder,
            "addon_state",
            "1 for the state that the addon is in.",
            states,
        )?;
        let healths = addons().flat_map(|(name, addon)| {
            HEALTHS
                .map(|(health, word)| ([name, ("health", word)], u64::from(addon.health == health)))
        });
        gauges(
            encoder,
            "addon_health",
            "1 for the health that the addon has.",
            healths,
        )?;
        let edits = addons().map(|(name, addon)| ([name], addon.edits as u64));
        gauges(
            encoder,
            "addon_edits",
            "Fields of the addon that someone has edited in the cluster.",
            edits,
        )
    }
}

fn gauges<'a, const N: usize>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    mut samples: impl Iterator<Item = ([(&'a str, &'a str); N], u64)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    samples.try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
}
