//! The faults of an object that keep its whole addon from being applied.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fault::{Fault, Field, Findings};
use crate::object::ObjectId;

const METADATA_FIELDS: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Annotations under `manifestd.io/` with the values that each takes; none listed means any text.
const DIRECTIVES: [(&str, &[&str]); 14] = [
    ("helm", &["render", "controller"]),
    ("mode", &["preserve", "enforce", "create-only"]),
    ("prune", &["true", "false"]),
    ("recreate", &["true", "false"]),
    ("depends-on", &[]),
    ("chart", &[]),
    ("chart-namespace", &[]),
    ("hook-timeout", &[]),
    ("owner", &[]),
    ("hash", &[]),
    ("fields", &[]),
    ("preexisting", &[]),
    ("unmerged", &[]),
    ("restart-on-change", &["true", "false"]),
];

/// The identity of an object, if it has one that is fit for a URL.
pub(super) fn identity(object: &Value) -> Result<ObjectId, Fault> {
    let metadata = &object["metadata"];
    let text = |keys: &str, value: &'_ Value, missing: &str| match value {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::Null | Value::String(_) => {
            Err(Field::named(keys).fault(format!("{keys} is missing; {missing}")))
        }
        other => Err(Field::named(keys).mistyped(other, "string")),
    };
    let api_version = text(
        "apiVersion",
        &object["apiVersion"],
        "add it, such as `apiVersion: apps/v1`",
    )?;
    let kind = text(
        "kind",
        &object["kind"],
        "add it, such as `kind: Deployment`",
    )?;
    if !metadata.is_object() && !metadata.is_null() {
        return Err(Field::named("metadata").mistyped(metadata, "object"));
    }
    if metadata["name"].is_null() && !metadata["generateName"].is_null() {
        let message =
            format!("generateName would make a new {kind} on every pass; use `name` instead");
        return Err(Field::named("metadata.generateName").fault(message));
    }
    let name = text(
        "metadata.name",
        &metadata["name"],
        &format!("give the {kind} a name"),
    )?;
    let namespace = match &metadata["namespace"] {
        Value::Null => "",
        Value::String(namespace) => namespace,
        other => return Err(Field::named("metadata.namespace").mistyped(other, "string")),
    };
    let made_of = |text: &str, others: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    let (keys, rule) = if !made_of(group, ".-")
        || !made_of(version, "-")
        || version.is_empty()
        || group.starts_with('.')
    {
        (
            "apiVersion",
            "must be VERSION or GROUP/VERSION, such as v1 or apps/v1",
        )
    } else if !made_of(&kind, "-") {
        ("kind", "must be one word, such as ConfigMap")
    } else if name.contains("%{") {
        (
            "metadata.name",
            "has a %{NAME}% that is not set; add it to `vars` in the settings",
        )
    } else if namespace.contains("%{") {
        (
            "metadata.namespace",
            "has a %{NAME}% that is not set; add it to `vars` in the settings",
        )
    } else if matches!(&*name, "." | "..")
        || name.contains(['/', '%'])
        || name.contains("{{")
        || name.contains(char::is_control)
    {
        (
            "metadata.name",
            "may not be . or .., or contain /, %, {{ or a line break; rename the object",
        )
    } else if !made_of(namespace, "-") {
        (
            "metadata.namespace",
            "may have only letters, digits and dashes; correct it",
        )
    } else {
        return Ok(ObjectId::new(group, &kind, namespace, &name));
    };
    Err(Field::named(keys).fault(format!("{keys} {rule}")))
}

/// Every fault in the content of the object `id`.
pub(super) fn content(object: &Value, id: &ObjectId) -> Findings {
    let mut findings = Findings::default();
    findings.metadata(&object["metadata"]);
    match id.group_kind() {
        "/ConfigMap" | "/Secret" => {
            for section in ["data", "stringData", "binaryData"] {
                findings.strings_by_key(&object[section], Field::named(section));
            }
        }
        "/Service" => {
            for fault in repeated_ports(
                &object["spec"]["ports"],
                "port",
                &Field::named("spec.ports"),
            ) {
                findings.add(fault);
            }
        }
        "/Pod" => findings.pod(object, ""),
        "batch/CronJob" => findings.pod(
            &object["spec"]["jobTemplate"]["spec"]["template"],
            "spec.jobTemplate.spec.template.",
        ),
        "apps/Deployment" | "apps/DaemonSet" | "apps/StatefulSet" | "apps/ReplicaSet"
        | "batch/Job" => {
            findings.pod(&object["spec"]["template"], "spec.template.");
        }
        _ => {}
    }
    findings
}

