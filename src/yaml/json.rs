//! Reads one JSON value off the front of a text, within the same limits as YAML.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::limits::Budget;
use super::scalar::json_number;
use super::text::line_breaks;
use crate::object::TextError as Error;

/// Splits `text` after its first value. `line` is the line on which `text` starts.
pub(super) fn split_first(text: &str, line: u32) -> Result<(&str, &str), Error> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values
        .next()
        .transpose()
        .map_err(|error| describe(&error, line))?;
    Ok(text
        .split_at_checked(values.byte_offset())
        .unwrap_or((text, "")))
}

pub(super) fn parse(text: &str, line: u32, budget: &mut Budget) -> Result<Value, Error> {
    measure(text, line, budget)?;
    let mut value = serde_json::from_str(text).map_err(|error| describe(&error, line))?;
    normalise_numbers(&mut value);
    Ok(value)
}

/// Counts values by their punctuation, so that too many are refused before any takes memory.
fn measure(text: &str, line: u32, budget: &mut Budget) -> Result<(), Error> {
    budget.start_document();
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        let mut counted = Ok(());
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'[' | b'{' => {
                depth += 1;
                counted = budget.nest(depth).and_then(|()| budget.count(1));
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' | b':' => counted = budget.count(1),
            _ => {}
        }
        counted.map_err(|message| Error::new(line + line_breaks(text.split_at(at).0), message))?;
    }
    Ok(())
}

fn normalise_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            *value = number.as_f64().map_or(Value::Null, json_number)
        }
        Value::Array(items) => {
            for item in items {
                normalise_numbers(item);
            }
        }
        Value::Object(entries) => {
            for entry in entries.values_mut() {
                normalise_numbers(entry);
            }
        }
        _ => {}
    }
}

fn describe(error: &serde_json::Error, first_line: u32) -> Error {
    let text = error.to_string();
    let cause = text.split(" at line ").next().unwrap_or_default();
    Error::new(
        first_line + error.line().saturating_sub(1) as u32,
        format!("this is not valid JSON: {cause}"),
    )
}
