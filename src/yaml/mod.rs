//! YAML and JSON as kubectl reads them: [`read`], [`documents`] and [`write()`]. No I/O.

mod build;
mod dialect;
mod document;
mod json;
mod limits;
mod locate;
mod scalar;
mod stream;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod write;

use std::borrow::Cow;

use text::line_breaks;

pub(crate) use document::Document;
pub(crate) use limits::{DEPTH, too_deep};
pub(crate) use locate::{Step, line_of};
pub(crate) use stream::documents;
pub(crate) use write::write;

pub(crate) use crate::object::TextError as Error;

/// Every document of a file, or its first error.
pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    documents(&decode(bytes)?).collect()
}

/// The text of a file: UTF-8, or what its byte order mark says.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let fault = if malformed {
        char::REPLACEMENT_CHARACTER
    } else {
        '\0'
    };
    let Some(at) = text.find(fault) else {
        return Ok(text);
    };
    let line = 1 + line_breaks(text.split_at(at).0);
    Err(Error::new(
        line,
        "this is not UTF-8 text; save the file as UTF-8",
    ))
}
