//! `manifestd images`

use serde_json::json;

use super::context::{Context, Outcome, ReleaseFlag};
use super::desired::{Desired, Unnamed};
use super::image_search::Images;
use super::print::{self, Format, PLAIN, Text};

const EXAMPLES: &str = "\
Examples:
  manifestd images                      list the images of the enabled addons
  manifestd images --all > images.txt   include disabled and skipped addons";

/// List the container images that the addons use
///
/// Use this to prepare an air-gapped site. It needs no cluster. An image that appears only in an
/// argument, an environment variable or a ConfigMap is a guess, and the guesses are also listed on
/// standard error.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// List only the images of these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Include addons that are disabled or skipped
    #[arg(long, conflicts_with = "addons")]
    all: bool,
    #[command(flatten)]
    release: ReleaseFlag,
}

impl Args {
    pub(super) fn execute(self, context: Context) -> Outcome {
        let context = &context.with_release(&self.release)?;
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
