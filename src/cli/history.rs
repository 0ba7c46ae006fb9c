//! `manifestd history`

use super::context::{Context, Exit, Outcome};
use super::print;
use crate::protocol::{self, Reply, Request};

const EXAMPLES: &str = "\
Examples:
  manifestd history web.yaml     list the revisions and the saved values
  manifestd history web.yaml 3   show revision 3 with its objects";

/// Show an addon's revisions, and the values that were overwritten or deleted
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon; you can also name one that was removed
    addon: String,
    /// Show only this revision, and include its objects
    #[arg(value_name = "REV")]
    revision: Option<u32>,
    /// Show the values of Secrets too
    #[arg(long)]
    show_secrets: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let Self {
            addon,
            revision,
            show_secrets,
        } = self;
        let request = Request::History {
            addon: context.addon(&addon),
            revision,
            show_secrets,
        };
        let Reply::History(history) = context.call(request)? else {
            return Err(protocol::Error::wrong_reply().into());
        };
        context.print(&history, || print::history(&history, revision.is_some()))?;
        Ok(Exit::Fine)
    }
}
