//! `manifestd status`

use super::context::{Context, Exit, Outcome};
use super::print;
use crate::report::State;

const EXAMPLES: &str = "\
Examples:
  manifestd status           show every addon, with problems first
  manifestd status coredns   show one addon and its objects";

/// Show the state and health of addons, their edits, and files that are not used
///
/// If the cluster is unreachable, this shows the last known status.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Show only these addons, and list their objects
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let status = context.status(context.addons(&self.addons))?;
        context.print(&status, || print::status(&status, !self.addons.is_empty()))?;
        let addons = status.addons.iter().map(|addon| addon.state);
        let mut states = addons.chain(status.releases.iter().map(|release| release.state));
        Ok(Exit::attention_if(
            states.any(|state| state == State::Failed),
        ))
    }
}
