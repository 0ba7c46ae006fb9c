//! Reads one settings file.

use std::path::Path;

use serde_yaml::Value;

use super::keys::SECTIONS;
use super::layer::{self, Entry, Error};
use super::types::Settings;
use super::values;
use crate::yaml;

pub(super) enum Content {
    /// No bytes, or only white space.
    Empty,
    OnlyComments,
    Settings,
}

/// Applies the file at `path`, whose content is `bytes`. Relative paths start at `base`.
pub(super) fn apply(
    settings: &mut Settings,
    path: &Path,
    bytes: &[u8],
    base: &Path,
) -> Result<Content, Error> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let file = File { path, text: &text };
    if text.contains('\0') && bytes.ends_with(&[0, 0]) {
        let message = "the file ends in NUL bytes, as a power cut can leave it; restore it";
        return Err(Error::new(file.place(None), message));
    }
    if text.trim().is_empty() {
        return Ok(Content::Empty);
    }
    let applied = file.entries().and_then(|entries| {
        layer::apply(settings, &entries, base)?;
        Ok(entries)
    });
    match applied {
        Ok(entries) if entries.is_empty() => Ok(Content::OnlyComments),
        Ok(_) => Ok(Content::Settings),
        Err(error) => Err(file.typing_error(bytes).unwrap_or(error)),
    }
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl File<'_> {
    fn entries(&self) -> Result<Vec<Entry>, Error> {
        let document: Value = serde_yaml::from_str(self.text).map_err(|error| {
            Error::new(
                self.place(error.location().map(|at| at.line())),
                error.to_string(),
            )
        })?;
        let mut entries = Vec::new();
        for entry in self.entries_of(&document, None)? {
            if SECTIONS.contains(&entry.key.as_str()) {
                entries.extend(self.entries_of(&entry.value, Some(&entry.key))?);
            } else {
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    /// `map` is the whole document, or the value of a `section` such as `dns`.
    fn entries_of(&self, map: &Value, section: Option<&str>) -> Result<Vec<Entry>, Error> {
        let section_line = section.and_then(|section| line_of(self.text, section));
        if !map.is_null() && !map.is_mapping() {
            let message = format!(
                "{} must be lines of the form `key: value`",
                section.unwrap_or("settings")
            );
            return Err(Error::new(self.place(section_line), message));
        }
        let mut entries = Vec::new();
        for (key, value) in map.as_mapping().into_iter().flatten() {
            let mut key = values::text(key)
                .map_err(|_| Error::new(self.place(section_line), "a key must be a word"))?;
            if let Some(section) = section {
                key = format!("{section}.{key}");
            }
            let place = self.place(line_of(self.text, &key).or(section_line));
            entries.push(Entry {
                key,
                value: value.clone(),
                place,
            });
        }
        Ok(entries)
    }

    /// The reader of manifests knows the slips that people make in YAML, such as a tab, and has plainer words for them.
    fn typing_error(&self, bytes: &[u8]) -> Option<Error> {
        if let Err(error) = yaml::read(bytes) {
            return Some(Error::new(
                self.place(Some(error.line as usize)),
                error.message,
            ));
        }
        // This can be valid YAML, in which the space becomes part of a key or value.
        let has_no_break_space = |line: &str| {
            line.split('#')
                .next()
                .is_some_and(|content| content.contains('\u{a0}'))
        };
        let index = self.text.lines().position(has_no_break_space)?;
        Some(Error::new(
            self.place(Some(index + 1)),
            "there is a no-break space here; use a plain one",
        ))
    }

    fn place(&self, line: Option<usize>) -> String {
        match line {
            Some(line) => format!("{}:{line}", self.path.display()),
            None => self.path.display().to_string(),
        }
    }
}

/// serde_yaml keeps no positions, so this looks for each part of `key` at the start of a line.
fn line_of(text: &str, key: &str) -> Option<usize> {
    let mut lines = text.lines().zip(1..);
    let mut find = |part: &str| {
        let opens = |line: &str| {
            line.trim_start()
                .strip_prefix(part)
                .is_some_and(|rest| rest.starts_with(':'))
        };
        lines
            .find(|(line, _)| opens(line))
            .map(|(_, number)| number)
    };
    key.split('.').try_fold(0, |_, part| find(part))
}
