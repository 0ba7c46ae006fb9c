//! `manifestd forget`

use super::context::{Context, Exit, NEEDS_YES, Outcome};
use super::print;
use crate::protocol::Operation;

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
        let verdict = if self.yes {
            format!("Node {} is forgotten.", self.node)
        } else {
            NEEDS_YES.into()
        };
        let plan = context.plan(Operation::Forget { node: self.node }, self.yes)?;
        context.print(&plan, || print::plan_with_verdict(&plan, &verdict))?;
        Ok(Exit::attention_if(!plan.failures.is_empty()))
    }
}
