//! The addons as the inputs alone declare them, for `render`, `images` and `capture`.

use std::sync::Arc;

use super::bundle::Bundled;
use super::cache::Cache;
use crate::model::{Addon, Addons, Facts, Input, Inputs};
use crate::plan;
use crate::settings::{Automation, Settings};

/// Bundles are left out without `facts`. One that is off is rendered only if it `is_wanted_anyway`.
pub(crate) fn declared(
    inputs: &Inputs,
    settings: &Settings,
    facts: Option<&Facts>,
    is_wanted_anyway: impl Fn(&Addon) -> bool,
) -> Addons {
    let mut addons = Addons::new();
    for (name, input) in &inputs.addons {
        let name: Arc<str> = name.as_str().into();
        let mut addon = match (input, facts) {
            (Input::File(rendered), _) => Addon::of_file(name, rendered),
            (Input::Unknown(unknown), _) => Addon::of_unknown(name, unknown),
            (Input::Bundle { .. }, None) => continue,
            (Input::Bundle { bundle, drop_ins }, Some(facts)) => {
                let bundled = Bundled {
                    name,
                    offered: bundle,
                    stored: None,
                    recorded: None,
                    upgrades: Automation::Auto,
                    drop_ins,
                    settings,
                    facts,
                };
                let mut addon = bundled.addon(&mut Cache::default());
                if addon.is_dropped() && is_wanted_anyway(&addon) {
                    bundled.render_into(&mut addon, bundle, &mut Cache::default());
                }
                addon
            }
        };
        if addon.is_active() {
            plan::heed_marker(&mut addon, &inputs.skips);
        }
        addons.insert(Arc::clone(&addon.name), addon);
    }
    addons
}
