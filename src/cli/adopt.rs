//! `manifestd adopt`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd adopt coredns         show what would be taken over
  manifestd adopt coredns --yes   take it over";

/// Take over objects that another tool or a person created
///
/// Use this for an addon or object that `status` shows as foreign or replaced. Every difference
/// from the declared objects is kept as a live edit. When a Helm release is taken over, its release
/// Secrets are saved and then deleted, so that `helm uninstall` cannot delete the objects.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addons to adopt
    #[arg(value_name = "ADDON", required = true)]
    addons: Vec<String>,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(
            Operation::Adopt {
                addons: context.addons(&self.addons),
            },
            self.yes,
        )
    }
}
