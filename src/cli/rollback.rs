//! `manifestd rollback`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd rollback web.yaml           show the way back to the previous revision
  manifestd rollback web.yaml 3 --yes   go back to revision 3";

/// Go back to an earlier revision of an addon
///
/// Live edits stay. The rollback holds, across reboots, until the addon's input changes.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon to roll back
    addon: String,
    /// A revision from `history` [default: the last one that differs and was applied whole]
    #[arg(value_name = "REV")]
    revision: Option<u32>,
    /// Do it, instead of showing what would be done
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(
            Operation::Rollback {
                addon: context.addon(&self.addon),
                revision: self.revision,
            },
            self.yes,
        )
    }
}
