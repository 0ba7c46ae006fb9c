//! `manifestd rollback`

use super::context::{Context, Error, Exit, NEEDS_YES, Outcome};
use super::print;
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd rollback web.yaml                  show what a rollback would change
  manifestd rollback web.yaml 3 --yes          go back to revision 3
  manifestd rollback --release site --yes      take the whole release back to its previous version
  manifestd rollback --release site 41 --yes   take it back to version 41";

/// Go back to an earlier revision of an addon, or to an earlier version of a release
///
/// Live edits are kept. The addon stays at that revision, also after a reboot, until its files,
/// settings or bundle change. A release stays at that version until another one arrives.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon to roll back; with --release, the release
    #[arg(value_name = "ADDON")]
    name: String,
    /// A revision from `history` [default: the last different one that was fully applied]; with --release, a
    /// version [default: the one before]
    #[arg(value_name = "REV")]
    revision: Option<String>,
    /// Roll back a whole release
    #[arg(long)]
    release: bool,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let typed = self.revision.as_deref();
        let refuse = |rule: &str| {
            Error::Refused(format!(
                "invalid value {:?}: {rule}",
                typed.unwrap_or_default()
            ))
        };
        let name = context.addon(&self.name);
        let operation = if self.release {
            let version = typed.map(str::parse).transpose().map_err(refuse)?;
            Operation::RollbackRelease { name, version }
        } else {
            let revision = typed.map(str::parse).transpose();
            Operation::Rollback {
                addon: name,
                revision: revision
                    .map_err(|_| refuse("a revision is a number from `manifestd history`"))?,
            }
        };
        let plan = context.plan(operation, self.yes)?;
        // After a refused change the cluster still has the earlier revision, and only the hold is new.
        let only_holds = plan.changes.is_empty() && plan.failures.is_empty();
        context.print(&plan, || match (only_holds, self.yes) {
            (false, _) => print::plan(&plan, NEEDS_YES),
            (true, false) => {
                print::plan_with_verdict(&plan, &format!("No object would change. {NEEDS_YES}"))
            }
            (true, true) => {
                print::plan_with_verdict(&plan, "Rolled back; no object had to change.")
            }
        })?;
        Ok(Exit::attention_if(!plan.failures.is_empty()))
    }
}
