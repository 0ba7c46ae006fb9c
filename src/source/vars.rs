//! Replaces `%{NAME}%` inside string values. It works on parsed values, so a value can never become YAML.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fault::{Fault, Field};
use crate::object::{Digest, Hash};
use crate::suggest::did_you_mean;

/// k3s and its Helm controller fill these in themselves.
const K3S_NAMES: [&str; 9] = [
    "CLUSTER_DNS",
    "CLUSTER_DNS_IPFAMILYPOLICY",
    "CLUSTER_DNS_LIST",
    "CLUSTER_DOMAIN",
    "DEFAULT_LOCAL_STORAGE_PATH",
    "KUBERNETES_API",
    "PREFERRED_ADDRESS_TYPES",
    "SYSTEM_DEFAULT_REGISTRY",
    "SYSTEM_DEFAULT_REGISTRY_RAW",
];

pub(super) type Vars = BTreeMap<String, String>;

/// Returns a digest of the variables that `value` used.
pub(super) fn substitute(value: &mut Value, vars: &Vars) -> Digest {
    let mut used = BTreeMap::new();
    if !vars.is_empty() {
        visit(value, vars, &mut used);
    }
    if used.is_empty() {
        Digest::default()
    } else {
        Hash::of_json(&used).short()
    }
}

fn visit<'v>(value: &mut Value, vars: &'v Vars, used: &mut BTreeMap<&'v String, &'v String>) {
    match value {
        Value::String(text) if text.contains("%{") => *text = expand(text, vars, used),
        Value::Array(items) => {
            for item in items {
                visit(item, vars, used);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                visit(field, vars, used);
            }
        }
        _ => {}
    }
}

fn expand<'v>(text: &str, vars: &'v Vars, used: &mut BTreeMap<&'v String, &'v String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("%{") {
        let (name, tail) = after.split_at(after.find(['{', '}']).unwrap_or(after.len()));
        rest = match (vars.get_key_value(name), tail.strip_prefix("}%")) {
            (Some((name, value)), Some(tail)) => {
                used.insert(name, value);
                expanded.extend([before, value]);
                tail
            }
            _ => {
                expanded.extend([before, "%{"]);
                after
            }
        };
    }
    expanded + rest
}

/// A `%{NAME}%` that nothing replaces.
pub(super) struct Undefined {
    pub(super) name: String,
    field: Field,
}

impl Undefined {
    pub(super) fn fault(&self, vars: &Vars) -> Fault {
        self.fault_about(&format!("%{{{}}}%", self.name), vars)
    }

    /// For encrypted input, no part of which may be shown or stored.
    pub(super) fn fault_without_name(&self, vars: &Vars) -> Fault {
        self.fault_about("a %{NAME}%", vars)
    }

    fn fault_about(&self, reference: &str, vars: &Vars) -> Fault {
        let hint = did_you_mean(self.name.trim(), vars.keys().map(String::as_str));
        let message = format!(
            "{} has {reference}, which is not set{hint}; correct it, or add it to `vars` in the settings",
            self.field
        );
        self.field.clone().fault(message)
    }
}

/// The first use of each undefined name in an object whose variables are already replaced.
pub(super) fn undefined(object: &Value, vars: &Vars) -> Vec<Undefined> {
    let mut found = BTreeMap::new();
    find_references(object, &Field::default, &mut found);
    let is_known = |name: &str| {
        // The value of a variable is plain text, whatever it looks like.
        let is_from_value = vars
            .values()
            .any(|value| references(value).any(|other| other == name));
        vars.contains_key(name) || K3S_NAMES.contains(&name) || is_from_value
    };
    found
        .into_iter()
        .filter(|(name, _)| !is_known(name))
        .map(|(name, field)| Undefined {
            name: name.into(),
            field,
        })
        .collect()
}

/// `field` is called only for a string with a reference, since few have one.
fn find_references<'a>(
    value: &'a Value,
    field: &dyn Fn() -> Field,
    found: &mut BTreeMap<&'a str, Field>,
) {
    match value {
        Value::String(text) if text.contains("%{") => {
            for name in references(text) {
                found.entry(name).or_insert_with(field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find_references(item, &|| field().index(index), found);
            }
        }
        Value::Object(fields) => {
            for (key, child) in fields {
                find_references(child, &|| field().key(key), found);
            }
        }
        _ => {}
    }
}

/// The name in each `%{NAME}%`. In a Grok pattern such as `%{SPACE}%{WORD}`, the second `%` opens the next part and
/// closes nothing.
fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split("%{").skip(1).filter_map(|rest| {
        let (name, _) = rest.split_once("}%")?;
        let word = name.trim_matches(' ');
        let is_name = !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        is_name.then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn known_names_are_replaced_once_and_in_values_only() {
        let vars = Vars::from([("A".into(), "%{B}%".into()), ("B".into(), "1".into())]);
        let mut value = json!({"%{B}%": ["%{A}%%{B}%", "%{B}%", "%{%{B}%}%", "%{OTHER}% %{B} %{"]});
        assert_ne!(substitute(&mut value, &vars), Digest::default());
        assert_eq!(
            value,
            json!({"%{B}%": ["%{B}%1", "1", "%{1}%", "%{OTHER}% %{B} %{"]})
        );
        assert_eq!(
            substitute(&mut json!("%{OTHER}%"), &vars),
            Digest::default()
        );
    }

    #[test]
    fn only_what_is_meant_as_a_variable_is_undefined() {
        let vars = Vars::from([("SITE".into(), "%{LITERAL}%".into())]);
        for (text, expected) in [
            ("https://%{SIET}%.example", &["SIET"][..]),
            ("%{A}%%{B}% %{A}%", &["A", "B"]),
            ("%{ SITE }%", &[" SITE "]),
            ("%{KUBERNETES_API}% %{LITERAL}%", &[]),
            ("%{SPACE}%{WORD:verb}%{GREEDYDATA}", &[]),
            ("%{Referer}i %{}% %{a b}%", &[]),
        ] {
            let found = undefined(&json!({"k": [text]}), &vars);
            let names: Vec<_> = found.iter().map(|undefined| &undefined.name).collect();
            assert_eq!(names, expected, "{text}");
        }
    }
}
