//! A value inside an object, with the way to it, and the checks that any field can have. An absent field passes them all.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::syntax::Syntax;
use crate::source::fault::{Fault, Field, Findings};
use crate::suggest::slip_for;

pub(super) struct Node<'a> {
    pub(super) value: &'a Value,
    field: Field,
}

impl<'a> Node<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self {
            value,
            field: Field::default(),
        }
    }

    pub(super) fn get(&self, key: &str) -> Self {
        Self {
            value: &self.value[key],
            field: self.field.key(key),
        }
    }

    pub(super) fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items
            .map(|(index, value)| Self {
                value,
                field: self.field.index(index),
            })
            .collect()
    }

    pub(super) fn entries(&self) -> Vec<(&'a str, Self)> {
        let keys = self
            .value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        keys.map(|key| (key.as_str(), self.get(key))).collect()
    }

    /// The server takes an empty string for an absent one.
    pub(super) fn text(&self) -> Option<&'a str> {
        self.value.as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn is_empty(&self) -> bool {
        match self.value {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            _ => false,
        }
    }

    /// `rest` goes on a sentence that starts with the field.
    pub(super) fn fault(&self, rest: &str) -> Fault {
        self.field.clone().fault(format!("{} {rest}", self.field))
    }

    pub(super) fn require(&self, findings: &mut Findings) {
        if self.is_empty() {
            findings.add(self.fault("is missing; add it"));
        }
    }

    /// `wanted` is a type's name in OpenAPI.
    pub(super) fn check_type(&self, wanted: &str, findings: &mut Findings) {
        if !self.value.is_null() && !crate::source::fault::has_type(self.value, wanted) {
            findings.add(self.field.clone().mistyped(self.value, wanted));
        }
    }

    pub(super) fn check_syntax(&self, syntax: Syntax, findings: &mut Findings) {
        self.check_type("string", findings);
        if self.text().is_some_and(|text| !syntax.allows(text)) {
            findings.add(self.fault(&format!("must be {}", syntax.description())));
        }
    }

    pub(super) fn check_keys(&self, syntax: Syntax, findings: &mut Findings) {
        for (key, entry) in self.entries() {
            if !syntax.allows(key) {
                findings
                    .add(entry.fault(&format!("has a key that is not {}", syntax.description())));
            }
        }
    }

    pub(super) fn check_choice(&self, choices: &[&str], findings: &mut Findings) {
        self.check_type("string", findings);
        if self.text().is_some_and(|text| !choices.contains(&text)) {
            findings.add(self.fault(&format!("must be one of {}", choices.join(", "))));
        }
    }

    pub(super) fn check_range(&self, range: RangeInclusive<i64>, findings: &mut Findings) {
        self.check_type("integer", findings);
        if self
            .value
            .as_i64()
            .is_some_and(|number| !range.contains(&number))
        {
            findings.add(self.fault(&format!(
                "must be from {} to {}",
                range.start(),
                range.end()
            )));
        }
    }

    /// For a map whose fields are all in `known`, which has spaces between them.
    pub(super) fn check_fields(&self, known: &str, findings: &mut Findings) {
        for key in self.other_fields(known) {
            findings.add(self.field.unknown(key, known.split(' ')));
        }
    }

    /// For a map to which Kubernetes still adds fields: only a slip for a known one is refused.
    pub(super) fn check_spelling(&self, known: &str, findings: &mut Findings) {
        self.check_type("object", findings);
        for key in self.other_fields(known) {
            if slip_for(key, known.split(' ')).is_some() {
                findings.add(self.field.unknown(key, known.split(' ')));
            }
        }
    }

    fn other_fields(&self, known: &str) -> Vec<&'a str> {
        let fields = self.value.as_object().into_iter().flatten();
        fields
            .filter(|(key, value)| !value.is_null() && !known.split(' ').any(|name| name == *key))
            .map(|(key, _)| key.as_str())
            .collect()
    }
}

/// The items of a list such as `volumes` each need a name of their own.
pub(super) fn check_names(items: &[Node<'_>], findings: &mut Findings) {
    let mut seen = BTreeSet::new();
    for name in items.iter().map(|item| item.get("name")) {
        name.check_syntax(Syntax::DnsLabel, findings);
        if name.text().is_some_and(|text| !seen.insert(text)) {
            findings.add(
                name.fault("is the same name as that of an item before it; remove or rename one"),
            );
        }
    }
}
