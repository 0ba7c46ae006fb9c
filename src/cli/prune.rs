//! `manifestd prune`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd prune                 show what would be deleted
  manifestd prune db.yaml --yes   delete the orphans of db.yaml";

/// Delete the objects that `status` lists as orphaned
///
/// Namespaces, CRDs, PersistentVolumes and their claims are pruned only by this command, which also
/// runs the delete hooks of a removed chart. A copy of each object is saved first, but the data in a
/// volume is not.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only the orphans of these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        context.change(
            Operation::Prune {
                addons: context.addons(&self.addons),
            },
            self.yes,
        )
    }
}
