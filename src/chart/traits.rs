//! What the files of a chart show of the things that it reads besides its values.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const API_VERSIONS: &str = ".APIVersions";

#[derive(Debug, Default)]
pub(crate) struct Traits {
    /// The version in the chart's own `Chart.yaml`.
    pub(crate) version: String,
    pub(crate) uses_lookup: bool,
    /// A template may call `now`, so two runs in the same second do not show all that varies.
    pub(crate) may_read_clock: bool,
    /// A schema refers to another document, which Helm would fetch.
    pub(crate) has_outside_schema: bool,
    /// The arguments of `.APIVersions.Has "…"`.
    asked: BTreeSet<String>,
    /// `.APIVersions` is used in some other way, so any name in the chart may be asked for.
    asks_indirectly: bool,
    /// The first part of every word that may be an API version.
    mentioned_groups: BTreeSet<String>,
}

/// The APIs whose presence may change what a chart renders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Questions {
    /// Such as `policy/v1` or `policy/v1/PodDisruptionBudget`.
    apis: BTreeSet<String>,
    /// Every version and kind of these groups counts.
    groups: BTreeSet<String>,
}

impl Traits {
    /// Takes in a template or values, which `tpl` can make a template of.
    pub(crate) fn add_template(&mut self, text: &str) {
        self.uses_lookup |= text.contains("lookup ");
        self.may_read_clock |= ["now |", "now|", "now)", "now }", "now}", "now -}"]
            .iter()
            .any(|call| text.contains(call));
        for after in text.split(API_VERSIONS).skip(1) {
            match literal_argument(after) {
                Some(api) => {
                    self.asked.insert(api.into());
                }
                None => self.asks_indirectly = true,
            }
        }
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
        for (at, _) in text.match_indices("/v") {
            let group = text.split_at(at).0.rsplit(|c| !is_in_name(c)).next();
            self.mentioned_groups.extend(group.map(Into::into));
        }
    }

    pub(crate) fn add_schema(&mut self, schema: &Value) {
        self.has_outside_schema |= refers_outside(schema);
    }

    pub(crate) fn questions(&self) -> Questions {
        Questions {
            apis: self.asked.clone(),
            groups: if self.asks_indirectly {
                self.mentioned_groups.clone()
            } else {
                BTreeSet::new()
            },
        }
    }
}

impl Questions {
    pub(crate) fn asks_for(&self, api: &str) -> bool {
        self.apis.contains(api) || self.groups.contains(group_of(api))
    }

    pub(crate) fn concerns(&self, group: &str) -> bool {
        self.groups.contains(group) || self.apis.iter().any(|api| group_of(api) == group)
    }

    /// Those of `served` that the chart asks for. A group that is `down` keeps its `earlier` answers.
    pub(crate) fn answers(
        &self,
        served: &BTreeSet<String>,
        down: &BTreeSet<String>,
        earlier: &BTreeSet<String>,
    ) -> BTreeSet<String> {
        let unknown = earlier.iter().filter(|api| down.contains(group_of(api)));
        let apis = served.iter().chain(unknown);
        apis.filter(|api| self.asks_for(api)).cloned().collect()
    }
}

fn group_of(api: &str) -> &str {
    api.split('/').next().unwrap_or_default()
}

/// `x` of `.Has "x"`.
fn literal_argument(text: &str) -> Option<&str> {
    let quoted = text.strip_prefix(".Has")?.trim_start().strip_prefix('"')?;
    Some(quoted.split_once('"')?.0)
}

fn refers_outside(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(refers_outside),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| match (key.as_str(), value) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                    !target.starts_with('#')
                }
                ("$schema", Value::String(url)) => !is_built_in_draft(url),
                _ => refers_outside(value),
            }),
        _ => false,
    }
}

/// Helm has these drafts of JSON Schema built in, and fetches any other.
fn is_built_in_draft(url: &str) -> bool {
    let path = url.trim_end_matches('#').split_once("://json-schema.org/");
    let drafts = [
        "schema",
        "draft-04/schema",
        "draft-06/schema",
        "draft-07/schema",
        "draft/2019-09/schema",
        "draft/2020-12/schema",
    ];
    path.is_some_and(|(scheme, path)| matches!(scheme, "http" | "https") && drafts.contains(&path))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(items: &[&str]) -> BTreeSet<String> {
        items.iter().map(ToString::to_string).collect()
    }

    fn questions(template: &str) -> Questions {
        let mut traits = Traits::default();
        traits.add_template(template);
        traits.questions()
    }

    #[test]
    fn only_the_apis_that_a_chart_may_ask_for_count() {
        let served = set(&["a.io/v1", "a.io/v1/A", "b.io/v1", "c.io/v1"]);
        let answers = |template| questions(template).answers(&served, &set(&[]), &set(&[]));
        assert_eq!(answers("apiVersion: a.io/v1"), set(&[]));
        assert_eq!(
            answers("b.io/v1 {{ .Capabilities.APIVersions.Has \"a.io/v1\" }}"),
            set(&["a.io/v1"])
        );
        assert_eq!(
            answers("{{ $v := \"a.io/v2\" }}{{ .Capabilities.APIVersions.Has $v }}"),
            set(&["a.io/v1", "a.io/v1/A"])
        );
    }

    #[test]
    fn an_api_that_is_down_still_counts() {
        let questions = questions(".Capabilities.APIVersions.Has \"a.io/v1/A\"");
        let earlier = set(&["a.io/v1/A"]);
        assert_eq!(
            questions.answers(&set(&[]), &set(&["a.io"]), &earlier),
            earlier
        );
        assert_eq!(questions.answers(&set(&[]), &set(&[]), &earlier), set(&[]));
    }

    #[test]
    fn a_schema_is_outside_only_if_helm_would_fetch_something() {
        let draft = "http://json-schema.org/draft-07/schema#";
        assert!(!refers_outside(
            &json!({"$schema": draft, "a": {"$ref": "#/$defs/a"}})
        ));
        assert!(refers_outside(
            &json!({"allOf": [{"$ref": "other.json#/a"}]})
        ));
        assert!(refers_outside(&json!({"$schema": "http://127.0.0.1/meta"})));
    }
}
