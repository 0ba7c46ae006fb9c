//! Warnings about settings that ask for what the catalogue does not have.

use crate::model::{Input, Inputs};
use crate::settings::Settings;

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
