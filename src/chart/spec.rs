//! The fields of a `HelmChart` and of a `HelmChartConfig`, as k3s defines them.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::object::{Digest, Hash, ObjectId};
use crate::suggest::did_you_mean;

pub(crate) const CHART_KIND: &str = "helm.cattle.io/HelmChart";
pub(crate) const CONFIG_KIND: &str = "helm.cattle.io/HelmChartConfig";

const TOP_LEVEL_FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "sops"];
const VALUE_FIELDS: [&str; 3] = ["valuesContent", "values", "valuesSecrets"];
const CHART_FIELDS: [&str; 15] = [
    "chart",
    "chartContent",
    "repo",
    "version",
    "repoCA",
    "repoCAConfigMap",
    "authSecret",
    "authPassCredentials",
    "dockerRegistrySecret",
    "insecureSkipTLSVerify",
    "plainHTTP",
    "targetNamespace",
    "createNamespace",
    "timeout",
    "set",
];

const NO_JOB: &str = "Helm runs on the node, and not in a Job";
const NO_RELEASE: &str = "manifestd applies the objects itself, and keeps no Helm release";

/// The fields that are accepted and have no effect, each with the reason.
const IDLE_FIELDS: [(&str, &str); 11] = [
    ("bootstrap", NO_JOB),
    ("jobImage", NO_JOB),
    ("backOffLimit", NO_JOB),
    ("podSecurityContext", NO_JOB),
    ("securityContext", NO_JOB),
    ("helmVersion", "the helm on the PATH renders the chart"),
    ("failurePolicy", "a failure never uninstalls a chart"),
    ("takeOwnership", "`manifestd adopt` takes objects over"),
    ("serverSide", NO_RELEASE),
    ("forceConflicts", NO_RELEASE),
    ("driver", NO_RELEASE),
];

#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub(crate) source: Source,
    pub(crate) target_namespace: String,
    pub(crate) create_namespace: bool,
    /// How long a hook may take.
    pub(crate) timeout: Option<String>,
    pub(crate) values: Values,
    pub(crate) set: BTreeMap<String, Setting>,
    /// One for each field that has no effect.
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// The archive itself, in base64.
    Content {
        base64: String,
        digest: Digest,
    },
    /// A directory or an archive, relative to the file that names it.
    Local(String),
    Remote(Box<Remote>),
}

#[derive(Clone, Debug)]
pub(crate) struct Remote {
    /// A name in `repo`, or a URL.
    pub(crate) chart: String,
    pub(crate) repo: String,
    /// A version, a range of versions, or nothing.
    pub(crate) version: String,
    pub(crate) ca: String,
    pub(crate) ca_config_map: Option<ObjectId>,
    pub(crate) auth_secret: Option<ObjectId>,
    pub(crate) registry_secret: Option<ObjectId>,
    pub(crate) pass_credentials: bool,
    pub(crate) skip_tls_verify: bool,
    pub(crate) plain_http: bool,
}

/// The three fields that both kinds have, weakest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    pub(crate) content: String,
    pub(crate) structured: Map<String, Value>,
    pub(crate) secrets: Vec<ValuesSecret>,
}

#[derive(Clone, Debug)]
pub(crate) struct ValuesSecret {
    pub(crate) id: ObjectId,
    /// The keys that hold values.
    pub(crate) keys: Vec<String>,
    pub(crate) is_optional: bool,
}

