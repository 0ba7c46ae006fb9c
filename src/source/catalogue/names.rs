//! Names in the settings that the catalogue does not have.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{Bundle, Input, Inputs};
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

/// Warnings about the names that [`check_names`] lets pass, and that have no effect.
pub(crate) fn settings_warnings(settings: &Settings, inputs: &Inputs) -> Vec<String> {
    let mut bundles = Vec::new();
    for input in inputs.addons.values() {
        match input {
            Input::Bundle { bundle, .. } => bundles.push(bundle),
            // A bundle that cannot be read may have whatever the settings name.
            Input::Unknown(unknown) if unknown.bundled => return Vec::new(),
            Input::Unknown(_) | Input::File(_) => {}
        }
    }
    if inputs.catalogue_problem.is_some() {
        return Vec::new();
    }

    let mut warnings = Vec::new();
    for name in &settings.enable {
        if !bundles.iter().any(|bundle| bundle.name == *name) {
            warnings.push(format!(
                "the setting `enable` names {name:?}, which is not a bundled addon; remove it"
            ));
        }
    }
    for name in &settings.disable {
        if let Some(Input::File(_)) = inputs.addons.get(name) {
            warnings.push(format!(
                "the setting `disable` names {name:?}, but is only for bundled addons; remove the \
                 file, or create {name}.skip"
            ));
        }
    }
    for name in settings.images.keys() {
        if !bundles
            .iter()
            .any(|bundle| bundle.image_names().contains(name.as_str()))
        {
            warnings.push(format!(
                "the setting `images` names {name:?}, which no bundled addon uses; see \
                 `manifestd images`"
            ));
        }
    }
    warnings
}
