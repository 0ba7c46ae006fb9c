//! `manifestd history`

use super::context::{Context, Exit, Outcome};
use super::print;
use crate::protocol::{self, Reply, Request};

const EXAMPLES: &str = "\
Examples:
  manifestd history web.yaml     the revisions, and the values that were saved
  manifestd history web.yaml 3   one revision in full";

/// Show an addon's revisions, and whatever was overwritten or deleted
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon, which may have been removed since
    addon: String,
    /// Only this revision, with its objects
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
