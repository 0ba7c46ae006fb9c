//! A fault at one field of an object, and the words for the common ones. None quotes a value.

use serde_json::Value;

use super::{limits, sops};
use crate::object::{Digest, ObjectId, Origin, Problem, Provenance};
use crate::suggest::slip_for;
use crate::yaml::{self, Step};

/// The way from an object to one of its fields.
#[derive(Clone, Debug, Default)]
pub(super) struct Field(Vec<Step>);

impl Field {
    /// `keys` has dots between them, as in `spec.ports`.
    pub(super) fn named(keys: &str) -> Self {
        keys.split('.')
            .fold(Self::default(), |field, key| field.key(key))
    }

    pub(super) fn key(&self, key: &str) -> Self {
        Self([&self.0[..], &[Step::Key(key.into())]].concat())
    }

    pub(super) fn index(&self, index: usize) -> Self {
        Self([&self.0[..], &[Step::Index(index)]].concat())
    }

    pub(super) fn fault(self, message: impl Into<String>) -> Fault {
        Fault {
            field: self,
            message: message.into(),
        }
    }

    pub(super) fn unknown<'a>(&self, key: &str, known: impl IntoIterator<Item = &'a str>) -> Fault {
        let field = self.key(key);
        let advice = match slip_for(key, known) {
            Some(nearest) => format!(" (did you mean \"{nearest}\"?)"),
            None => "; remove it, or check its indentation".into(),
        };
        let message = format!("unknown field {field}{advice}");
        field.fault(message)
    }

    /// `wanted` is a type's name in OpenAPI.
    pub(super) fn mistyped(self, found: &Value, wanted: &str) -> Fault {
        let advice = match (wanted, found) {
            ("string", Value::Bool(_)) => {
                "put it in quotes (bare yes, no, on and off are booleans too)"
            }
            ("string", Value::Number(_)) => "put it in quotes",
            ("string", _) => "if it is text, put it in quotes or after `|`",
            ("array", _) => "start each item with `- `",
            ("object", _) => "write `key: value` lines under it",
            (_, Value::String(_)) => "write it without quotes or a unit",
            _ => "correct it",
        };
        let message = format!(
            "{self} must be {}, but is {}; {advice}",
            type_in_words(wanted),
            type_in_words(type_of(found))
        );
        self.fault(message)
    }
}

/// Prints as `.spec.ports[0].name`.
impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for step in &self.0 {
            match step {
                Step::Key(key) => write!(f, ".{}", key.escape_debug())?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    field: Field,
    message: String,
}

impl Fault {
    /// The line will be one in the object's own file, though a drop-in may have set the field.
    pub(super) fn after_drop_ins(mut self, provenance: &Provenance) -> Self {
        if provenance.drop_ins != Digest::default() {
            self.message
                .push_str(" (a drop-in changes this object, so look there too)");
        }
        self
    }

    /// Whether the top-level field at fault, such as `data`, has values that are still encrypted.
    pub(super) fn is_in_ciphertext(&self, object: &Value) -> bool {
        matches!(self.field.0.first(), Some(Step::Key(key)) if sops::has_ciphertext(&object[key]))
    }

    /// `text` is that of the file at `origin`, if it is at hand.
    pub(super) fn into_problem(
        self,
        id: Option<&ObjectId>,
        origin: &Origin,
        text: Option<&str>,
    ) -> Problem {
        let problem = Problem::at(origin, self.message);
        Problem {
            is_passing: false,
            line: problem
                .line
                .map(|start| text.map_or(start, |text| yaml::line_of(text, start, &self.field.0))),
            object: id.map(|id| id.scoped_offline().to_string()),
            ..problem
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    /// The API server would refuse these.
    pub(super) faults: Vec<Fault>,
    /// The API server may accept these, but they are probably slips.
    pub(super) warnings: Vec<Fault>,
}

impl Findings {
    pub(super) fn add(&mut self, fault: Fault) {
        if self.faults.len() < limits::PROBLEMS_IN_A_FILE {
            self.faults.push(fault);
        }
    }

    pub(super) fn warn(&mut self, warning: Fault) {
        if self.warnings.len() < limits::PROBLEMS_IN_A_FILE {
            self.warnings.push(warning);
        }
    }
}

/// `wanted` is a type's name in OpenAPI.
pub(super) fn has_type(value: &Value, wanted: &str) -> bool {
    wanted == type_of(value) || (wanted == "integer" && value.is_i64())
}

/// The name that OpenAPI has for the type.
fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn type_in_words(type_name: &str) -> String {
    match type_name {
        "array" => "a list".into(),
        "object" => "a map".into(),
        "integer" => "a whole number".into(),
        other => format!("a {other}"),
    }
}
