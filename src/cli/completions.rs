//! `manifestd completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, Outcome, print};

const EXAMPLES: &str = "\
Examples:
  manifestd completions bash > /etc/bash_completion.d/manifestd";

/// Print the completions for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell to complete in
    shell: Shell,
}

impl Args {
    pub(super) fn execute(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "manifestd", &mut script);
        print::data(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Fine)
    }
}
