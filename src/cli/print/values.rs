//! A field's two values: side by side where they are short, else as a unified diff.

use diffy::{DiffOptions, Line};
use serde_json::Value;

use super::text::{BAD, DIM, GOOD, PLAIN, Text, visible};
use super::words::{count, short_path, who_and_when};
use crate::report::{Edit, FieldChange, HIDDEN};
use crate::yaml;

/// The longest map or list that stays on one line, and the widest column of paths.
const SHORT: usize = 60;

/// `None` is a field that is absent.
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

    fn side_by_side(&self) -> Option<(String, String)> {
        let (from, to) = (inline(self.from)?, inline(self.to)?);
        match (from.rsplit_once('/'), to.rsplit_once('/')) {
            (Some((a, from)), Some((b, to)))
                if a == b && self.path.ends_with(".image") && !a.starts_with('"') =>
            {
                Some((format!("…/{from}"), format!("…/{to}")))
            }
            _ => Some((from, to)),
        }
    }
}

pub(super) fn pairs<'a>(text: &mut Text, indent: usize, pairs: impl IntoIterator<Item = Pair<'a>>) {
    let rows: Vec<_> = pairs
        .into_iter()
        .map(|pair| (visible(short_path(pair.path)), pair.side_by_side(), pair))
        .collect();
    let widths = rows
        .iter()
        .filter(|(_, short, _)| short.is_some())
        .map(|(path, ..)| path.chars().count());
    let width = widths
        .filter(|width| *width <= SHORT)
        .max()
        .unwrap_or_default();
    for (path, short, pair) in rows {
        if let Some((from, to)) = short {
            let (old, new) = (
                if pair.from.is_some() { BAD } else { DIM },
                if pair.to.is_some() { GOOD } else { DIM },
            );
            let path = format!("{path:width$}   ");
            text.line(
                indent,
                &[
                    (PLAIN, &path),
                    (old, &from),
                    (PLAIN, " → "),
                    (new, &to),
                    (DIM, &pair.remark),
                ],
            );
        } else {
            text.line(indent, &[(PLAIN, &path), (DIM, &pair.remark)]);
            // Text that takes the place of a map is quoted, or the two could read the same.
            let as_text = [pair.from, pair.to]
                .into_iter()
                .flatten()
                .all(Value::is_string);
            let long = |value: &Value| {
                value
                    .as_str()
                    .filter(|_| as_text)
                    .map_or_else(|| yaml::write(value), str::to_owned)
            };
            unified(
                text,
                indent + 2,
                &pair.from.map(long).unwrap_or_default(),
                &pair.to.map(long).unwrap_or_default(),
            );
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

/// As YAML spells it, so that `3` and `"3"` differ. `None` if it needs several lines.
fn inline(value: Option<&Value>) -> Option<String> {
    match value {
        None => Some("(none)".into()),
        Some(Value::String(text)) if text == HIDDEN => Some(HIDDEN.into()),
        Some(Value::String(text)) if text.trim_end_matches('\n').contains('\n') => None,
        Some(value @ (Value::Array(_) | Value::Object(_))) => {
            Some(flow(value)).filter(|line| line.len() <= SHORT)
        }
        Some(scalar) => Some(flow(scalar)),
    }
}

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
    let patch = DiffOptions::new().set_context_len(2).create_patch(from, to);
    let newline_differs =
        !from.is_empty() && !to.is_empty() && from.ends_with('\n') != to.ends_with('\n');
    for hunk in patch.hunks() {
        text.line(
            indent,
            &[(
                DIM,
                &format!("@@ -{} +{} @@", hunk.old_range(), hunk.new_range()),
            )],
        );
        for line in hunk.lines() {
            let (style, sign, line) = match *line {
                Line::Context(line) => (PLAIN, " ", line),
                Line::Delete(line) => (BAD, "-", line),
                Line::Insert(line) => (GOOD, "+", line),
            };
            let content = line.trim_end_matches('\n');
            let words = content.trim_end_matches(' ');
            let trailing_spaces = "·".repeat(if sign == " " {
                0
            } else {
                content.len() - words.len()
            });
            text.line(
                indent,
                &[(style, sign), (style, words), (style, &trailing_spaces)],
            );
            if newline_differs && !line.ends_with('\n') {
                text.line(indent, &[(DIM, "\\ no final newline")]);
            }
        }
    }
}
