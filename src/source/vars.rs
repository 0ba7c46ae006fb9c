//! Replaces `%{NAME}%` inside string values. It works on parsed values, so a value can never become YAML.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::object::{Digest, Hash};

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
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, vars, used)),
        Value::Object(entries) => entries
            .values_mut()
            .for_each(|entry| visit(entry, vars, used)),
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
}
