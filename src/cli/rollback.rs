//! `manifestd rollback`

use super::context::{Context, Exit, NEEDS_YES, Outcome};
use super::print;
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd rollback web.yaml           show what a rollback would change
  manifestd rollback web.yaml 3 --yes   go back to revision 3";

/// Go back to an earlier revision of an addon
///
/// Live edits are kept. The addon stays at that revision, also after a reboot, until its files,
/// settings or bundle change.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon to roll back
    addon: String,
    /// A revision from `history` [default: the last different one that was fully applied]
    #[arg(value_name = "REV")]
    revision: Option<u32>,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let operation = Operation::Rollback {
            addon: context.addon(&self.addon),
            revision: self.revision,
        };
        let plan = context.plan(operation, self.yes)?;
        // After a refused change the cluster still has the earlier revision, and only the hold is new.
        let only_holds = plan.changes.is_empty() && plan.failures.is_empty();
        context.print(&plan, || match (only_holds, self.yes) {
            (false, _) => print::plan(&plan, NEEDS_YES),
            (true, false) => {
                print::plan_with_verdict(&plan, &format!("No object would change. {NEEDS_YES}"))
            }
            (true, true) => {
                print::plan_with_verdict(&plan, "Rolled back; no object had to change.")
            }
        })?;
        Ok(Exit::attention_if(!plan.failures.is_empty()))
    }
}
