//! `manifestd diff`

use super::context::{Context, Exit, Outcome};
use super::print;
use crate::protocol::{self, Reply, Request};

const EXAMPLES: &str = "\
Examples:
  manifestd diff           show every live edit
  manifestd diff coredns   show the live edits of one addon

The exit status is 0 if there are no edits, 1 if there are edits, and 2 on any error.";

/// Show live edits: what differs from the files, who changed it, and when
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let Reply::Diff(diff) = context.call(Request::Diff {
            addons: context.addons(&self.addons),
        })?
        else {
            return Err(protocol::Error::wrong_reply().into());
        };
        context.print(&diff, || print::diff(&diff))?;
        Ok(Exit::of_comparison(
            !diff.objects.is_empty(),
            !diff.failures.is_empty(),
        ))
    }
}
