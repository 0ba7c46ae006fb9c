//! `manifestd forget`

use super::{Context, Outcome};
use crate::control::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd forget node-b         show what would follow
  manifestd forget node-b --yes   forget it";

/// End the claims of a node that is gone for good
///
/// Its skip markers stop counting, and addons that only it had are pruned.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The node's name
    node: String,
    /// Do it, instead of showing what would be done
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(Operation::Forget { node: self.node }, self.yes)
    }
}
