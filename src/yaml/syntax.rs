//! Runs the YAML parser over one document, and puts its errors into plain words.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, ScanError, StructureStyle};

use super::build::Builder;
use super::dialect;
use super::document::Document;
use super::limits::{self, Budget};
use super::locate::item_lines;
use super::text::events;
use crate::object::TextError as Error;

enum Fault {
    Syntax(ScanError),
    Meaning(Error),
}

/// Reads the text between two separators, which has `above` lines of its file above it.
pub(super) fn parse(text: &str, above: u32, budget: &mut Budget) -> Result<Document, Error> {
    dialect::refuse_invisible(text, above)?;
    let mut text = Cow::Borrowed(text);
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    loop {
        let mut attempt = budget.clone();
        let result = match build(&text, above, &mut attempt) {
            Ok(document) => Ok(document),
            Err(Fault::Meaning(error)) => Err(error),
            Err(Fault::Syntax(error)) => match dialect::respelling(&text, &error) {
                Some((place, respelt)) if budget.read_again(text.len()) => {
                    text.to_mut().replace_range(place, &respelt);
                    continue;
                }
                _ => Err(describe(&error, &text, above)),
            },
        };
        *budget = attempt;
        return result;
    }
}

fn build(text: &str, above: u32, budget: &mut Budget) -> Result<Document, Fault> {
    let mut builder = Builder::new(budget);
    let mut first_line = None;
    let mut ended = false;
    let mut flow_depth = 0_usize;
    for event in events(text) {
        let (event, span) = event.map_err(Fault::Syntax)?;
        let line = above + span.start.line() as u32;
        let refuse = |message: String| Fault::Meaning(Error::new(line, message));
        match &event {
            Event::DocumentEnd => ended = true,
            Event::DocumentStart(..) if ended && text.contains("\r---") => {
                return Err(refuse(
                    "lines end in a bare CR, so kubectl would drop this document; save with LF"
                        .into(),
                ));
            }
            Event::DocumentStart(..) if ended => {
                return Err(refuse(
                    "kubectl would drop what follows `...`; start the next document with `---`"
                        .into(),
                ));
            }
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                flow_depth += usize::from(flow_depth > 0 || *style == StructureStyle::Flow);
            }
            Event::SequenceEnd | Event::MappingEnd => flow_depth = flow_depth.saturating_sub(1),
            _ => {}
        }
        if let Some(ambiguity) = dialect::ambiguity(&event, span, text, flow_depth > 0) {
            return Err(refuse(ambiguity.into()));
        }
        if event.is_node() {
            first_line.get_or_insert(line);
        }
        builder.take(event).map_err(refuse)?;
    }
    let value = builder.finish();
    Ok(Document {
        item_lines: item_lines(&value, text, above),
        value,
        line: first_line.unwrap_or(above + 1),
    })
}

fn describe(error: &ScanError, text: &str, above: u32) -> Error {
    use ErrorKind::*;
    let mut line = error.marker().line();
    if *error.kind() == TabInPlainScalar {
        // The parser points at the value that the tab would continue.
        line += text
            .lines()
            .skip(line)
            .position(|below| below.contains('\t'))
            .map_or(0, |further| further + 1);
    }
    let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let indent = source.split_at(source.len() - source.trim_start().len()).0;
    let nearby = |found: fn(&str) -> bool| {
        text.lines()
            .take(line)
            .skip(line.saturating_sub(3))
            .any(found)
    };
    let message = match error.kind() {
        _ if indent.contains('\t') => "this line is indented with a tab; YAML takes spaces only".into(),
        _ if nearby(|line| line.contains('\u{a0}')) => {
            "there is a no-break space here or just above; use a plain one".into()
        }
        _ if nearby(|line| line.starts_with("```")) => {
            "a Markdown fence was copied with the text; remove the ``` lines".into()
        }
        _ if nearby(|line| line.trim_start().starts_with("//")) => {
            "there is a `//` here or just above; JSON has no comments, and YAML comments start \
             with #".into()
        }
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
        UnknownQuotedScalarEscape => "a backslash is followed by an unknown escape; double it, or \
            use single quotes".into(),
        UnexpectedCharacter { .. } => "a value starts with a character that YAML reserves; put it in quotes".into(),
        InvalidTagTerminator | MissingTagUri | MissingAnchorOrAliasName => dialect::AMBIGUOUS_NAME.into(),
        InvalidBlockScalarIndent => {
            "this line is indented less than the first line of its block, which may contain only \
             spaces; indent them equally"
                .into()
        }
        _ => format!("this is not valid YAML: {}", error.info()),
    };
    Error::new(above + line as u32, message)
}
