//! Holds the names in `enable`, `disable` and `images` against the catalogue, so that a typo never yields the default.

use std::collections::BTreeSet;

use super::{Settings, did_you_mean};
use crate::source::catalogue;

/// The error is the setting at fault, and what is wrong with it.
pub(super) fn check_names(settings: &Settings) -> Result<(), (&'static str, String)> {
    if settings.enable.is_empty() && settings.disable.is_empty() && settings.images.is_empty() {
        return Ok(());
    }
    // A catalogue that cannot be read is reported with the addons, and must not stop the files from applying.
    let Ok(bundles) = catalogue::load(settings) else { return Ok(()) };
    let addons: BTreeSet<_> = bundles.iter().map(|bundle| bundle.name.as_str()).collect();
    let images: BTreeSet<_> = bundles.iter().flat_map(|bundle| bundle.image_names()).collect();
    let is_unknown = |name: &&String| !addons.contains(name.as_str());
    // To disable what is not there, like k3s's `servicelb`, does no harm unless something else was meant.
    let is_slip = |name: &&String| !did_you_mean(name, addons.iter().copied()).is_empty();
    if let Some(name) = settings.enable.iter().find(is_unknown) {
        return Err(("enable", format!("there is no bundled addon {}", among(name, &addons))));
    }
    if let Some(name) = settings.disable.iter().filter(is_unknown).find(is_slip) {
        return Err(("disable", format!("there is no bundled addon {}", among(name, &addons))));
    }
    if let Some(name) = settings.disable.iter().filter(is_unknown).find(|name| settings.dir.join(name).is_file()) {
        return Err(("disable", format!("{name} is a file; remove it, or create {name}.skip to leave its objects")));
    }
    match settings.images.keys().find(|name| !images.contains(name.as_str())) {
        Some(name) => Err(("images", format!("no bundled addon has an image named {}", among(name, &images)))),
        None => Ok(()),
    }
}

fn among(name: &str, known: &BTreeSet<&str>) -> String {
    match did_you_mean(name, known.iter().copied()) {
        hint if hint.is_empty() && !known.is_empty() => {
            format!("{name:?}; there are {}", Vec::from_iter(known.iter().copied()).join(", "))
        }
        hint => format!("{name:?}{hint}"),
    }
}
