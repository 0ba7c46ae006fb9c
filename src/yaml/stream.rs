//! Splits a file into documents as kubectl does: JSON values in a row, then at each line that starts with `---`.

use super::document::Document;
use super::limits::Budget;
use super::locate::item_lines;
use super::text::{line_breaks, split_document};
use super::{json, syntax};
use crate::object::TextError as Error;

/// The documents of `text`, each parsed when it is asked for. Empty ones are left out, and a bad one does not hide the next.
pub(crate) fn documents(text: &str) -> impl Iterator<Item = Result<Document, Error>> {
    let mut stream = Stream {
        rest: text,
        above: 0,
        is_json: true,
        budget: Budget::default(),
    };
    std::iter::from_fn(move || {
        if stream.rest.is_empty() || stream.budget.exceeded() {
            return None;
        }
        Some(stream.next_document())
    })
    .filter(|document| {
        !document
            .as_ref()
            .is_ok_and(|document| document.value.is_null())
    })
}

struct Stream<'a> {
    rest: &'a str,
    /// The number of whole lines before `rest`.
    above: u32,
    /// Whether every document so far has been JSON.
    is_json: bool,
    budget: Budget,
}

impl Stream<'_> {
    fn next_document(&mut self) -> Result<Document, Error> {
        let content = self.rest.trim_start();
        self.is_json &= content.starts_with('{');
        if !self.is_json {
            return self.next_yaml();
        }
        let line =
            self.above + 1 + line_breaks(self.rest.split_at(self.rest.len() - content.len()).0);
        match json::split_first(content, line) {
            Ok((text, rest)) => {
                self.rest = rest;
                self.above = line - 1 + line_breaks(text);
                let value = json::parse(text, line, &mut self.budget)?;
                Ok(Document {
                    item_lines: item_lines(&value, text, line - 1),
                    value,
                    line,
                })
            }
            Err(as_json) => {
                self.is_json = false;
                let meant_as_json = content
                    .trim_start_matches('{')
                    .trim_start()
                    .starts_with('"');
                self.next_yaml()
                    .map_err(|as_yaml| if meant_as_json { as_json } else { as_yaml })
            }
        }
    }

    fn next_yaml(&mut self) -> Result<Document, Error> {
        let (text, rest) = split_document(self.rest);
        let above = self.above;
        self.rest = rest;
        self.above += line_breaks(text);
        let Some(after_dashes) = text.strip_prefix("---") else {
            return syntax::parse(text, above, &mut self.budget);
        };
        let (trailer, body) = after_dashes.split_once('\n').unwrap_or((after_dashes, ""));
        if !matches!(trailer.trim().chars().next(), None | Some('#')) {
            return Err(Error::new(
                above + 1,
                "only a comment may follow `---`; move the rest to the next line",
            ));
        }
        syntax::parse(body, above + 1, &mut self.budget)
    }
}
