//! `manifestd apply`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd apply            apply everything
  manifestd apply web.yaml   apply one addon";

/// Bring the cluster in line with the files, once
///
/// Prunes and re-creates at once, and does not wait for pods; `wait` does that.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Go ahead even if the directory looks like a failed mount, or another node's copy is the newer
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let addons = context.addons(&self.addons);
        context.change(
            Operation::Apply {
                addons,
                insist: self.yes,
                kubernetes_version: None,
            },
            true,
        )
    }
}
