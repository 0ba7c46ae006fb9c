//! Renders one template. `{{ value }}` prints only a marker; the value takes its place after the
//! YAML has been read, so no value can add a field.

use std::sync::{Arc, Mutex, PoisonError};

use minijinja::ErrorKind;
use serde_json::Value;

use crate::model::Facts;
use crate::settings::Settings;
use crate::yaml;

use super::images::Images;
use super::values;

/// Stands on both sides of a value's index. It is a private-use character, which YAML reads as text.
const MARK: char = '\u{e000}';

pub(super) struct Fault {
    pub(super) line: Option<u32>,
    pub(super) message: String,
}

pub(super) fn render(
    template: &str,
    settings: &Settings,
    facts: &Facts,
) -> Result<Vec<Value>, Fault> {
    let images = Images::new(settings);
    let (text, printed) =
        expand(template, &images, values::context(settings, facts)).map_err(|error| Fault {
            line: error.line().and_then(|line| line.try_into().ok()),
            message: match (error.kind(), error.detail()) {
                (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
                (kind, Some(detail)) => format!("{kind}: {detail}"),
                (kind, None) => kind.to_string(),
            },
        })?;
    let documents = yaml::read(text.as_bytes()).map_err(|error| Fault {
        line: Some(error.line),
        message: error.message,
    })?;
    let finish = |document: yaml::Document| {
        let mut object = fill(document.value, &printed).map_err(|message| Fault {
            line: Some(document.line),
            message,
        })?;
        images.apply(&mut object);
        Ok(object)
    };
    documents
        .into_iter()
        .filter(|document| !document.value.is_null())
        .map(finish)
        .collect()
}

/// The text with its markers, and the value of each.
fn expand(
    template: &str,
    images: &Images,
    context: minijinja::Value,
) -> Result<(String, Vec<Value>), minijinja::Error> {
    let mut environment = values::environment();
    let images = images.clone();
    environment.add_filter("image", move |default: &str| images.resolve(default));
    environment.add_filter("json", |value: &minijinja::Value| {
        values::from_template(value).to_string()
    });
    environment.add_function("fail", |message: String| -> Result<(), minijinja::Error> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    let printed = Arc::new(Mutex::new(Vec::new()));
    let shared = Arc::clone(&printed);
    environment.set_formatter(move |output, _, value| {
        let mut printed = shared.lock().unwrap_or_else(PoisonError::into_inner);
        write!(output, "{MARK}{}{MARK}", printed.len())?;
        printed.push(values::from_template(value));
        Ok(())
    });
    let text = environment.render_str(template, context)?;
    Ok((
        text,
        std::mem::take(&mut printed.lock().unwrap_or_else(PoisonError::into_inner)),
    ))
}

fn fill(value: Value, printed: &[Value]) -> Result<Value, String> {
    match value {
        Value::Array(items) => items.into_iter().map(|item| fill(item, printed)).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| Ok((fill_text(&key, printed)?, fill(field, printed)?)))
            .collect(),
        Value::String(text) => {
            let whole = text
                .strip_prefix(MARK)
                .and_then(|rest| lookup(rest.strip_suffix(MARK)?, printed));
            whole.map_or_else(
                || fill_text(&text, printed).map(Value::String),
                |value| Ok(value.clone()),
            )
        }
        other => Ok(other),
    }
}

/// Inside longer text, such as a Corefile, a value may not start a line of its own.
fn fill_text(text: &str, printed: &[Value]) -> Result<String, String> {
    let mut filled = String::new();
    for (index, piece) in text.split(MARK).enumerate() {
        let is_between_marks = index % 2 == 1;
        match lookup(piece, printed) {
            Some(Value::String(value)) if is_between_marks => {
                if value.contains(char::is_control) {
                    return Err(format!(
                        "the value {value:?} has a line break or control character; remove it from the settings"
                    ));
                }
                filled.push_str(value);
            }
            Some(value) if is_between_marks => filled.push_str(&value.to_string()),
            _ => filled.push_str(piece),
        }
    }
    Ok(filled)
}

fn lookup<'a>(index: &str, printed: &'a [Value]) -> Option<&'a Value> {
    printed.get(index.parse::<usize>().ok()?)
}
