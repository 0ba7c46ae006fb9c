//! The way to one value of an object, which still holds when a list gains or loses items.

use serde_json::Value;

use crate::object::MANAGER;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Field(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    /// The item of a list that has this `name`.
    Named(String),
    Index(usize),
}

impl Field {
    /// The fields that both have, with different values.
    pub(super) fn differences(one: &Value, other: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().compare(one, other, &mut found);
        found
    }

    fn compare(self, one: &Value, other: &Value, found: &mut Vec<Self>) {
        let children: Vec<(Step, &Value)> = match one {
            _ if one == other => return,
            Value::Object(fields) => fields
                .iter()
                .map(|(key, child)| (Step::Key(key.clone()), child))
                .collect(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| match item["name"].as_str() {
                    Some(name) => (Step::Named(name.into()), item),
                    None => (Step::Index(index), item),
                })
                .collect(),
            _ => return found.push(self),
        };
        for (step, child) in children {
            if let Some(theirs) = step.get(other) {
                Self([&self.0[..], &[step]].concat()).compare(child, theirs, found);
            }
        }
    }

    pub(super) fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(object, |value, step| step.get(value))
    }

    /// Does nothing if the object lacks the field.
    pub(super) fn replace(&self, object: &mut Value, new: Value) {
        let mut steps = self.0.iter();
        if let Some(value) = steps.try_fold(object, |value, step| step.get_mut(value)) {
            *value = new;
        }
    }

    pub(super) fn is_under(&self, key: &str) -> bool {
        matches!(self.0.first(), Some(Step::Key(first)) if first == key)
    }

    /// Whether this is an annotation by which charts restart pods when their configuration changes.
    pub(super) fn is_checksum(&self) -> bool {
        let [.., Step::Key(section), Step::Key(key)] = &self.0[..] else {
            return false;
        };
        let key = key.to_lowercase();
        section == "annotations"
            && ["checksum", "hash", "sha256"]
                .iter()
                .any(|word| key.contains(word))
    }

    /// Whether someone other than manifestd has set this field of a live object.
    pub(super) fn is_edited(&self, live: &Value) -> bool {
        let entries = live["metadata"]["managedFields"]
            .as_array()
            .into_iter()
            .flatten();
        let (ours, others): (Vec<&Value>, Vec<&Value>) =
            entries.partition(|entry| entry["manager"] == MANAGER);
        let owns = |entry: &&Value| self.is_in(&entry["fieldsV1"]);
        !ours.iter().any(owns) && others.iter().any(owns)
    }

    fn is_in(&self, fields: &Value) -> bool {
        let mut steps = self.0.iter();
        let found = steps.try_fold(fields, |fields, step| match step {
            Step::Key(key) => fields.get(format!("f:{key}")),
            Step::Named(name) => {
                fields.get(format!("k:{{\"name\":{}}}", Value::from(name.as_str())))
            }
            Step::Index(_) => None,
        });
        found.is_some()
    }
}

impl Step {
    fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Named(name) => value.as_array()?.iter().find(|item| item["name"] == *name),
            Self::Index(index) => value.get(index),
        }
    }

    fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => value.get_mut(key),
            Self::Named(name) => value
                .as_array_mut()?
                .iter_mut()
                .find(|item| item["name"] == *name),
            Self::Index(index) => value.get_mut(index),
        }
    }
}
