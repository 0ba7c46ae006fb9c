//! Names in the settings that the catalogue does not have.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::Bundle;
use crate::object::Problem;
use crate::settings::Settings;
use crate::suggest;

/// Refuses a misspelt addon or image, which would silently yield the default. Any other name may
/// belong to another release's catalogue, and has no effect.
pub(crate) fn check_names(settings: &Settings, bundles: &[Arc<Bundle>]) -> Result<(), Problem> {
    let addons: BTreeSet<_> = bundles.iter().map(|bundle| bundle.name.as_str()).collect();
    for name in &settings.enable {
        check_name("enable", "addon", name, &addons)?;
    }
    for name in &settings.disable {
        check_name("disable", "addon", name, &addons)?;
    }
    for name in settings.images.keys() {
        let images = bundles
            .iter()
            .flat_map(|bundle| bundle.image_names())
            .collect();
        check_name("images", "image", name, &images)?;
    }
    Ok(())
}

fn check_name(
    setting: &str,
    noun: &str,
    name: &str,
    known: &BTreeSet<&str>,
) -> Result<(), Problem> {
    if known.contains(name) {
        return Ok(());
    }
    // Two slips would turn a short name into quite another.
    let long_names = known.iter().copied().filter(|known| known.len() > 5);
    match suggest::within(2, name, long_names) {
        None => Ok(()),
        Some(meant) => Err(Problem {
            file: format!("the setting `{setting}`"),
            message: format!("there is no bundled {noun} {name:?} (did you mean {meant:?}?)"),
            ..Problem::default()
        }),
    }
}
