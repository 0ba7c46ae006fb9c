//! The bundled addons: [`load`] finds them, and [`Bundle::render`] gives their objects.

mod description;
mod images;
mod load;
mod names;
mod template;
mod values;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{Bundle, Facts};
use crate::object::{Hash, ImageName, Origin, Problem};
use crate::settings::Settings;

use description::{Condition, Variant};
pub(crate) use load::load;
pub(crate) use names::{check_names, settings_warnings};

impl Bundle {
    /// The error says why the addon is disabled.
    pub(crate) fn enabled(&self, settings: &Settings, facts: &Facts) -> Result<(), String> {
        if settings.disable.contains(&self.name) {
            return Err("it is named in the setting `disable`".into());
        }
        let description = self.variant(facts)?.description;
        // A condition that cannot be evaluated counts as met: `render` then fails, and nothing is pruned.
        let holds = |condition: &Condition| condition.holds(settings, facts).unwrap_or(true);
        match (&description.requires, &description.enabled) {
            (Some(condition), _) if !holds(condition) => {
                Err(format!("it needs the setting {condition}"))
            }
            (_, enabled) if holds(enabled) || settings.enable.contains(&self.name) => Ok(()),
            (_, Condition::Fixed(_)) => {
                Err("it is off by default; name it in the setting `enable`".into())
            }
            (_, condition) => Err(format!(
                "it is off by default; turn it on with the setting {condition}"
            )),
        }
    }

    /// Whether any variant is meant for this version of Kubernetes.
    pub(crate) fn suits(&self, facts: &Facts) -> bool {
        self.variant(facts).is_ok()
    }

    /// The version of the variant for this cluster.
    pub(crate) fn version_for(&self, facts: &Facts) -> semver::Version {
        self.variant(facts).map_or_else(
            |_| self.version.clone(),
            |variant| variant.description.version,
        )
    }

    /// Whether the cluster's distribution installs its own copy of this addon.
    pub(crate) fn is_shipped_by_distribution(&self, facts: &Facts) -> bool {
        let ships = |variant: Variant| {
            facts
                .distribution
                .as_ref()
                .is_some_and(|name| variant.description.shipped_by.contains(name))
        };
        self.variant(facts).is_ok_and(ships)
    }

    pub(crate) fn render(
        &self,
        settings: &Settings,
        facts: &Facts,
    ) -> Result<Vec<(Value, Origin)>, Problem> {
        let variant = self
            .variant(facts)
            .map_err(|reason| self.problem("addon.yaml", None, reason))?;
        for condition in variant
            .description
            .requires
            .iter()
            .chain([&variant.description.enabled])
        {
            condition
                .holds(settings, facts)
                .map_err(|error| self.problem("addon.yaml", None, error.to_string()))?;
        }
        let mut objects = Vec::new();
        for (path, text) in self.files.iter().filter(|(path, _)| variant.owns(path)) {
            let documents = template::render(text, settings, facts)
                .map_err(|fault| self.problem(path, fault.line, fault.message))?;
            let origin = Origin {
                file: self.file_name(path).into(),
                ..Origin::default()
            };
            objects.extend(
                documents
                    .into_iter()
                    .map(|document| (document, origin.clone())),
            );
        }
        Ok(objects)
    }

    /// Covers the settings that the templates use. Those at their default do not count, so that a
    /// new default is never taken for the operator's word.
    pub(crate) fn settings_hash(&self, settings: &Settings) -> Hash {
        let mentions = |text: &str| {
            self.files
                .iter()
                .any(|(path, file)| !description::is_description(path) && file.contains(text))
        };
        let defaults = values::dns(&Settings::default());
        let mut chosen: BTreeMap<String, Value> = values::dns(settings)
            .into_iter()
            .filter(|(key, value)| {
                defaults.get(key) != Some(value) && mentions(&format!("dns.{key}"))
            })
            .collect();
        let names = self.image_names();
        for (name, image) in settings
            .images
            .iter()
            .filter(|(name, _)| names.contains(name.as_str()))
        {
            chosen.insert(format!("images.{name}"), image.as_str().into());
        }
        if let Some(registry) = settings.registry.as_deref()
            && !names.is_empty()
        {
            chosen.insert("registry".into(), registry.into());
        }
        if chosen.is_empty() {
            Hash::default()
        } else {
            Hash::of_json(&chosen)
        }
    }

    /// The keys that the setting `images` may have for this addon.
    pub(crate) fn image_names(&self) -> BTreeSet<&str> {
        self.files
            .values()
            .flat_map(|text| images::spelled_out(text))
            .map(|image| ImageName::parse(image).name())
            .collect()
    }

    fn file_name(&self, path: &str) -> String {
        format!("manifests/{}/{path}", self.name)
    }

    fn problem(&self, path: &str, line: Option<u32>, message: String) -> Problem {
        Problem {
            line,
            ..Problem::of_file(&self.file_name(path), message)
        }
    }
}
