//! `manifestd images`

use serde_json::json;

use super::context::{Context, Outcome};
use super::desired::{Desired, Unnamed};
use super::image_search::Images;
use super::print::{self, Format, PLAIN, Text};

const EXAMPLES: &str = "\
Examples:
  manifestd images                      what this node's addons pull
  manifestd images --all > images.txt   and what they would, were every one enabled";

/// List the container images that the addons use, for an air gap
///
/// Needs no cluster. Images that are only named in arguments, variables or ConfigMaps are guesses, and standard error says which.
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
        let mut images = Images::default();
        for object in desired.objects() {
            images.add(object);
        }
        context.print(
            &json!({"images": images.all(), "guessed": images.guessed()}),
            || {
                let mut text = Text::default();
                for image in images.all() {
                    text.line(0, &[(PLAIN, image)]);
                }
                text
            },
        )?;
        if context.format == Format::Text {
            for image in images.guessed() {
                print::warning(&format!(
                    "{image} is guessed from an argument, a variable or a ConfigMap"
                ));
            }
        }
        Ok(desired.report_problems())
    }
}
