//! `manifestd check`

use std::path::PathBuf;

use super::context::{Context, Exit, Outcome, ReleaseFlag};
use super::print::{BAD, GOOD, Text, WARN, count};
use crate::source::{self, Decryption};

const EXAMPLES: &str = "\
Examples:
  manifestd check                check the settings and the whole directory
  manifestd check new/web.yaml   check a file before you copy it into the directory
  manifestd check --no-decrypt   check without the sops key, for example in CI";

/// Report every error in the settings, files and drop-ins
///
/// This needs no cluster. It finds the common reasons why an API server rejects an object. To have
/// the real API server check the objects, run `plan`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Files or directories [default: the directory of manifests]
    #[arg(value_name = "PATH", conflicts_with = "file")]
    paths: Vec<PathBuf>,
    /// Do not run sops, and check everything but the encrypted values
    #[arg(long)]
    no_decrypt: bool,
    #[command(flatten)]
    release: ReleaseFlag,
}

impl Args {
    pub(super) fn execute(self, context: Context) -> Outcome {
        let context = &context.with_release(&self.release)?;
        let decryption = if self.no_decrypt {
            Decryption::Off
        } else {
            Decryption::On
        };
        // Where there is no directory to drop the release into, as in CI, it is checked by itself.
        let paths = match self.release.file {
            Some(file) if !context.settings.dir.exists() => vec![file],
            _ => self.paths,
        };
        let report = source::check(&paths, &context.settings, decryption);
        let problems = &report.problems;
        context.print(&report, || {
            let mut text = Text::default();
            for warning in &report.warnings {
                text.message(0, (WARN, "warning: "), warning);
            }
            for problem in problems {
                text.message(0, (BAD, ""), &problem.to_string());
            }
            match problems.len() {
                0 => text.line(0, &[(GOOD, "No problems.")]),
                number => text.line(0, &[(BAD, &count(number, "problem")), (BAD, ".")]),
            }
            text
        })?;
        Ok(Exit::attention_if(!problems.is_empty()))
    }
}
