//! What a scalar means to kubectl, which reads YAML 1.1 with Go's numbers and then converts it to JSON.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// A scalar without quotes or a tag.
    pub(super) fn plain(text: &str) -> Self {
        Self::typed(text).unwrap_or_else(|| Self::Text(text.into()))
    }

    /// What `text` is without quotes, unless that is a string.
    pub(super) fn typed(text: &str) -> Option<Self> {
        Some(match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => return number(text),
        })
    }

    /// A scalar tagged `!!tag`.
    pub(super) fn tagged(tag: &str, text: &str) -> Result<Self, String> {
        match (tag, Self::plain(text)) {
            ("null", value @ Self::Null)
            | ("bool", value @ Self::Bool(_))
            | ("int", value @ Self::Integer(_))
            | ("float", value @ Self::Float(_)) => Ok(value),
            ("float", Self::Integer(integer)) => Ok(Self::Float(integer as f64)),
            ("null" | "bool" | "int" | "float", _) => {
                Err(format!("this value is not a !!{tag}; remove the tag"))
            }
            ("binary", _) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok();
                let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
                text.map(Self::Text).ok_or_else(|| {
                    "this !!binary value is not base64 of UTF-8 text; put it under binaryData, without the tag".into()
                })
            }
            _ => Ok(Self::Text(text.into())),
        }
    }

    pub(super) fn into_value(self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Integer(value) => {
                i64::try_from(value).map_or_else(|_| json_number(value as f64), Value::from)
            }
            Self::Float(value) if value.is_finite() => json_number(value),
            Self::Float(_) => {
                return Err("JSON has no .inf or .nan; put the value in quotes".into());
            }
            Self::Text(text) => text.into(),
        })
    }

    /// JSON's keys are strings, so `on:` is the key `true` and `010:` the key `8`.
    pub(super) fn into_key(self) -> Result<String, String> {
        Ok(match self {
            Self::Null => {
                return Err("this key is empty or null; name it, or put it in quotes".into());
            }
            Self::Bool(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => float_key(value as f32),
            Self::Text(text) => text,
        })
    }
}

/// Go prints a whole float without a fraction, and reads that back as an integer.
pub(super) fn json_number(value: f64) -> Value {
    value
        .to_string()
        .parse::<i64>()
        .map_or_else(|_| value.into(), Value::from)
}

fn number(text: &str) -> Option<Scalar> {
    match text.bytes().next()? {
        b'.' => {
            let digit = |c: char| c.is_ascii_digit();
            // Here Go allows an underscore only between two digits.
            for (at, _) in text.match_indices('_') {
                let before = text.split_at(at).0;
                let after = text.split_at(at + 1).1;
                if !before.ends_with(digit) || !after.starts_with(digit) {
                    return None;
                }
            }
            float(&text.replace('_', ""))
        }
        b'+' | b'-' | b'0'..=b'9' => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Scalar> {
    if let Some(Ok(value)) = text
        .strip_prefix("0b")
        .map(|signed| i64::from_str_radix(signed, 2))
    {
        return Some(Scalar::Integer(value.into()));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a second sign here, and Go does not.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    };
    // Only a number without a sign may go beyond 63 bits.
    let has_sign = unsigned.len() < text.len();
    if has_sign && i64::try_from(value).is_err() {
        return None;
    }
    Some(Scalar::Integer(value))
}

/// A float that overflows is a string, as are `+inf` and `-nan`.
fn float(text: &str) -> Option<Scalar> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .map(Scalar::Float)
}

/// Formats a float as Go's `%g` does.
fn float_key(value: f32) -> String {
    if !value.is_finite() {
        return value
            .to_string()
            .replace("inf", ".inf")
            .replace("NaN", ".nan");
    }
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => value.to_string(),
    }
}
