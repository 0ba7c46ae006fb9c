//! `manifestd reset`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd reset coredns                           show what would be discarded
  manifestd reset coredns configmap/coredns --yes   discard the edits of one object";

/// Discard live edits, and restore the values that the files declare
///
/// The discarded values are saved first, and `history` shows them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon whose edits to discard
    addon: String,
    /// Discard only the edits of this object
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// Also make new passwords and certificates where a Helm chart generates them
    #[arg(long)]
    regenerate: bool,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(
            Operation::Reset {
                addon: context.addon(&self.addon),
                object: self.object,
                regenerate: self.regenerate,
            },
            self.yes,
        )
    }
}
