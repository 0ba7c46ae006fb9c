//! The unified diff of two texts.

use std::fmt;
use std::ops::Range;

use super::align::{Position, common_lines};

/// Changed lines that lie close together, with their context.
pub(crate) struct Hunk<'a> {
    old: Range<usize>,
    new: Range<usize>,
    pub(crate) lines: Vec<Line<'a>>,
}

/// A line with its newline, which only the last line of a text can lack.
#[derive(Clone, Copy)]
pub(crate) enum Line<'a> {
    Context(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

/// Old lines that new ones replace. One of the two ranges may be empty.
struct Replacement {
    old: Range<usize>,
    new: Range<usize>,
}

/// The differences between two texts, each with up to `context` unchanged lines around it.
pub(crate) fn hunks<'a>(old: &'a str, new: &'a str, context: usize) -> Vec<Hunk<'a>> {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    replacements(&old, &new)
        .chunk_by(|earlier, later| later.old.start - earlier.old.end <= 2 * context)
        .filter_map(|group| Hunk::of(group, &old, &new, context))
        .collect()
}

fn replacements(old: &[&str], new: &[&str]) -> Vec<Replacement> {
    let end = Position {
        old: old.len(),
        new: new.len(),
    };
    let mut replacements = Vec::new();
    let mut start = Position::default();
    for common in common_lines(old, new).into_iter().chain([end]) {
        if common != start {
            replacements.push(Replacement {
                old: start.old..common.old,
                new: start.new..common.new,
            });
        }
        start = common.advanced(1);
    }
    replacements
}

impl<'a> Hunk<'a> {
    fn of(group: &[Replacement], old: &[&'a str], new: &[&'a str], context: usize) -> Option<Self> {
        let first = group.first()?;
        let last = group.last()?;
        let before = context.min(first.old.start);
        let after = context.min(old.len() - last.old.end);
        let mut hunk = Self {
            old: first.old.start - before..last.old.end + after,
            new: first.new.start - before..last.new.end + after,
            lines: Vec::new(),
        };
        let mut next = hunk.old.start;
        for replacement in group {
            hunk.add(&old[next..replacement.old.start], Line::Context);
            hunk.add(&old[replacement.old.clone()], Line::Removed);
            hunk.add(&new[replacement.new.clone()], Line::Added);
            next = replacement.old.end;
        }
        hunk.add(&old[next..hunk.old.end], Line::Context);
        Some(hunk)
    }

    fn add(&mut self, lines: &[&'a str], kind: fn(&'a str) -> Line<'a>) {
        self.lines.extend(lines.iter().copied().map(kind));
    }

    /// `@@ -1,3 +1,4 @@`
    pub(crate) fn header(&self) -> String {
        let range = |lines: &Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            length => format!("{},{length}", lines.start + 1),
        };
        format!("@@ -{} +{} @@", range(&self.old), range(&self.new))
    }
}

impl fmt::Display for Hunk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.header())?;
        for line in &self.lines {
            let (sign, text) = match *line {
                Line::Context("\n") => ("", "\n"),
                Line::Context(text) => (" ", text),
                Line::Removed(text) => ("-", text),
                Line::Added(text) => ("+", text),
            };
            write!(f, "{sign}{text}")?;
            if !text.ends_with('\n') {
                f.write_str("\n\\ No newline at end of file\n")?;
            }
        }
        Ok(())
    }
}
