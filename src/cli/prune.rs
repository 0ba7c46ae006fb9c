//! `manifestd prune`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd prune                 show what would be deleted
  manifestd prune db.yaml --yes   delete what db.yaml left behind";

/// Delete the objects that `status` lists as orphaned
///
/// Namespaces, CRDs, volumes and claims are never pruned without this. Each object is saved first, but not the
/// data in it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only the orphans of these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Do it, instead of showing what would be done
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