/// One entry of `set`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) enum Setting {
    /// An integer, a boolean or null, as Helm's `--set` spells it.
    Typed(String),
    Text(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct SpecError {
    /// The name of a top-level field, and that of a field below it.
    pub(crate) field: (String, Option<String>),
    pub(crate) message: String,
}

impl Spec {
    pub(crate) fn parse(chart: &Value, namespace: &str) -> Result<Self, SpecError> {
        let fields = Fields::of(chart, namespace, &CHART_FIELDS)?;
        let target = fields.text("targetNamespace")?;
        let timeout = Some(fields.text("timeout")?).filter(|timeout| !timeout.is_empty());
        if timeout
            .as_ref()
            .is_some_and(|timeout| humantime::parse_duration(timeout).is_err())
        {
            return Err(error("timeout", "must be a duration, such as 90s or 10m"));
        }
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if !target.chars().all(is_name) {
            let message = "must be the name of a namespace: lower-case letters, digits and -";
            return Err(error("targetNamespace", message));
        }
        let source = fields.source()?;
        let mut notes = fields.notes();
        if matches!(source, Source::Local(_)) && !fields.spec["version"].is_null() {
            notes.push("spec.version has no effect, because the chart is a local one".into());
        }
        Ok(Self {
            source,
            target_namespace: if target.is_empty() {
                namespace.into()
            } else {
                target
            },
            create_namespace: fields.flag("createNamespace")?,
            timeout,
            values: fields.values()?,
            set: fields.set()?,
            notes,
        })
    }
}

impl Values {
    pub(crate) fn of_config(config: &Value, namespace: &str) -> Result<Self, SpecError> {
        Fields::of(config, namespace, &[])?.values()
    }
}

impl Source {
    /// Changes when the file asks for another chart. Credentials are no part of it.
    pub(crate) fn digest(&self) -> Digest {
        match self {
            Self::Content { digest, .. } => *digest,
            Self::Local(_) => Digest::default(),
            Self::Remote(remote) => remote.digest(),
        }
    }
}

impl Remote {
    pub(crate) fn digest(&self) -> Digest {
        Hash::of_json(&(&self.chart, &self.repo, &self.version)).short()
    }

    /// The start of the name of each archive that is pulled for this source.
    pub(crate) fn archive_stem(&self) -> String {
        let hash = Hash::of_json(&self.digest()).to_string();
        hash.chars().take(16).collect()
    }

    /// The objects that a pull reads.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = &ObjectId> {
        [
            &self.ca_config_map,
            &self.auth_secret,
            &self.registry_secret,
        ]
        .into_iter()
        .flatten()
    }
}

/// The `spec` of one object.
struct Fields<'a> {
    spec: &'a Value,
    namespace: &'a str,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ValuesReference {
    name: String,
    keys: Vec<String>,
    /// In k3s this makes the Secret optional too.
    #[serde(default)]
    ignore_updates: bool,
}

impl<'a> Fields<'a> {
    /// `own` are the fields that only this kind has.
    fn of(object: &'a Value, namespace: &'a str, own: &[&str]) -> Result<Self, SpecError> {
        // No server sees this object, so a value that has slipped out of `spec` would be lost unnoticed.
        let mut top_level = object.as_object().into_iter().flat_map(Map::keys);
        if let Some(name) = top_level.find(|name| !TOP_LEVEL_FIELDS.contains(&name.as_str())) {
            return Err(SpecError {
                field: (name.clone(), None),
                message: format!(
                    "unknown field .{}; remove it, or check its indentation",
                    name.escape_debug()
                ),
            });
        }
        let spec = &object["spec"];
        let idle = IDLE_FIELDS.map(|(field, _)| field);
        let known = [own, &VALUE_FIELDS, &idle].concat();
        let mut names = spec.as_object().into_iter().flat_map(Map::keys);
        if let Some(name) = names.find(|name| !known.contains(&name.as_str())) {
            let hint = did_you_mean(name, known);
            let message = format!("is not a field of this kind{hint}; correct or remove it");
            return Err(error(name, &message));
        }
        Ok(Self { spec, namespace })
    }

    /// The words of serde are left out, since they may quote a secret value.
    fn get<T: DeserializeOwned + Default>(&self, name: &str, wanted: &str) -> Result<T, SpecError> {
        match Option::<T>::deserialize(&self.spec[name]) {
            Ok(value) => Ok(value.unwrap_or_default()),
            Err(_) => Err(error(name, &format!("must be {wanted}"))),
        }
    }

