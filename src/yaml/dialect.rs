//! The parser reads YAML 1.2 and kubectl reads 1.1. Where they differ, the forms that people really
//! write are respelt for the parser, and the others are refused.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, ScalarStyle, ScanError, Span};

use super::text::line_breaks;
use crate::object::TextError as Error;

pub(super) const AMBIGUOUS_IN_FLOW: &str =
    "inside [ ] or { }, a `:` or `?` at a word's edge is ambiguous; use quotes";
pub(super) const AMBIGUOUS_NAME: &str =
    "a word that starts with `!` or `&` is ambiguous here; if it is text, put it in quotes";

/// What to replace in `text`, and with what, so that the parser reads it as kubectl does.
pub(super) fn respelling(text: &str, error: &ScanError) -> Option<(Range<usize>, String)> {
    let at = error.marker().byte_offset()?;
    let rest = text.get(at..)?;
    match error.kind() {
        // "x"#note
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some((at..at, " ".into())),
        // [kubectl, apply, -f, -]
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some((at..at + 1, "'-'".into()))
        }
        // "it\'s"
        ErrorKind::UnknownQuotedScalarEscape if rest.starts_with('"') => {
            let (length, respelt) = without_escaped_apostrophes(rest)?;
            (respelt.len() < length).then_some((at..at + length, respelt))
        }
        _ => None,
    }
}

/// The length of the double-quoted string that `text` starts with, without its closing quote, and its new spelling.
fn without_escaped_apostrophes(text: &str) -> Option<(usize, String)> {
    let mut respelt = String::from('"');
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (length, '"') => return Some((length, respelt)),
            (_, '\\') => match characters.next()? {
                (_, '\'') => respelt.push('\''),
                (_, other) => respelt.extend(['\\', other]),
            },
            (_, other) => respelt.push(other),
        }
    }
}

/// Why the two versions would read `event` differently, if they would.
pub(super) fn ambiguity(
    event: &Event<'_>,
    span: Span,
    text: &str,
    in_flow: bool,
) -> Option<&'static str> {
    let after = |span: Span| {
        span.end
            .byte_offset()
            .and_then(|end| text.as_bytes().get(end..))
            .unwrap_or_default()
    };
    match event {
        // In 1.1 a tag swallows the `,` or `]` after it, and an anchor's name ends at the first odd character.
        _ if span
            .tag_span()
            .is_some_and(|tag| matches!(after(tag), [b',' | b']' | b'[', ..])) =>
        {
            Some(AMBIGUOUS_NAME)
        }
        Event::Anchor(_, name)
            if !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) =>
        {
            Some(AMBIGUOUS_NAME)
        }
        // 1.1 reads `[a:]` as a string and `[?a]` as a map; 1.2 the other way round.
        Event::Scalar(value, ScalarStyle::Plain, ..) if in_flow && !value.is_empty() => {
            let colon_follows = matches!(
                after(span).trim_ascii_start(),
                [b':', b',' | b']' | b'}', ..]
            );
            (colon_follows || value.starts_with([':', '?'])).then_some(AMBIGUOUS_IN_FLOW)
        }
        _ => None,
    }
}

/// YAML 1.1 breaks lines at three characters that editors do not show as line breaks, and takes no other controls.
pub(super) fn refuse_invisible(text: &str, above: u32) -> Result<(), Error> {
    let invisible = |c: char| {
        (c.is_control() && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{2028}' | '\u{2029}')
    };
    let Some((at, character)) = text.char_indices().find(|&(_, c)| invisible(c)) else {
        return Ok(());
    };
    let code = u32::from(character);
    Err(Error::new(
        above + 1 + line_breaks(text.split_at(at).0),
        format!(
            "the invisible character U+{code:04X} is here; remove it, or write \\u{code:04X} inside double quotes"
        ),
    ))
}
