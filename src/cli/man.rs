//! `manifestd man`

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::context::{Exit, Outcome};
use super::print;

const EXAMPLES: &str = "\
Examples:
  manifestd man | man -l -";

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args;

type Section = fn(&Man, &mut dyn io::Write) -> io::Result<()>;

impl Args {
    /// One page for all commands, where clap_mangen would refer to a page for each.
    pub(super) fn execute(self, top: &Command) -> Outcome {
        let mut page = sections(
            top,
            &[
                Man::render_title,
                Man::render_name_section,
                Man::render_synopsis_section,
            ],
        )?;
        page += &sections(top, &[Man::render_options_section])?;
        page += ".SH COMMANDS\n";
        for command in top.get_subcommands() {
            let name = command.get_name();
            let command = command
                .clone()
                .bin_name(format!("manifestd {name}"))
                .disable_help_flag(true);
            let parts = [
                Man::render_synopsis_section,
                Man::render_description_section,
                Man::render_options_section,
            ];
            page += &format!(".SS {name}\n");
            for line in sections(&command, &parts)?.lines() {
                page.extend([if line.starts_with(".SH") { ".PP" } else { line }, "\n"]);
            }
            page += &examples(&command);
        }
        page += ".SH EXAMPLES\n";
        page += &examples(top);
        print::data(&page)?;
        Ok(Exit::Fine)
    }
}

fn sections(command: &Command, sections: &[Section]) -> io::Result<String> {
    let man = Man::new(command.clone());
    let mut roff = Vec::new();
    for section in sections {
        section(&man, &mut roff)?;
    }
    Ok(String::from_utf8_lossy(&roff).into_owned())
}

fn examples(command: &Command) -> String {
    let mut roff = Roff::new();
    for paragraph in command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default()
        .split("\n\n")
    {
        roff.control("PP", []);
        match paragraph.strip_prefix("Examples:\n") {
            Some(lines) => roff
                .control("nf", [])
                .text([roman(lines)])
                .control("fi", []),
            None => roff.text([roman(paragraph)]),
        };
    }
    roff.to_roff()
}
