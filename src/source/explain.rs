//! Turns a cluster's refusal of an object into the line at fault and its mend.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::fault::{self, Fault, Field};
use super::{built_in, file, sops};
use crate::object::{Manifest, Problem, Rejection, Schema, Shape};
use crate::report::HIDDEN;

/// Whether a message may quote the values of an object.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    Public,
    Secret,
}

/// Blocks while it reads the object's file. Never quotes a Secret, or a file that is encrypted.
pub(crate) fn explain(
    object: &Manifest,
    rejection: &Rejection,
    schema: Option<&Schema>,
) -> Problem {
    let values = if object.id.is_secret() {
        Values::Secret
    } else {
        Values::Public
    };
    problem(object, rejection, schema, values)
}

/// Like [`explain`], for an object of an addon with any encrypted input, all of whose values are secret.
pub(crate) fn explain_sealed(
    object: &Manifest,
    rejection: &Rejection,
    schema: Option<&Schema>,
) -> Problem {
    problem(object, rejection, schema, Values::Secret)
}

fn problem(
    object: &Manifest,
    rejection: &Rejection,
    schema: Option<&Schema>,
    values: Values,
) -> Problem {
    let text = file::text_at(&object.origin);
    let is_encrypted = text.as_deref().and_then(sops::manifest_encoding).is_some();
    let values = if is_encrypted { Values::Secret } else { values };
    let fault = match rejection {
        Rejection::KindNotServed { served } => built_in::not_served(object, served),
        Rejection::NoNamespace(namespace) => Field::named("metadata.namespace").fault(format!(
            "the namespace {namespace} does not exist; declare a Namespace of that name in any file, or create it"
        )),
        Rejection::Immutable { field } => Field::named(field.trim_start_matches('.')).fault(format!(
            "{field} cannot change in place; undo the change, or annotate the object{} with \
             manifestd.io/recreate: \"true\" to have it deleted and created again",
            if object.origin.path.is_none() { " by a drop-in" } else { "" }
        )),
        Rejection::Refused { code, message } => {
            let value = object.value();
            let schema_fault = match (schema, code) {
                (Some(schema), 400 | 422 | 500) => schema_fault(&value, schema.root(), &Field::default()),
                _ => None,
            };
            schema_fault.unwrap_or_else(|| refused(message, &value, values))
        }
    };
    fault.into_problem(Some(&object.id), &object.origin, text.as_deref())
}

/// The first place where `value` does not fit its schema.
fn schema_fault(value: &Value, shape: Shape<'_>, field: &Field) -> Option<Fault> {
    if let Some(wanted) = shape.type_name()
        && !value.is_null()
        && !fault::has_type(value, wanted)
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
                _ => schema_fault(child, shape.field(key), &field.key(key)),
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
                .find_map(|(index, item)| schema_fault(item, shape.item(), &field.index(index)));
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
fn refused(message: &str, object: &Value, values: Values) -> Fault {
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
    let words = if values == Values::Secret {
        let (names, rest) = words.split_at(opening_names(words, object).len());
        format!("{names}{}", without_values(rest, object))
    } else {
        words.into()
    };
    field.fault(format!(
        "the server refuses it: {}",
        words.split_whitespace().collect::<Vec<_>>().join(" ")
    ))
}

/// The start of a refusal, where the server names the object or the webhook, as in
/// `secrets "db" is forbidden`. Names are no secret. Empty if the words start otherwise.
fn opening_names<'a>(words: &'a str, object: &Value) -> &'a str {
    let mut parts = words.splitn(3, '"');
    let (Some(before), Some(name), Some(_)) = (parts.next(), parts.next(), parts.next()) else {
        return "";
    };
    let is_resource = before.split_whitespace().count() == 1 && object["metadata"]["name"] == name;
    let is_webhook = matches!(
        before,
        "admission webhook " | "Internal error occurred: failed calling webhook "
    );
    if is_resource || is_webhook {
        &words[..before.len() + name.len() + 2]
    } else {
        ""
    }
}

/// The server escapes, encodes and shortens what it quotes, so all that is quoted goes, as well as each value itself.
fn without_values(words: &str, object: &Value) -> String {
    let mut values = Vec::new();
    for (key, field) in object.as_object().into_iter().flatten() {
        if !["apiVersion", "kind", "metadata", "type"].contains(&key.as_str()) {
            collect_texts(field, &mut values);
        }
    }
    let decoded: Vec<_> = values
        .iter()
        .filter_map(|value| String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok())
        .collect();
    values.extend(decoded);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let mut words = words.to_owned();
    // A shorter value would match parts of ordinary words.
    for value in values
        .iter()
        .map(|value| value.trim())
        .filter(|value| value.len() > 2)
    {
        words = words.replace(value, HIDDEN);
    }
    let Some((before, quoted)) = words.split_once(['"', '{', '\'']) else {
        return words;
    };
    let after = quoted
        .rsplit_once(['"', '}', '\''])
        .filter(|(inside, _)| !inside.ends_with('\\'));
    [before, HIDDEN, after.map_or("", |(_, after)| after)].concat()
}

fn collect_texts(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Number(number) => found.push(number.to_string()),
        Value::Array(items) => {
            for item in items {
                collect_texts(item, found);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                collect_texts(field, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_of_a_secret_keeps_its_names_and_loses_its_values() {
        let secret =
            json!({"metadata": {"name": "shop"}, "stringData": {"user": "shop", "key": "hunter2"}});
        for (words, expected) in [
            (
                r#"secrets "shop" is forbidden: exceeded quota: limits"#,
                r#"secrets "shop" is forbidden: exceeded quota: limits"#,
            ),
            (
                r#"secrets "shop" is forbidden: "aHVudGVy" is weak, as is hunter2"#,
                r#"secrets "shop" is forbidden: (hidden) is weak, as is (hidden)"#,
            ),
            (
                r#"admission webhook "a.example.com" denied the request: 'hun' is short"#,
                r#"admission webhook "a.example.com" denied the request: (hidden) is short"#,
            ),
            (r#"password "hunt" is weak"#, "password (hidden) is weak"),
        ] {
            let fault = refused(words, &secret, Values::Secret);
            let problem = fault.into_problem(None, &Default::default(), None);
            assert_eq!(
                problem.message,
                format!("the server refuses it: {expected}")
            );
        }
    }
}