impl Findings {
    fn metadata(&mut self, metadata: &Value) {
        for (key, _) in
            entries(metadata).filter(|(key, _)| !METADATA_FIELDS.contains(&key.as_str()))
        {
            self.add(Field::named("metadata").unknown(key, METADATA_FIELDS));
        }
        self.strings_by_key(&metadata["labels"], Field::named("metadata.labels"));
        self.strings_by_key(
            &metadata["annotations"],
            Field::named("metadata.annotations"),
        );
        for (key, value) in entries(&metadata["annotations"]) {
            let (Some(directive), Some(value)) =
                (key.strip_prefix("manifestd.io/"), value.as_str())
            else {
                continue;
            };
            let rule = match DIRECTIVES.iter().find(|(name, _)| *name == directive) {
                Some(("depends-on", _)) if value.split(',').any(|name| name.trim().is_empty()) => {
                    "must be addon names with commas between them, such as crds.yaml,coredns".into()
                }
                Some(("hook-timeout", _)) if humantime::parse_duration(value).is_err() => {
                    "must be a duration, such as 90s or 10m".into()
                }
                Some((_, allowed)) if allowed.is_empty() || allowed.contains(&value) => continue,
                Some((_, allowed)) => format!("must be one of \"{}\"", allowed.join("\", \"")),
                None => {
                    "is unknown; there are mode, prune, recreate, restart-on-change and depends-on"
                        .into()
                }
            };
            self.add(
                Field::named("metadata.annotations")
                    .key(key)
                    .fault(format!("the annotation {key} {rule}")),
            );
        }
    }

    /// `prefix` leads from the object to `pod`.
    fn pod(&mut self, pod: &Value, prefix: &str) {
        let at = |keys: &str| Field::named(&format!("{prefix}{keys}"));
        if !prefix.is_empty() {
            self.strings_by_key(&pod["metadata"]["labels"], at("metadata.labels"));
            self.strings_by_key(&pod["metadata"]["annotations"], at("metadata.annotations"));
        }
        self.strings_by_key(&pod["spec"]["nodeSelector"], at("spec.nodeSelector"));
        for list in ["initContainers", "containers"] {
            for (index, container) in items(&pod["spec"][list]) {
                self.container(container, &at("spec").key(list).index(index));
            }
        }
    }

    fn container(&mut self, container: &Value, field: &Field) {
        for list in ["command", "args"] {
            for (index, word) in items(&container[list]) {
                self.string(word, || field.key(list).index(index));
            }
        }
        let mut names = BTreeSet::new();
        for (index, variable) in items(&container["env"]) {
            let here = || field.key("env").index(index);
            self.string(&variable["value"], || here().key("value"));
            if let Some(name) = variable["name"].as_str()
                && !names.insert(name)
            {
                self.warn(here().fault(format!(
                    "the env name {name} is set twice in {field}; remove one (the last counts)"
                )));
            }
        }
        for warning in repeated_ports(&container["ports"], "containerPort", &field.key("ports")) {
            self.warn(warning);
        }
    }

    fn strings_by_key(&mut self, map: &Value, field: Field) {
        match map {
            Value::Object(map) => {
                for (key, value) in map {
                    self.string(value, || field.key(key));
                }
            }
            Value::Null => {}
            other => self.add(field.mistyped(other, "object")),
        }
    }

    fn string(&mut self, value: &Value, field: impl FnOnce() -> Field) {
        if !value.is_string() && !value.is_null() {
            self.add(field().mistyped(value, "string"));
        }
    }
}

fn repeated_ports(ports: &Value, number_key: &str, field: &Field) -> Vec<Fault> {
    let mut seen = BTreeSet::new();
    let mut faults = Vec::new();
    for (index, port) in items(ports) {
        let protocol = port["protocol"].as_str().unwrap_or("TCP");
        if let Some(number) = port[number_key].as_i64()
            && !seen.insert((number, protocol))
        {
            faults.push(field.index(index).fault(format!(
                "the port {number}/{protocol} is listed twice in {field}; remove one, or change its protocol"
            )));
        }
    }
    faults
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}
