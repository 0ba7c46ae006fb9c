//! `manifestd upgrade`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd upgrade                 show what would change
  manifestd upgrade coredns --yes   upgrade only CoreDNS";

/// Upgrade the bundled addons that wait because of `upgrades: manual`
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(
            Operation::Upgrade {
                addons: context.addons(&self.addons),
            },
            self.yes,
        )
    }
}
