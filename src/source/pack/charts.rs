//! Pulls the remote charts that a directory names, so that a site needs no network.

use crate::chart::Source as ChartSource;
use crate::model::{DeclaredChart, Input, Inputs};
use crate::object::Problem;
use crate::settings::Settings;
use crate::source::helm::{Gatherer, located, pull_charts};
use crate::source::options::Options;
use crate::source::release::archive::Files;
use crate::source::scan::Source;
use crate::source::sops::{Decryption, has_ciphertext};

const WHY_IT_PULLS: &str = "each remote chart is pulled into the release. Its credentials must be among these files, \
    and need the sops key if they are encrypted. To leave a chart to the cluster's Helm controller, annotate it \
    manifestd.io/helm: controller";

pub(super) struct Pulled {
    pub(super) archives: Files,
    /// Each file is named relative to the directory.
    pub(super) warnings: Vec<Problem>,
}

/// Pulls the charts of `settings.dir`. With a sops key at hand, a pull can use encrypted credentials.
pub(super) fn pull(settings: &Settings) -> Result<Pulled, Vec<Problem>> {
    let mut inputs = Source::scan_with(Options::new(settings));
    let mut warnings = add_charts_without_key(&mut inputs, settings);
    for (_, chart) in Gatherer::new(&inputs).charts() {
        if is_unversioned(chart) {
            let message =
                "it has no spec.version, so the same files may give another chart next time";
            warnings.push(located(&chart.manifest, message));
        }
    }
    match pull_charts(&inputs, settings) {
        Ok(archives) => Ok(Pulled { archives, warnings }),
        Err(mut problems) => {
            if let Some(last) = problems.last_mut() {
                last.message = format!("{}\n{WHY_IT_PULLS}", last.message);
            }
            Err(problems)
        }
    }
}

/// A file that no key opens may still say in the clear where its charts are. Returns a warning on each that does not.
fn add_charts_without_key(inputs: &mut Inputs, settings: &Settings) -> Vec<Problem> {
    let is_unknown = |input: &Input| matches!(input, Input::Unknown(_));
    let mut warnings = Vec::new();
    if !inputs.addons.values().any(is_unknown) {
        return warnings;
    }
    let undecrypted = Source::scan_with(Options {
        settings,
        decryption: Decryption::Off,
    });
    for (addon, file) in Gatherer::new(&undecrypted).files() {
        if !inputs.addons.get(*addon).is_some_and(is_unknown) {
            continue;
        }
        if let Some(chart) = file.charts.iter().find(|chart| has_encrypted_source(chart)) {
            let message = "its source is encrypted, so without the sops key no chart of this file is pulled, \
                and each site must pull them itself";
            warnings.push(located(&chart.manifest, message));
        } else if let Some(input) = undecrypted.addons.get(*addon) {
            inputs.addons.insert(addon.to_string(), input.clone());
        }
    }
    warnings
}

fn has_encrypted_source(chart: &DeclaredChart) -> bool {
    let spec = &chart.manifest.value()["spec"];
    let fields = ["chart", "repo", "version"];
    fields.iter().any(|field| has_ciphertext(&spec[field]))
}

/// The URL of an archive names its version.
fn is_unversioned(chart: &DeclaredChart) -> bool {
    let Ok(ChartSource::Remote(remote)) = chart.spec.as_ref().map(|spec| &spec.source) else {
        return false;
    };
    remote.version.is_empty()
        && (!remote.repo.is_empty() || remote.chart.starts_with("oci://"))
        && chart.manifest.directive("helm") != Some("controller")
}
