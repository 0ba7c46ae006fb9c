//! The command line: a file a command, with all layout in [`print`].

mod adopt;
mod apply;
mod capture;
mod check;
mod completions;
mod context;
mod desired;
mod diff;
mod forget;
mod history;
mod image_search;
mod images;
mod import;
mod man;
mod pack;
mod plan;
mod print;
mod prune;
mod render;
mod reset;
mod rollback;
mod run;
mod status;
mod upgrade;
mod wait;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::settings::{Flags, Loader};
use context::{Context, Error, Exit, Outcome};
use print::Format;

const EXAMPLES: &str = "\
Examples:
  manifestd status            show what is applied, healthy and edited
  manifestd plan              show what would change, and why
  manifestd capture coredns   save the live edits of CoreDNS as a drop-in

The exit status is 0 on success, 1 if an addon failed, and 2 if the command could not run.
`plan` and `diff` exit with 1 if there are differences, and with 2 on any error.";

/// Applies Kubernetes manifests from a directory, and keeps the edits that people make
#[derive(Parser)]
#[command(name = "manifestd", version, after_help = EXAMPLES, max_term_width = 120, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the result
    #[arg(
        short,
        long,
        global = true,
        value_enum,
        value_name = "FORMAT",
        default_value_t,
        display_order = 100
    )]
    output: Format,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Status(status::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Wait(wait::Args),
    Diff(diff::Args),
    Capture(capture::Args),
    Reset(reset::Args),
    History(history::Args),
    Rollback(rollback::Args),
    Upgrade(upgrade::Args),
    Adopt(adopt::Args),
    Import(import::Args),
    Prune(prune::Args),
    Forget(forget::Args),
    Render(render::Args),
    Check(check::Args),
    Images(images::Args),
    Pack(pack::Args),
    Completions(completions::Args),
    Man(man::Args),
}

pub fn main() -> ExitCode {
    let exit = Cli::parse_from(command_first(std::env::args_os().collect()))
        .execute()
        .unwrap_or_else(|error| {
            print::error(&error.to_string());
            Exit::CouldNotRun
        });
    ExitCode::from(exit as u8)
}

/// Moves the flags that stand before the command behind it. clap would let a `--disable` after the command
/// replace one before it.
fn command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(flag) = arguments
        .get(at)
        .map(|word| word.to_string_lossy())
        .filter(|word| word.starts_with('-'))
    {
        let has_its_value = flag.contains('=') || (!flag.starts_with("--") && flag.len() > 2);
        at += if has_its_value { 1 } else { 2 };
    }
    if let Some(words) = arguments
        .get_mut(1..=at)
        .filter(|words| !words.ends_with(&["help".into()]))
    {
        words.rotate_right(1);
    }
    arguments
}

impl Cli {
    fn execute(self) -> Outcome {
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let staged = self.flags.dir.is_some();
        let names_settings = self.flags.config.is_some() || self.flags.bundle_dir.is_some();
        let loader = Loader::new(self.flags, environment);
        let context = || Context::load(&loader, self.output);
        match self.command {
            Command::Run(args) => args.execute(loader),
            Command::Status(args) => args.execute(&context()?),
            Command::Plan(args) => args.execute(context()?, staged),
            Command::Apply(args) => args.execute(&context()?),
            Command::Wait(args) => args.execute(&context()?),
            Command::Diff(args) => args.execute(&context()?),
            Command::Capture(args) => args.execute(&context()?),
            Command::Reset(args) => args.execute(&context()?),
            Command::History(args) => args.execute(&context()?),
            Command::Rollback(args) => args.execute(&context()?),
            Command::Upgrade(args) => args.execute(&context()?),
            Command::Adopt(args) => args.execute(&context()?),
            Command::Import(args) => args.execute(&context()?),
            Command::Prune(args) => args.execute(&context()?),
            Command::Forget(args) => args.execute(&context()?),
            Command::Render(args) => args.execute(context()?),
            Command::Check(args) => args.execute(context()?),
            Command::Images(args) => args.execute(context()?),
            Command::Pack(args) if names_settings => args.execute(&context()?),
            Command::Pack(args) => args.execute(&Context::without_settings(self.output)),
            Command::Completions(args) => args.execute(Self::command()),
            Command::Man(args) => args.execute(&Self::command()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_add_up_from_both_sides_of_the_command() {
        let line =
            "manifestd --disable a -ojson --dir=x --disable plan plan web.yaml --disable b --dir y";
        let cli =
            Cli::try_parse_from(command_first(line.split(' ').map(Into::into).collect())).unwrap();
        assert_eq!(cli.flags.disable, ["a", "plan", "b"]);
        assert_eq!(
            (cli.flags.dir.as_deref(), cli.output),
            (Some("y"), Format::Json)
        );
    }

    #[test]
    fn every_help_has_an_example_and_every_example_parses() {
        let top = Cli::command();
        top.clone().debug_assert();
        for command in top.get_subcommands().chain([&top]) {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            let examples: Vec<_> = help
                .lines()
                .filter(|line| line.starts_with("  manifestd "))
                .collect();
            assert!(
                !examples.is_empty(),
                "{} has no example",
                command.get_name()
            );
            for example in examples {
                let line = example.trim().split("  ").next().unwrap();
                let words = line
                    .split(' ')
                    .take_while(|word| !["|", ">"].contains(word));
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
