//! `manifestd forget`

use super::context::{Context, Exit, NEEDS_YES, Outcome};
use super::print;
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd forget node-b         show what would change
  manifestd forget node-b --yes   forget the node";

/// Stop counting the files of a node that was removed or renamed
///
/// The node's .skip markers no longer have an effect, and the addons that only this node had are
/// pruned.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The node's name
    node: String,
    /// Make the changes; without this flag, they are only shown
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
