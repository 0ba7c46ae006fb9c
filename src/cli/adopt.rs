//! `manifestd adopt`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd adopt coredns         show what would be taken over
  manifestd adopt coredns --yes   take it over";

/// Take over objects that something else put in the cluster
///
/// For an addon or object that `status` calls foreign or replaced.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addons to adopt
    #[arg(value_name = "ADDON", required = true)]
    addons: Vec<String>,
    /// Do it, instead of showing what would be done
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
