//! The path of a field, in the terms of `managedFields`.

use std::fmt;

use serde_json::Value;

use super::hash::{Digest, Hash};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    Field(String),
    /// An item of a keyed list, by the JSON of its key fields.
    Item(String),
    /// A member of a set, by its JSON.
    Member(String),
}

impl Step {
    /// Reads a key of `fieldsV1`. Its JSON is written anew, because Go escapes differently.
    pub(crate) fn parse(key: &str) -> Option<Self> {
        let canonical = |json| {
            serde_json::from_str::<Value>(json)
                .ok()
                .map(|value| value.to_string())
        };
        match key.split_once(':')? {
            ("f", name) => Some(Self::Field(name.into())),
            ("k", json) => canonical(json).map(Self::Item),
            ("v", json) => canonical(json).map(Self::Member),
            _ => None,
        }
    }

    /// The key of `fieldsV1`.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Item(json) => format!("k:{json}"),
            Self::Member(json) => format!("v:{json}"),
        }
    }

    /// A field's name; empty for a list item.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Field(name) => name,
            Self::Item(_) | Self::Member(_) => "",
        }
    }

    /// The key fields of a list item, as an object.
    pub(crate) fn item_key(&self) -> Option<Value> {
        match self {
            Self::Item(json) => serde_json::from_str(json).ok(),
            Self::Field(_) | Self::Member(_) => None,
        }
    }

    /// The step as people say it: `coredns`, `53/UDP`.
    pub(crate) fn label(&self) -> String {
        let plain = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        match self {
            Self::Field(name) => name.clone(),
            Self::Item(json) | Self::Member(json) => {
                match serde_json::from_str(json).unwrap_or_default() {
                    Value::Object(key) => key.values().map(plain).collect::<Vec<_>>().join("/"),
                    member => plain(&member),
                }
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Path(Vec<Step>);

impl Path {
    /// A path through maps alone.
    pub(crate) fn of(fields: &[&str]) -> Self {
        Self(
            fields
                .iter()
                .map(|name| Step::Field((*name).into()))
                .collect(),
        )
    }

    pub(crate) fn join(&self, step: &Step) -> Self {
        Self([self.steps(), std::slice::from_ref(step)].concat())
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The name of the last field; empty for the root and for a list item.
    pub(crate) fn name(&self) -> &str {
        self.0.last().map_or("", Step::name)
    }

    pub(crate) fn with_parents(&self) -> impl Iterator<Item = Self> {
        (1..=self.0.len()).filter_map(|length| Some(Self(self.0.get(..length)?.to_vec())))
    }

    pub(crate) fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// The digest is stored in the annotation `manifestd.io/fields`, so it must never change.
    pub(crate) fn digest(&self) -> Digest {
        Hash::of(
            self.0
                .iter()
                .map(Step::key)
                .collect::<Vec<_>>()
                .join("\0")
                .as_bytes(),
        )
        .short()
    }
}

/// `spec.template.spec.containers[coredns].image`, `metadata.labels["app.kubernetes.io/name"]`
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        for (index, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if !is_word(name) => write!(f, "[{name:?}]")?,
                Step::Field(name) if index == 0 => f.write_str(name)?,
                Step::Field(name) => write!(f, ".{name}")?,
                Step::Item(_) | Step::Member(_) => write!(f, "[{}]", step.label())?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_read_as_people_write_them() {
        let port = Step::parse(r#"k:{"protocol":"UDP","port":53}"#).unwrap();
        assert_eq!(
            Path::of(&["spec", "ports"]).join(&port).to_string(),
            "spec.ports[53/UDP]"
        );
        assert_eq!(
            Path::of(&["data", "app.conf"]).to_string(),
            r#"data["app.conf"]"#
        );
    }

    #[test]
    fn escaping_is_no_part_of_a_key() {
        assert_eq!(
            Step::parse(r#"k:{"name":"a\u0026b"}"#),
            Step::parse(r#"k:{"name":"a&b"}"#)
        );
    }
}
