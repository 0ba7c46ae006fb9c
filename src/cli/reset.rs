//! `manifestd reset`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd reset coredns                           show what would be dropped
  manifestd reset coredns configmap/coredns --yes   drop the edits of one object";

/// Drop live edits, and go back to what the files say
///
/// The dropped values are saved; `history` shows them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon whose edits to drop
    addon: String,
    /// Only those of this object
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// Do it, instead of showing what would be done
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(
            Operation::Reset {
                addon: context.addon(&self.addon),
                object: self.object,
            },
            self.yes,
        )
    }
}
