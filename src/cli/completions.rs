//! `manifestd completions`

use clap::Command;
use clap_complete::Shell;

use super::context::{Exit, Outcome};
use super::print;

const EXAMPLES: &str = "\
Examples:
  manifestd completions bash > /etc/bash_completion.d/manifestd";

/// Print the completions for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell that the completions are for
    shell: Shell,
}

impl Args {
    pub(super) fn execute(self, mut top: Command) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut top, "manifestd", &mut script);
        print::data(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Fine)
    }
}
