//! `manifestd apply`

use super::context::{Context, Outcome};
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd apply            apply everything
  manifestd apply web.yaml   apply one addon";

/// Apply the files to the cluster once
///
/// This prunes and re-creates objects immediately, without the delays that the daemon uses. It waits
/// for Helm hooks, but not for pods to be ready; run `wait` for that.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Apply even if the directory looks like a failed mount, or another node has a newer copy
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
