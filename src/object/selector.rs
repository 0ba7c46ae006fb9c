//! Label selectors.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

pub(crate) type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selector {
    match_labels: Labels,
    match_expressions: Vec<Expression>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    /// Reads a workload's selector, or the plain map of a Service. `None` if it is empty or missing.
    pub(crate) fn of(selector: &Value) -> Option<Self> {
        let selector = Self::deserialize(selector).ok().or_else(|| {
            let match_labels = Labels::deserialize(selector).ok()?;
            Some(Self {
                match_labels,
                ..Self::default()
            })
        })?;
        (selector != Self::default()).then_some(selector)
    }

    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        let has_label = |(key, value): (&String, &String)| labels.get(key) == Some(value);
        self.match_labels.iter().all(has_label)
            && self
                .match_expressions
                .iter()
                .all(|expression| expression.matches(labels))
    }
}

impl Expression {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// The labels of an object or of a pod template.
pub(crate) fn labels_of(object: &Value) -> Labels {
    Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_match_as_in_kubernetes() {
        let labels = Labels::from([("app".into(), "web".into())]);
        let expression = |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["web"]}]});
        for (selector, expected) in [
            (json!({"app": "web"}), Some(true)),
            (json!({"matchLabels": {"app": "db"}}), Some(false)),
            (expression("app", "In"), Some(true)),
            (expression("app", "NotIn"), Some(false)),
            (expression("tier", "NotIn"), Some(true)),
            (expression("tier", "Exists"), Some(false)),
            (json!({}), None),
            (Value::Null, None),
        ] {
            assert_eq!(
                Selector::of(&selector).map(|selector| selector.matches(&labels)),
                expected,
                "{selector}"
            );
        }
    }
}
