//! Lines for a terminal. Nothing gets in unescaped, so no file or cluster can move the cursor or forge a line.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use comfy_table::Table;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

pub(crate) type Span<'a> = (Style, &'a str);

#[derive(Debug, Default)]
pub(crate) struct Text(String);

impl Text {
    pub(crate) fn line(&mut self, indent: usize, spans: &[Span]) {
        let start = self.0.len();
        self.0.extend(std::iter::repeat_n(' ', indent));
        for (style, text) in spans.iter().filter(|(_, text)| !text.is_empty()) {
            let _ = write!(self.0, "{style}{}{style:#}", visible(text));
        }
        self.0
            .truncate(self.0.trim_end_matches(' ').len().max(start));
        self.0.push('\n');
    }

    /// A message under its label. Its further lines are indented, so that they cannot pass for something else.
    pub(crate) fn message(&mut self, indent: usize, label: Span, message: &str) {
        let mut lines = message.lines();
        self.line(indent, &[label, (PLAIN, lines.next().unwrap_or_default())]);
        let label_width = label.1.len().max(2);
        for line in lines {
            self.line(indent + label_width, &[(PLAIN, line)]);
        }
    }

    pub(crate) fn block(&mut self, indent: usize, style: Style, text: &str) {
        for line in text.split_terminator('\n') {
            self.line(indent, &[(style, line)]);
        }
    }

    /// Adds one empty line, except at the top.
    pub(crate) fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub(crate) fn heading(&mut self, heading: &str) {
        self.gap();
        self.line(0, &[(BOLD, heading)]);
    }

    /// Aligned columns, as kubectl prints them.
    pub(crate) fn table<const COLUMNS: usize>(
        &mut self,
        indent: usize,
        header: [&str; COLUMNS],
        rows: impl IntoIterator<Item = (Style, [String; COLUMNS])>,
    ) {
        let mut table = Table::new();
        let mut styles = Vec::new();
        for (style, cells) in [(BOLD, header.map(str::to_owned))].into_iter().chain(rows) {
            table.add_row(cells.map(|cell| visible(&cell)));
            styles.push(style);
        }
        table.load_style(comfy_table::presets::NOTHING);
        for column in table.column_iter_mut() {
            column.set_padding((0, 3));
        }
        for (line, style) in table.lines().zip(styles) {
            self.line(indent, &[(style, line.trim_end())]);
        }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// `text` with an escape for each character that cannot be seen: `\t`, `\u{1b}`, `\u{200b}`.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            ' '..='~' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}
