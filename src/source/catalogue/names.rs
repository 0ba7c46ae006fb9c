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
    let addons = || bundles.iter().map(|bundle| bundle.name.as_str()).collect();
    let images = || {
        bundles
            .iter()
            .flat_map(|bundle| bundle.image_names())
            .collect()
    };
    settings
        .enable
        .iter()
        .try_for_each(|name| check_name("enable", "addon", name, addons()))?;
    settings
        .disable
        .iter()
        .try_for_each(|name| check_name("disable", "addon", name, addons()))?;
    settings
        .images
        .keys()
        .try_for_each(|name| check_name("images", "image", name, images()))
}

fn check_name(setting: &str, noun: &str, name: &str, known: BTreeSet<&str>) -> Result<(), Problem> {
    match suggest::within(2, name, known.iter().copied().filter(|it| it.len() > 5))
        .filter(|_| !known.contains(name))
    {
        None => Ok(()),
        Some(meant) => Err(Problem {
            file: format!("the setting `{setting}`"),
            message: format!("there is no bundled {noun} {name:?} (did you mean {meant:?}?)"),
            ..Problem::default()
        }),
    }
}
