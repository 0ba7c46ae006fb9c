//! All layout. Reports become [`Text`], which escapes whatever is put in it; the rest of this file writes to the streams.

mod diff;
mod history;
mod plan;
mod progress;
mod releases;
mod status;
mod text;
mod values;
mod words;

#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::Serialize;

pub(super) use diff::diff;
pub(super) use history::history;
pub(super) use plan::{plan, plan_with_verdict};
pub(super) use progress::ProgressBar;
pub(super) use status::{ready, rolled_back, status, timed_out};
pub(super) use text::{BAD, GOOD, PLAIN, Text, WARN, visible};
pub(super) use words::{command_line, count};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

impl Text {
    /// anstream drops the colours where there is no terminal, or `NO_COLOR` is set.
    pub(super) fn print(&self) -> io::Result<()> {
        write(anstream::stdout().lock(), self.as_str())
    }
}

/// Prints what another program may read: byte for byte, except on a terminal.
pub(super) fn data(content: &str) -> io::Result<()> {
    if io::stdout().is_terminal() {
        let mut text = Text::default();
        text.block(0, PLAIN, content);
        return text.print();
    }
    write(io::stdout().lock(), content)
}

pub(super) fn json(report: &impl Serialize) -> io::Result<()> {
    let mut json = String::new();
    // serde_json leaves DEL and the C1 controls as they are, and terminals obey some of them.
    for c in serde_json::to_string_pretty(report)?.chars().chain(['\n']) {
        match c {
            '\u{7f}'..='\u{9f}' => json += &format!("\\u{:04x}", u32::from(c)),
            _ => json.push(c),
        }
    }
    write(io::stdout().lock(), &json)
}

pub(super) fn error(message: &str) {
    to_stderr((BAD, "error: "), message);
}

pub(super) fn warning(message: &str) {
    to_stderr((WARN, "warning: "), message);
}

fn to_stderr(label: text::Span, message: &str) {
    let mut text = Text::default();
    text.message(0, label, message);
    // There is nowhere left to say that this failed.
    let _ = write(anstream::stderr().lock(), text.as_str());
}

/// A reader that has seen enough, like `head`, is no error.
fn write(mut stream: impl Write, content: &str) -> io::Result<()> {
    match stream
        .write_all(content.as_bytes())
        .and_then(|()| stream.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
