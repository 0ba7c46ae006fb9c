//! `manifestd render`

use serde_json::json;

use super::context::{Context, Outcome, ReleaseFlag};
use super::desired::{Desired, Unnamed};
use super::print::{self, Format};
use crate::yaml;

const EXAMPLES: &str = "\
Examples:
  manifestd render coredns         print CoreDNS with your settings and drop-ins
  manifestd render --dir staged    print all objects of another directory";

/// Print the objects as the files, bundles and drop-ins declare them
///
/// This needs no cluster. The output includes the values of Secrets.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Print only these addons, even if they are skipped or disabled
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    #[command(flatten)]
    release: ReleaseFlag,
}

impl Args {
    pub(super) fn execute(self, context: Context) -> Outcome {
        let context = &context.with_release(&self.release)?;
        let desired = Desired::read(context, &context.addons(&self.addons), Unnamed::InUse)?;
        if context.format == Format::Json {
            print::json(
                &json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(desired.objects())}),
            )?;
        } else {
            let documents = desired.addons.iter().flat_map(|(name, objects)| {
                objects.iter().map(|object| {
                    format!("---\n# {}\n{}", print::visible(name), yaml::write(object))
                })
            });
            print::data(&documents.collect::<String>())?;
        }
        // These say, among other things, which Helm hooks are missing from the output.
        for warning in &desired.warnings {
            print::warning(warning);
        }
        Ok(desired.report_problems())
    }
}
