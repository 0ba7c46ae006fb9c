//! The lines, documents and parser events of a text.

use granit_parser::{Parser, StrInput};

pub(super) fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false, emit_anchor_events: true, bom_inside_document_as_content: true };
    Parser::new_from_str_with_options(text, options)
}

/// Splits before the next separator line.
pub(super) fn split_document(text: &str) -> (&str, &str) {
    text.split_at(text.find("\n---").map_or(text.len(), |at| at + 1))
}

pub(super) fn line_breaks(text: &str) -> u32 {
    u32::try_from(text.bytes().filter(|&byte| byte == b'\n').count()).unwrap_or(u32::MAX / 2)
}
