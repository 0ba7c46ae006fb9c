//! A fault at one field of an object, and the words for the common ones. None quotes a value.

use serde_json::Value;

use crate::object::{ObjectId, Origin, Problem};
use crate::suggest::slip_for;
use crate::yaml::{self, Step};

/// The way from an object to one of its fields.
#[derive(Clone, Debug, Default)]
pub(super) struct Field(Vec<Step>);

impl Field {
    /// From keys with dots between them.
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
        let mend = match slip_for(key, known) {
            Some(nearest) => format!(" (did you mean \"{nearest}\"?)"),
            None => "; remove it, or check its indentation".into(),
        };
        let message = format!("unknown field {field}{mend}");
        field.fault(message)
    }

    /// `wanted` is a type's name in OpenAPI.
    pub(super) fn mistyped(self, found: &Value, wanted: &str) -> Fault {
        let mend = match (wanted, found) {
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
            "{self} must be {}, but is {}; {mend}",
            spoken(wanted),
            spoken(type_of(found))
        );
        self.fault(message)
    }
}

/// `.spec.ports[0].name`
impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, ".{}", key.escape_debug()),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    field: Field,
    message: String,
}

impl Fault {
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

/// As OpenAPI names it.
pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn spoken(type_name: &str) -> String {
    match type_name {
        "array" => "a list".into(),
        "object" => "a map".into(),
        "integer" => "a whole number".into(),
        other => format!("a {other}"),
    }
}
