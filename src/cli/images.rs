//! `manifestd images`

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::desired::{Desired, Unnamed};
use super::print::{PLAIN, Text};
use super::{Context, Outcome};
use crate::yaml;

const EXAMPLES: &str = "\
Examples:
  manifestd images                      what this node's addons pull
  manifestd images --all > images.txt   and what they would, were every one enabled";

/// List the container images that the addons use, for an air gap
///
/// Needs no cluster.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only those of these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Include addons that are disabled or skipped
    #[arg(long, conflicts_with = "addons")]
    all: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let unnamed = if self.all {
            Unnamed::All
        } else {
            Unnamed::InUse
        };
        let desired = Desired::read(context, &context.addons(&self.addons), unnamed)?;
        let images: BTreeSet<_> = desired.objects().flat_map(images_of).collect();
        context.print(&json!({"images": images}), || {
            let mut text = Text::default();
            images
                .iter()
                .for_each(|image| text.line(0, &[(PLAIN, image)]));
            text
        })?;
        Ok(desired.report_problems())
    }
}

fn images_of(object: &Value) -> Vec<String> {
    let mut images = Vec::new();
    match object["kind"].as_str() {
        Some("Secret" | "CustomResourceDefinition") => {}
        // A provisioner keeps the manifest of its helper pod in one.
        Some("ConfigMap") => {
            let texts = object["data"]
                .as_object()
                .into_iter()
                .flat_map(|data| data.values().filter_map(Value::as_str));
            let manifests = texts.filter(|text| text.contains("containers"));
            for document in
                manifests.flat_map(|text| yaml::read(text.as_bytes()).unwrap_or_default())
            {
                collect(&document.value, &mut images);
            }
        }
        _ => {
            // Operators' resources, such as a Prometheus, name theirs here.
            images.extend(object["spec"]["image"].as_str().map(str::to_owned));
            collect(object, &mut images);
        }
    }
    images.retain(|image| !image.is_empty() && !image.contains(char::is_whitespace));
    images
}

fn collect(value: &Value, images: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, images)),
        Value::Object(fields) => {
            for (key, field) in fields {
                let pointer = match key.as_str() {
                    "containers" | "initContainers" | "ephemeralContainers" => "/image",
                    "volumes" => "/image/reference",
                    _ => {
                        collect(field, images);
                        continue;
                    }
                };
                let items = field.as_array().into_iter().flatten();
                images.extend(
                    items.filter_map(|item| Some(item.pointer(pointer)?.as_str()?.to_owned())),
                );
            }
        }
        _ => {}
    }
}