    fn text(&self, name: &str) -> Result<String, SpecError> {
        self.get(name, "text; put it in quotes, or after `|`")
    }

    fn flag(&self, name: &str) -> Result<bool, SpecError> {
        self.get(name, "true or false")
    }

    fn reference(&self, name: &str, kind: &str) -> Result<Option<ObjectId>, SpecError> {
        let reference: Option<Reference> =
            self.get(name, &format!("{{name: NAME}} of a {kind}"))?;
        Ok(reference.map(|reference| ObjectId::new("", kind, self.namespace, &reference.name)))
    }

    fn source(&self) -> Result<Source, SpecError> {
        let base64: String = self.text("chartContent")?.split_whitespace().collect();
        if !base64.is_empty() {
            let digest = Hash::of(base64.as_bytes()).short();
            return Ok(Source::Content { base64, digest });
        }
        let chart = self.text("chart")?.trim().to_owned();
        let repo = self.text("repo")?.trim().to_owned();
        if chart.is_empty() {
            let message = "is missing; give a path, a URL, or a name with `repo`";
            return Err(error("chart", message));
        }
        if repo.is_empty() && !chart.contains("://") {
            return Ok(Source::Local(chart));
        }
        let (chart, repo) = if chart.contains("://") {
            (chart, String::new())
        } else if repo.starts_with("oci://") {
            (
                format!("{}/{chart}", repo.trim_end_matches('/')),
                String::new(),
            )
        } else {
            // k3s takes `stable/web` for the chart `web` too.
            (chart.rsplit('/').next().unwrap_or_default().into(), repo)
        };
        Ok(Source::Remote(Box::new(Remote {
            chart,
            repo,
            version: self.text("version")?.trim().into(),
            ca: self.text("repoCA")?,
            ca_config_map: self.reference("repoCAConfigMap", "ConfigMap")?,
            auth_secret: self.reference("authSecret", "Secret")?,
            registry_secret: self.reference("dockerRegistrySecret", "Secret")?,
            pass_credentials: self.flag("authPassCredentials")?,
            skip_tls_verify: self.flag("insecureSkipTLSVerify")?,
            plain_http: self.flag("plainHTTP")?,
        })))
    }

    fn values(&self) -> Result<Values, SpecError> {
        let references: Vec<ValuesReference> = self.get(
            "valuesSecrets",
            "a list of Secrets, each with `name` and `keys`",
        )?;
        let secrets = references.into_iter().map(|reference| ValuesSecret {
            id: ObjectId::new("", "Secret", self.namespace, &reference.name),
            keys: reference.keys,
            is_optional: reference.ignore_updates,
        });
        Ok(Values {
            content: self.get(
                "valuesContent",
                "text; write `valuesContent: |`, or use `values`",
            )?,
            structured: self.get("values", "a map; for text, use `valuesContent`")?,
            secrets: secrets.collect(),
        })
    }

