//! Reads one drop-in, and tells which of the three forms it has.

use json_patch::PatchOperation;
use serde_json::{Map, Value};

use super::operations;
use super::select::Selector;
use crate::object::{Hash, Origin, Problem};
use crate::suggest::did_you_mean;

const FORMS: &str =
    "a drop-in is a partial object with kind and metadata.name, or has target and patch";
const TARGET_KEYS: [&str; 6] = [
    "kind",
    "name",
    "namespace",
    "group",
    "version",
    "apiVersion",
];

#[derive(Clone, Debug)]
pub(crate) struct DropIn {
    pub(super) patch: Patch,
    pub(super) origin: Origin,
    hash: Hash,
}

#[derive(Clone, Debug)]
pub(super) enum Patch {
    /// A partial object, without the fields that select its target.
    Strategic(Selector, Map<String, Value>),
    /// A JSON patch (RFC 6902).
    Operations(Selector, Vec<PatchOperation>),
    Corefile(String),
}

impl DropIn {
    pub(crate) fn from_document(document: Value, origin: Origin) -> Result<Self, Problem> {
        let hash = Hash::of_json(&document);
        let patch = match document {
            Value::Object(fields) if fields.contains_key("kind") => partial_object(fields),
            Value::Object(fields) if fields.contains_key("target") => target_and_patch(&fields),
            Value::Array(_) => {
                Err("a list of operations goes under patch, beside target: {kind, name}".into())
            }
            _ => Err(FORMS.into()),
        };
        Ok(Self {
            patch: patch.map_err(|message| Problem::at(&origin, message))?,
            origin,
            hash,
        })
    }

    pub(crate) fn corefile(text: String, origin: Origin) -> Self {
        let text: String = text
            .trim_end()
            .lines()
            .flat_map(|line| [line, "\n"])
            .collect();
        Self {
            hash: Hash::of(text.as_bytes()),
            patch: Patch::Corefile(text),
            origin,
        }
    }

    /// The hash of the drop-in's content, which the layout of its YAML does not change.
    pub(crate) fn hash(&self) -> Hash {
        self.hash
    }
}

fn partial_object(mut fields: Map<String, Value>) -> Result<Patch, String> {
    let group = text_field(&fields, "apiVersion")?.map(group_of);
    let kind = text_field(&fields, "kind")?.ok_or(FORMS)?;
    fields.retain(|key, _| key != "apiVersion" && key != "kind");
    let metadata = fields
        .get_mut("metadata")
        .and_then(Value::as_object_mut)
        .ok_or(FORMS)?;
    let selector = Selector {
        group,
        kind,
        namespace: text_field(metadata, "namespace")?,
        name: text_field(metadata, "name")?.ok_or(FORMS)?,
    };
    metadata.retain(|key, _| key != "name" && key != "namespace");
    Ok(Patch::Strategic(selector, fields))
}

fn target_and_patch(fields: &Map<String, Value>) -> Result<Patch, String> {
    const NEEDS: &str = "target needs a kind and a name";
    only_keys(fields, &["target", "patch"], "")?;
    let target = fields
        .get("target")
        .and_then(Value::as_object)
        .ok_or(NEEDS)?;
    only_keys(target, &TARGET_KEYS, "target.")?;
    let selector = Selector {
        group: text_field(target, "group")?.or(text_field(target, "apiVersion")?.map(group_of)),
        kind: text_field(target, "kind")?.ok_or(NEEDS)?,
        namespace: text_field(target, "namespace")?,
        name: text_field(target, "name")?.ok_or(NEEDS)?,
    };
    Ok(Patch::Operations(
        selector,
        operations::read(fields.get("patch"))?,
    ))
}

fn only_keys(fields: &Map<String, Value>, known: &[&str], prefix: &str) -> Result<(), String> {
    match fields.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!(
            "unknown field {prefix}{key}{}",
            did_you_mean(key, known.iter().copied())
        )),
        None => Ok(()),
    }
}

fn text_field(fields: &Map<String, Value>, key: &str) -> Result<Option<String>, String> {
    match fields.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(word)) => Ok(Some(word.clone()).filter(|word| !word.is_empty())),
        Some(_) => Err(format!("{key} must be text; put it in quotes")),
    }
}

fn group_of(api_version: String) -> String {
    api_version
        .split_once('/')
        .map_or("", |(group, _)| group)
        .to_owned()
}
