//! A field's two values: side by side where they are short, else as a unified diff.

use serde_json::Value;

use super::text::{BAD, DIM, GOOD, PLAIN, Text, visible};
use super::words::{count, short_path, who_and_when};
use crate::merge::lines::{self, Line};
use crate::report::{Edit, FieldChange, HIDDEN};
use crate::yaml;

/// The longest map or list that stays on one line, and the widest column of paths.
const SHORT: usize = 60;
const CONTEXT_LINES: usize = 2;

/// A field with two values to compare. A value of `None` means that the field is absent.
pub(super) struct Pair<'a> {
    path: &'a str,
    from: Option<&'a Value>,
    to: Option<&'a Value>,
    remark: String,
}

impl<'a> Pair<'a> {
    pub(super) fn of_change(change: &'a FieldChange) -> Self {
        Self {
            path: &change.path,
            from: change.from.as_ref(),
            to: change.to.as_ref(),
            remark: String::new(),
        }
    }

    /// From the declared value to the live one.
    pub(super) fn of_edit(edit: &'a Edit) -> Self {
        let remark = who_and_when(&edit.summary);
        Self {
            path: &edit.summary.path,
            from: edit.declared.as_ref(),
            to: edit.live.as_ref(),
            remark,
        }
    }

    pub(super) fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
            ..self
        }
    }

    /// Both values in short form, if each fits on a line.
    fn side_by_side(&self) -> Option<[String; 2]> {
        let from = inline(self.from)?;
        let to = inline(self.to)?;
        // Two images from the same place differ only in their last part.
        if self.path.ends_with(".image")
            && let Some((from_place, from_name)) = from.rsplit_once('/')
            && let Some((to_place, to_name)) = to.rsplit_once('/')
            && from_place == to_place
            && !from_place.starts_with('"')
        {
            return Some([format!("…/{from_name}"), format!("…/{to_name}")]);
        }
        Some([from, to])
    }

    /// Both values as texts of several lines.
    fn as_texts(&self) -> [String; 2] {
        let values = [self.from, self.to];
        // A string that takes the place of a map is quoted, or the two could read the same.
        let are_strings = values.into_iter().flatten().all(Value::is_string);
        values.map(|value| match value {
            None => String::new(),
            Some(value) if are_strings => in_full(value),
            Some(value) => yaml::write(value),
        })
    }
}

struct Row<'a> {
    path: String,
    side_by_side: Option<[String; 2]>,
    pair: Pair<'a>,
}

pub(super) fn pairs<'a>(text: &mut Text, indent: usize, pairs: impl IntoIterator<Item = Pair<'a>>) {
    let rows: Vec<_> = pairs
        .into_iter()
        .map(|pair| Row {
            path: visible(short_path(pair.path)),
            side_by_side: pair.side_by_side(),
            pair,
        })
        .collect();
    let width = rows
        .iter()
        .filter(|row| row.side_by_side.is_some())
        .map(|row| row.path.chars().count())
        .filter(|width| *width <= SHORT)
        .max()
        .unwrap_or_default();
    for row in &rows {
        let pair = &row.pair;
        if let Some([from, to]) = &row.side_by_side {
            let from_style = if pair.from.is_some() { BAD } else { DIM };
            let to_style = if pair.to.is_some() { GOOD } else { DIM };
            let path = format!("{:width$}   ", row.path);
            text.line(
                indent,
                &[
                    (PLAIN, &path),
                    (from_style, from),
                    (PLAIN, " → "),
                    (to_style, to),
                    (DIM, &pair.remark),
                ],
            );
        } else {
            text.line(indent, &[(PLAIN, &row.path), (DIM, &pair.remark)]);
            let [from, to] = pair.as_texts();
            unified(text, indent + 2, &from, &to);
        }
    }
}

/// `path = value`, where the live value fits on the line.
pub(super) fn live_value(edit: &Edit) -> String {
    let path = short_path(&edit.summary.path);
    match (&edit.live, inline(edit.live.as_ref())) {
        (None, _) => format!("{path} removed"),
        (Some(_), Some(value)) => format!("{path} = {value}"),
        (Some(value), None) => format!("{path}, {}", count(in_full(value).lines().count(), "line")),
    }
}

pub(super) fn in_full(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| yaml::write(value), str::to_owned)
}

/// The value as YAML spells it, so that `3` and `"3"` differ. `None` if it needs several lines.
fn inline(value: Option<&Value>) -> Option<String> {
    match value {
        None => Some("(none)".into()),
        Some(Value::String(text)) if text == HIDDEN => Some(HIDDEN.into()),
        Some(Value::String(text)) if text.trim_end_matches('\n').contains('\n') => None,
        Some(value @ (Value::Array(_) | Value::Object(_))) => {
            let line = flow(value);
            (line.len() <= SHORT).then_some(line)
        }
        Some(scalar) => Some(flow(scalar)),
    }
}

/// The value in YAML's flow style, on one line.
fn flow(value: &Value) -> String {
    let item = |value: &Value| match value {
        Value::String(text) if text.contains(',') => value.to_string(),
        _ => flow(value),
    };
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(item).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, value)| format!("{key}: {}", item(value)))
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        scalar => yaml::write(scalar).trim_end_matches('\n').to_owned(),
    }
}

fn unified(text: &mut Text, indent: usize, from: &str, to: &str) {
    let newline_differs =
        !from.is_empty() && !to.is_empty() && from.ends_with('\n') != to.ends_with('\n');
    for hunk in lines::hunks(from, to, CONTEXT_LINES) {
        text.line(indent, &[(DIM, &hunk.header())]);
        for line in hunk.lines {
            let (style, sign, whole) = match line {
                Line::Context(whole) => (PLAIN, " ", whole),
                Line::Removed(whole) => (BAD, "-", whole),
                Line::Added(whole) => (GOOD, "+", whole),
            };
            let content = whole.trim_end_matches('\n');
            let words = content.trim_end_matches(' ');
            // Trailing spaces may be all that changed, so a changed line shows them as dots.
            let dots = match line {
                Line::Context(_) => String::new(),
                Line::Removed(_) | Line::Added(_) => "·".repeat(content.len() - words.len()),
            };
            text.line(indent, &[(style, sign), (style, words), (style, &dots)]);
            if newline_differs && !whole.ends_with('\n') {
                text.line(indent, &[(DIM, "\\ no final newline")]);
            }
        }
    }
}
