//! `manifestd check`

use std::path::PathBuf;

use serde_json::json;

use super::print::{BAD, GOOD, Text, count};
use super::{Context, Exit, Outcome};
use crate::source;

const EXAMPLES: &str = "\
Examples:
  manifestd check                the settings and the whole directory
  manifestd check new/web.yaml   a file, before it is put in place";

/// Report every error in the settings, files and drop-ins
///
/// Needs no cluster, so it cannot tell what the API server would refuse; `plan` can.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Files or directories [default: the directory of manifests]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let problems = source::check(&self.paths, &context.settings);
        context.print(&json!({"problems": problems}), || {
            let mut text = Text::default();
            problems
                .iter()
                .for_each(|problem| text.message(0, (BAD, ""), &problem.to_string()));
            match problems.len() {
                0 => text.line(0, &[(GOOD, "No problems.")]),
                number => text.line(0, &[(BAD, &count(number, "problem")), (BAD, ".")]),
            }
            text
        })?;
        Ok(Exit::attention_if(!problems.is_empty()))
    }
}
