//! Runs the YAML parser over one document, and bridges the places where its YAML 1.2 is not kubectl's 1.1.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle};

use super::build::Builder;
use super::limits::{self, Budget};
use super::locate::item_lines;
use super::{Document, Error, line_breaks};

/// Each costs another parse of the document.
const MAX_REPAIRS: usize = 16;

enum Fault {
    Syntax(ScanError),
    Meaning(Error),
}

pub(super) fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false, bom_inside_document_as_content: true };
    Parser::new_from_str_with_options(text, options)
}

/// Reads the text between two separators, which has `above` lines of its file above it.
pub(super) fn parse(text: &str, above: u32, budget: &mut Budget) -> Result<Document, Error> {
    refuse_invisible(text, above)?;
    let mut text = Cow::Borrowed(text);
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    let mut repairs = 0;
    loop {
        match build(&text, above, budget) {
            Ok(document) => return Ok(document),
            Err(Fault::Meaning(error)) => return Err(error),
            Err(Fault::Syntax(error)) => match missing_space(&text, &error) {
                Some(at) if repairs < MAX_REPAIRS => text.to_mut().insert(at, ' '),
                _ => return Err(describe(&error, &text, above)),
            },
        }
        repairs += 1;
    }
}

fn build(text: &str, above: u32, budget: &mut Budget) -> Result<Document, Fault> {
    let mut builder = Builder::new(budget);
    let mut first_line = None;
    let mut ended = false;
    let mut in_flow = 0_usize;
    for event in events(text) {
        let (event, span) = event.map_err(Fault::Syntax)?;
        let line = above + span.start.line() as u32;
        let refuse = |message: String| Fault::Meaning(Error::new(line, message));
        match &event {
            Event::DocumentEnd => ended = true,
            Event::DocumentStart(..) if ended => {
                return Err(refuse("kubectl would drop what follows `...`; start the next document with `---`".into()));
            }
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                in_flow += usize::from(in_flow > 0 || *style == StructureStyle::Flow);
            }
            Event::SequenceEnd | Event::MappingEnd => in_flow = in_flow.saturating_sub(1),
            Event::Scalar(value, ScalarStyle::Plain, ..) if in_flow > 0 && is_ambiguous(value, text, span) => {
                return Err(refuse("inside [ ] or { }, a `:` or `?` at a word's edge is ambiguous; use quotes".into()));
            }
            _ => {}
        }
        if event.is_node() {
            first_line.get_or_insert(line);
        }
        builder.take(event).map_err(refuse)?;
    }
    let value = builder.finish();
    Ok(Document { item_lines: item_lines(&value, text, above), value, line: first_line.unwrap_or(above + 1) })
}

/// YAML 1.1 reads `[a:]` as a string and `[?a]` as a map; YAML 1.2 the other way round.
fn is_ambiguous(value: &str, text: &str, span: Span) -> bool {
    let after = span.end.byte_offset().and_then(|end| text.as_bytes().get(end..end + 2));
    value.starts_with([':', '?']) || (!value.is_empty() && matches!(after, Some([b':', b',' | b']' | b'}'])))
}

/// Where a comment touches the token before it, as in `"x"#note`, which kubectl allows.
fn missing_space(text: &str, error: &ScanError) -> Option<usize> {
    let at = error.marker().byte_offset()?;
    (*error.kind() == ErrorKind::CommentNotSeparated && text.get(at..)?.starts_with('#')).then_some(at)
}

/// YAML 1.1 breaks lines at three characters that editors do not show as line breaks.
fn refuse_invisible(text: &str, above: u32) -> Result<(), Error> {
    let invisible =
        |c: char| (c.is_control() && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{2028}' | '\u{2029}');
    let Some((at, character)) = text.char_indices().find(|&(_, c)| invisible(c)) else { return Ok(()) };
    let code = u32::from(character);
    Err(Error::new(
        above + 1 + line_breaks(text.split_at(at).0),
        format!("the invisible character U+{code:04X} is here; remove it, or write \\u{code:04X} inside double quotes"),
    ))
}

fn describe(error: &ScanError, text: &str, above: u32) -> Error {
    use ErrorKind::*;
    let line = error.marker().line();
    let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let indent = source.split_at(source.len() - source.trim_start().len()).0;
    let message = match error.kind() {
        _ if indent.contains('\t') => "this line is indented with a tab; YAML takes spaces only".into(),
        _ if indent.contains('\u{a0}') => "this line is indented with no-break spaces; use plain spaces".into(),
        RecursionLimitExceeded => limits::too_deep(),
        MappingValueNotAllowed | InvalidColonPlacement => {
            "a `: ` is out of place; line the key up with its neighbours, or put the value in quotes".into()
        }
        ExpectedBlockMappingKey | ExpectedBlockSequenceEntry | InvalidIndentation => {
            "this line does not fit under the lines above it; check its indentation".into()
        }
        SimpleKeyExpected | InvalidSimpleKey => "a key lacks its `: ` here or just above; write `key: value`".into(),
        UnknownAnchor => {
            "this alias has no anchor above it in its document; if it is text, such as *.example.com, use quotes".into()
        }
        UnknownQuotedScalarEscape => "a backslash starts no known escape; double it, or use single quotes".into(),
        UnexpectedCharacter { .. } => "a value starts with a character that YAML reserves; put it in quotes".into(),
        _ => format!("this is not valid YAML: {}", error.info()),
    };
    Error::new(above + line as u32, message)
}
