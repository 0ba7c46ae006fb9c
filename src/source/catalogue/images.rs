//! The settings `registry` and `images`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::object::ImageName;
use crate::settings::Settings;

/// The operator's choice of images.
#[derive(Clone)]
pub(super) struct Images {
    registry: Option<String>,
    replacements: BTreeMap<String, String>,
}

impl Images {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            registry: settings.registry.clone(),
            replacements: settings.images.clone(),
        }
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
            Value::Array(items) => {
                for item in items {
                    self.apply(item);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let ("containers" | "initContainers", Value::Array(containers)) =
                        (key.as_str(), &mut *field)
                    else {
                        self.apply(field);
                        continue;
                    };
                    for image in containers
                        .iter_mut()
                        .filter_map(|container| container.get_mut("image"))
                    {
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
        rest.trim_start_matches(['{', ' ', '"', '\''])
            .split(|c: char| c.is_whitespace() || "\"',}".contains(c))
            .next()
    })
}
