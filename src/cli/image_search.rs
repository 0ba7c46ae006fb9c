//! Finds the container images that an object names.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::object::{ImageName, items};
use crate::{settings, yaml};

#[derive(Default)]
pub(super) struct Images {
    /// Named in a field that Kubernetes or an operator pulls from.
    declared: BTreeSet<String>,
    /// Words that look like images, in arguments, variables and ConfigMaps.
    mentioned: BTreeSet<String>,
}

impl Images {
    pub(super) fn all(&self) -> BTreeSet<&String> {
        self.declared.union(&self.mentioned).collect()
    }

    pub(super) fn guessed(&self) -> BTreeSet<&String> {
        self.mentioned.difference(&self.declared).collect()
    }

    pub(super) fn add(&mut self, object: &Value) {
        match object["kind"].as_str() {
            Some("Secret" | "CustomResourceDefinition") => {}
            Some("ConfigMap") => {
                for (key, value) in object["data"].as_object().into_iter().flatten() {
                    self.search_config(key, value.as_str().unwrap_or_default());
                }
            }
            _ => {
                // The resources of operators, such as a Prometheus, name theirs here.
                self.declare(&object["spec"]["image"]);
                self.search_pods(object);
            }
        }
    }

    fn search_config(&mut self, key: &str, text: &str) {
        // A provisioner keeps the manifest of its helper pod in a ConfigMap.
        if text.contains("containers") {
            for document in yaml::read(text.as_bytes()).unwrap_or_default() {
                self.search_pods(&document.value);
            }
        }
        let mut previous = key;
        for line in text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            previous = self.search_text(previous, line);
        }
    }

    fn search_pods(&mut self, value: &Value) {
        for item in items(value) {
            self.search_pods(item);
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            match key.as_str() {
                "containers" | "initContainers" | "ephemeralContainers" => {
                    for container in items(field) {
                        self.search_container(container);
                    }
                }
                "volumes" => {
                    for volume in items(field) {
                        self.declare(&volume["image"]["reference"]);
                    }
                }
                _ => self.search_pods(field),
            }
        }
    }

    fn search_container(&mut self, container: &Value) {
        self.declare(&container["image"]);
        let mut previous = "";
        for argument in items(&container["command"]).chain(items(&container["args"])) {
            previous = self.search_text(previous, argument.as_str().unwrap_or_default());
        }
        for variable in items(&container["env"]) {
            let name = variable["name"].as_str().unwrap_or_default();
            self.search_text(name, variable["value"].as_str().unwrap_or_default());
        }
    }

    /// `previous` is the word before `text`, such as a flag. Returns the last word.
    fn search_text<'a>(&mut self, mut previous: &'a str, text: &'a str) -> &'a str {
        let is_separator = |c: char| c.is_whitespace() || "\"'=,;[]{}()".contains(c);
        for word in text
            .split(is_separator)
            .filter(|word| !["", ":", "-"].contains(word))
        {
            if looks_like_image(word, previous) {
                self.mentioned.insert(word.into());
            } else {
                previous = word;
            }
        }
        previous
    }

    fn declare(&mut self, image: &Value) {
        if let Some(image) = image.as_str()
            && !image.is_empty()
            && !image.contains(char::is_whitespace)
        {
            self.declared.insert(image.into());
        }
    }
}

/// Addresses, paths and file names have the syntax of an image too, so more is asked of a word whose `label` (its
/// flag, variable or key) does not speak of an image.
fn looks_like_image(word: &str, label: &str) -> bool {
    if !settings::is_image(word) {
        return false;
    }
    let image = ImageName::parse(word);
    let has_registry = image.rest != word;
    let has_digest = word.contains('@');
    let label = label.to_lowercase();
    if label.contains("image") || label.contains("img") {
        let names_only_a_registry = ["registry", "repo", "prefix"]
            .iter()
            .any(|part| label.contains(part));
        let is_untagged = has_registry && !image.name().contains('.') && !names_only_a_registry;
        let is_host_and_port = !word.contains('/')
            && (image.repository.contains('.') || image.repository == "localhost");
        return has_digest || is_untagged || (image.tag.is_some() && !is_host_and_port);
    }
    let is_version = |tag: &str| {
        tag == "latest"
            || (tag.contains('.')
                && tag
                    .trim_start_matches('v')
                    .starts_with(|c: char| c.is_ascii_digit()))
    };
    word.contains('/')
        && (has_digest || image.tag.is_some_and(|tag| has_registry || is_version(tag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_told_from_addresses_and_paths() {
        for (label, word, is_image) in [
            ("--engine-image", "longhornio/engine:master-head", true),
            ("HELPER_IMAGE", "busybox:1.37", true),
            ("image:", "quay.io/org/tool", true),
            ("--reloader", "quay.io/org/reloader:main", true),
            ("--sidecar", "org/sidecar:v1.2.3", true),
            ("IMAGE_REGISTRY", "quay.io/org", false),
            ("IMAGE_MIRROR", "mirror.example:5000", false),
            ("image:", "logo.png", false),
            ("image:", "example.com/logo.png", false),
            ("--image-pull-policy", "always", false),
            ("--server", "https://example.com/a:1", false),
            ("--upstream", "db.example:5432/shop", false),
            ("9000", "default/web:8080", false),
            ("--range", "10.0.0.0/8", false),
            ("--listen", "0.0.0.0:8080", false),
        ] {
            assert_eq!(looks_like_image(word, label), is_image, "{label} {word}");
        }
    }
}
