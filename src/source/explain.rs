//! Turns a cluster's refusal of an object into the line at fault and its mend.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::fault::{self, Fault, Field};
use super::{file, sops};
use crate::object::{Manifest, Problem, Rejection, Schema, Shape};
use crate::report::HIDDEN;
use crate::suggest::slip_for;
use crate::yaml;

/// The groups that kinds have left, which discovery cannot connect with their new ones.
const MOVED: [(&str, &str); 5] = [
    ("extensions/DaemonSet", "apps/v1"),
    ("extensions/Deployment", "apps/v1"),
    ("extensions/ReplicaSet", "apps/v1"),
    ("extensions/Ingress", "networking.k8s.io/v1"),
    ("extensions/NetworkPolicy", "networking.k8s.io/v1"),
];

/// Common built-in kinds, to catch a slip in the kind or a forgotten group.
const BUILT_IN: [(&str, &[&str]); 7] = [
    (
        "v1",
        &[
            "ConfigMap",
            "Namespace",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "Pod",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
    ),
    (
        "apps/v1",
        &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
    ),
    ("batch/v1", &["CronJob", "Job"]),
    (
        "networking.k8s.io/v1",
        &["Ingress", "IngressClass", "NetworkPolicy"],
    ),
    ("policy/v1", &["PodDisruptionBudget"]),
    (
        "rbac.authorization.k8s.io/v1",
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
    ),
    ("storage.k8s.io/v1", &["StorageClass"]),
];

/// Blocks, to read the object's file. Never quotes a Secret, or a file that is encrypted.
pub(crate) fn explain(
    object: &Manifest,
    rejection: &Rejection,
    schema: Option<&Schema>,
) -> Problem {
    problem(object, rejection, schema, object.id.is_secret())
}

/// The same for an object of an addon with any encrypted input, all of whose values are secret.
pub(crate) fn explain_sealed(
    object: &Manifest,
    rejection: &Rejection,
    schema: Option<&Schema>,
) -> Problem {
    problem(object, rejection, schema, true)
}

fn problem(
    object: &Manifest,
    rejection: &Rejection,
    schema: Option<&Schema>,
    secret: bool,
) -> Problem {
    let bytes = object
        .origin
        .path
        .as_deref()
        .and_then(|path| file::read_regular(path).ok())
        .map(|(bytes, _)| bytes);
    let text = bytes.as_deref().and_then(|bytes| yaml::decode(bytes).ok());
    let fault = match rejection {
        Rejection::KindNotServed { served } => not_served(object, served),
        Rejection::NoNamespace(namespace) => Field::named("metadata.namespace").fault(format!(
            "the namespace {namespace} does not exist; declare a Namespace of that name in any file, or create it"
        )),
        Rejection::Immutable { field } => Field::named(field.trim_start_matches('.')).fault(format!(
            "{field} cannot change in place; undo the change, or annotate the object{} with \
             manifestd.io/recreate: \"true\" to have it deleted and created anew",
            if object.origin.path.is_none() { " by a drop-in" } else { "" }
        )),
        Rejection::Refused { code, message } => {
            let value = object.value();
            let against_schema = schema.filter(|_| matches!(code, 400 | 422 | 500));
            against_schema
                .and_then(|schema| misfit(&value, schema.root(), &Field::default()))
                .unwrap_or_else(|| refused(message, &value, secret || text.as_deref().is_some_and(sops::is_encrypted)))
        }
    };
    fault.into_problem(Some(&object.id), &object.origin, text.as_deref())
}

fn not_served(object: &Manifest, served: &[String]) -> Fault {
    let (api_version, kind, group) = (&*object.api_version, object.id.kind(), object.id.group());
    let moved = MOVED
        .iter()
        .find(|(old, _)| *old == object.id.group_kind())
        .map(|(_, new)| *new);
    let built_in = slip_for(
        kind,
        BUILT_IN.iter().flat_map(|(_, kinds)| kinds.iter().copied()),
    )
    .filter(|_| {
        !group.contains('.')
            || group.ends_with(".k8s.io") && BUILT_IN.iter().any(|(it, _)| *it == api_version)
    })
    .and_then(|meant| {
        BUILT_IN
            .iter()
            .find(|(_, kinds)| kinds.contains(&meant))
            .map(|(version, _)| (*version, meant))
    });
    let mend = match (served.first().map(String::as_str).or(moved), built_in) {
        (Some(successor), _) => format!("use apiVersion: {successor}, and check the fields that changed with it"),
        (_, Some((version, meant))) => format!("did you mean apiVersion: {version}, kind: {meant}?"),
        _ if group == "helm.cattle.io" => {
            "it needs the Helm controller of k3s or rke2; install helm-controller, or put the output of `helm template` here".into()
        }
        _ if kind == "PodSecurityPolicy" => {
            "it was removed in Kubernetes 1.25; use the pod-security.kubernetes.io labels on the Namespace".into()
        }
        _ => "put its CustomResourceDefinition in any file, or check the spelling; it is applied once that exists".into(),
    };
    Field::named("apiVersion").fault(format!(
        "this cluster does not serve {kind} in {api_version}; {mend}"
    ))
}

/// The first place where `value` does not fit its schema.
fn misfit(value: &Value, shape: Shape<'_>, field: &Field) -> Option<Fault> {
    let fits = |wanted: &&str| {
        *wanted == fault::type_of(value) || (*wanted == "integer" && value.is_i64())
    };
    if let Some(wanted) = shape
        .type_name()
        .filter(|wanted| !value.is_null() && !fits(wanted))
    {
        return Some(field.clone().mistyped(value, wanted));
    }
    match value {
        Value::Object(entries) => {
            let known = shape.known_fields();
            entries.iter().find_map(|(key, child)| match &known {
                Some(known) if !known.contains(&key.as_str()) => {
                    Some(field.unknown(key, known.iter().copied()))
                }
                _ => misfit(child, shape.field(key), &field.key(key)),
            })
        }
        Value::Array(items) => {
            let mut seen = BTreeSet::new();
            let repeat = shape
                .children(value)
                .into_iter()
                .flatten()
                .position(|(step, _)| !seen.insert(step));
            let within = items
                .iter()
                .enumerate()
                .find_map(|(index, it)| misfit(it, shape.item(), &field.index(index)));
            within.or_else(|| {
                let item = field.index(repeat?);
                let message = format!(
                    "{item} has the same name or key as an item before it; remove or rename one"
                );
                Some(item.fault(message))
            })
        }
        _ => None,
    }
}

/// The server's words, at the field that they start with: `Deployment.apps "web" is invalid: spec.replicas: ...`.
fn refused(message: &str, object: &Value, secret: bool) -> Fault {
    let causes = message
        .split_once(" is invalid: ")
        .map(|(_, causes)| causes);
    let path = causes
        .and_then(|causes| causes.trim_start_matches('[').split_once(": "))
        .map_or("", |(path, _)| path);
    let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let field = steps.fold(Field::default(), |field, step| {
        step.parse()
            .map_or_else(|_| field.key(step), |at| field.index(at))
    });
    let words = causes.unwrap_or(message);
    let words = if secret {
        without_values(words, object)
    } else {
        words.into()
    };
    field.fault(format!(
        "the server refuses it: {}",
        words.split_whitespace().collect::<Vec<_>>().join(" ")
    ))
}

/// The server escapes, encodes and shortens what it quotes, so all that is quoted goes, as well as each value itself.
fn without_values(words: &str, object: &Value) -> String {
    let mut values = Vec::new();
    let content = object.as_object().into_iter().flatten();
    content
        .filter(|(key, _)| !["apiVersion", "kind", "metadata", "type"].contains(&key.as_str()))
        .for_each(|(_, it)| texts(it, &mut values));
    let decoded: Vec<_> = values
        .iter()
        .filter_map(|it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok())
        .collect();
    values.extend(decoded);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let telling = values
        .iter()
        .map(|value| value.trim())
        .filter(|value| value.len() > 2);
    let words = telling.fold(words.to_owned(), |words, value| {
        words.replace(value, HIDDEN)
    });
    let Some((before, quoted)) = words.split_once(['"', '{', '\'']) else {
        return words;
    };
    let after = quoted
        .rsplit_once(['"', '}', '\''])
        .filter(|(inside, _)| !inside.ends_with('\\'));
    [before, HIDDEN, after.map_or("", |(_, after)| after)].concat()
}

fn texts(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Number(number) => found.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(entries) => entries.values().for_each(|entry| texts(entry, found)),
        _ => {}
    }
}
