//! Image names, and the settings `registry` and `images`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::settings::Settings;

/// The parts of `registry.example/path/name:tag@digest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageName<'a> {
    /// Everything after the registry.
    rest: &'a str,
    pub(crate) repository: &'a str,
    pub(crate) tag: Option<&'a str>,
}

impl<'a> ImageName<'a> {
    pub(crate) fn parse(image: &'a str) -> Self {
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let rest = image.split_once('/').filter(|(first, _)| is_host(first)).map_or(image, |(_, rest)| rest);
        let tagged = rest.split_once('@').map_or(rest, |(tagged, _)| tagged);
        let (repository, tag) =
            tagged.split_once(':').map_or((tagged, None), |(repository, tag)| (repository, Some(tag)));
        Self { rest, repository, tag }
    }

    /// The last part of the repository, which is the image's key in the setting `images`.
    pub(crate) fn name(self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }
}

/// The operator's choice of images.
#[derive(Clone)]
pub(super) struct Images {
    registry: Option<String>,
    replacements: BTreeMap<String, String>,
}

impl Images {
    pub(super) fn new(settings: &Settings) -> Self {
        Self { registry: settings.registry.clone(), replacements: settings.images.clone() }
    }

    pub(super) fn resolve(&self, default: &str) -> String {
        let image = ImageName::parse(default);
        match (self.replacements.get(image.name()), &self.registry) {
            (Some(replacement), _) => replacement.clone(),
            (None, Some(registry)) => format!("{}/{}", registry.trim_end_matches('/'), image.rest),
            (None, None) => default.into(),
        }
    }

    /// Resolves the image of every container in `value`.
    pub(super) fn apply(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    let ("containers" | "initContainers", Value::Array(containers)) = (key.as_str(), &mut *field)
                    else {
                        self.apply(field);
                        continue;
                    };
                    for image in containers.iter_mut().filter_map(|container| container.get_mut("image")) {
                        if let Value::String(image) = image {
                            *image = self.resolve(image);
                        }
                    }
                }
            }
            _ => {}
        }
    }
}

/// The default images in a template's text: `image: NAME` and `image: {{ "NAME" | image }}`.
pub(super) fn spelled_out(template: &str) -> impl Iterator<Item = &str> {
    template.split("image: ").skip(1).filter_map(|rest| {
        rest.trim_start_matches(['{', ' ', '"', '\'']).split(|c: char| c.is_whitespace() || "\"',}".contains(c)).next()
    })
}