    fn set(&self) -> Result<BTreeMap<String, Setting>, SpecError> {
        let entries: Map<String, Value> = self.get("set", "a map of keys to values")?;
        let mut set = BTreeMap::new();
        for (key, value) in entries {
            // Helm would read these two as the start of another setting.
            if key
                .replace("\\,", "")
                .replace("\\=", "")
                .contains([',', '='])
                || key.ends_with('\\')
            {
                let message = format!("has the key {key:?}; put a \\ before each , and = in it");
                return Err(error("set", &message));
            }
            let setting = match value {
                Value::String(text) if is_keyword(&text) => Setting::Typed(text),
                Value::String(text) => Setting::Text(text),
                Value::Number(number) if number.is_f64() => {
                    let message = format!(
                        "has a number with a dot at {key:?}; put it in quotes, because YAML reads 1.10 as 1.1"
                    );
                    return Err(error("set", &message));
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {
                    Setting::Typed(value.to_string())
                }
                Value::Array(_) | Value::Object(_) => {
                    let message = format!("has a list or a map at {key:?}; move it to `values`");
                    return Err(error("set", &message));
                }
            };
            set.insert(key, setting);
        }
        Ok(set)
    }

    fn notes(&self) -> Vec<String> {
        IDLE_FIELDS
            .iter()
            .filter(|(field, _)| !self.spec[field].is_null())
            .map(|(field, reason)| format!("spec.{field} has no effect, because {reason}"))
            .collect()
    }
}

/// k3s passes these on as typed values, also where they are in quotes.
fn is_keyword(text: &str) -> bool {
    ["true", "false", "null"].contains(&text.to_lowercase().as_str())
}

fn error(field: &str, message: &str) -> SpecError {
    SpecError {
        field: ("spec".into(), Some(field.into())),
        message: format!("spec.{} {message}", field.escape_debug()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(spec: Value) -> Result<Spec, SpecError> {
        Spec::parse(&json!({"spec": spec}), "kube-system")
    }

    #[test]
    fn each_spelling_of_a_source_is_understood() {
        let source = |spec| match parse(spec).unwrap().source {
            Source::Content { base64, .. } => format!("content {base64}"),
            Source::Local(path) => format!("local {path}"),
            Source::Remote(remote) => format!("{} in {:?}", remote.chart, remote.repo),
        };
        for (spec, expected) in [
            (json!({"chart": "charts/web"}), "local charts/web"),
            (
                json!({"chart": "web", "chartContent": "YQ\n==\n"}),
                "content YQ==",
            ),
            (
                json!({"chart": "stable/web", "repo": "http://r"}),
                "web in \"http://r\"",
            ),
            (
                json!({"chart": "web", "repo": "oci://r/"}),
                "oci://r/web in \"\"",
            ),
            (
                json!({"chart": "http://r/w.tgz", "repo": "http://r"}),
                "http://r/w.tgz in \"\"",
            ),
        ] {
            assert_eq!(source(spec), expected);
        }
    }

    #[test]
    fn set_types_integers_booleans_and_null_and_nothing_else() {
        let set = json!({"a": 1, "b": "True", "c": null, "d": "1", "e": "1.5", "f\\.g": "x,y=z"});
        let spec = parse(json!({"chart": "c", "set": set})).unwrap();
        let typed = |text: &str| Setting::Typed(text.into());
        let text = |text: &str| Setting::Text(text.into());
        assert_eq!(
            Vec::from_iter(spec.set.into_values()),
            [
                typed("1"),
                typed("True"),
                typed("null"),
                text("1"),
                text("1.5"),
                text("x,y=z")
            ]
        );
    }

    #[test]
    fn a_slip_names_its_field_and_quotes_no_value() {
        for (spec, words) in [
            (json!({}), "spec.chart is missing"),
            (
                json!({"chart": "c", "valuesSecrets": [{"name": "a", "key": "b"}]}),
                "each with `name` and `keys`",
            ),
            (
                json!({"chart": "c", "valueContent": ""}),
                "did you mean \"valuesContent\"",
            ),
            (
                json!({"chart": "c", "valuesContent": {"a": "hunter2"}}),
                "valuesContent: |",
            ),
            (
                json!({"chart": "c", "repo": "r", "version": 1.1}),
                "spec.version must be text",
            ),
            (
                json!({"chart": "c", "createNamespace": "hunter2"}),
                "true or false",
            ),
            (
                json!({"chart": "c", "set": {"a=1,b": 2}}),
                "put a \\ before",
            ),
            (
                json!({"chart": "c", "timeout": "soon"}),
                "must be a duration",
            ),
            (
                json!({"chart": "c", "targetNamespace": "a/b"}),
                "name of a namespace",
            ),
        ] {
            let message = parse(spec).unwrap_err().message;
            assert!(
                message.contains(words) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
