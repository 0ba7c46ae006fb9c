//! An addon's drop-ins: [`parse`] reads them from their files, and [`patches`] makes them ready to apply.

use serde_json::Value;

use super::options::Options;
use super::{limits, objects, vars};
use crate::model::{DropInDocument, DropIns, Text, names};
use crate::object::{Hash, Origin, Problem};
use crate::overlay::DropIn;
use crate::settings::Settings;

pub(super) fn parse(files: &[Text], options: Options<'_>) -> Result<DropIns, Vec<Problem>> {
    let settings = options.settings;
    let mut drop_ins = DropIns::default();
    let mut hashes = Vec::new();
    let mut problems = Vec::new();
    for file in files {
        let documents = if names::is_corefile(&file.name) {
            vec![Ok(corefile(file, settings))]
        } else {
            match options.sops().decrypt_text(file) {
                Ok(clear) => {
                    if clear.is_some() {
                        drop_ins.sealed.get_or_insert_with(|| files.to_vec());
                    }
                    yaml_documents(file, clear.as_deref(), settings)
                }
                Err(problem) => vec![Err(problem)],
            }
        };
        let mut found = Vec::new();
        for document in documents {
            match document.and_then(|document| Ok((patch(&document)?, document))) {
                Ok((patch, document)) => {
                    hashes.push(patch.hash());
                    drop_ins.documents.push(document);
                }
                Err(problem) => found.push(problem),
            }
            if found.len() == limits::PROBLEMS_IN_A_FILE {
                break;
            }
        }
        problems.extend(found);
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    if !hashes.is_empty() {
        drop_ins.hash = Hash::of_json(&hashes);
    }
    Ok(drop_ins)
}

fn corefile(file: &Text, settings: &Settings) -> DropInDocument {
    let mut text = Value::from(file.text.as_str());
    vars::substitute(&mut text, &settings.vars);
    DropInDocument::Corefile {
        text: text.as_str().unwrap_or_default().into(),
        origin: file.origin(0),
    }
}

fn yaml_documents(
    file: &Text,
    clear: Option<&str>,
    settings: &Settings,
) -> Vec<Result<DropInDocument, Problem>> {
    let documents = objects::documents(file, clear).map(|document| {
        let mut document = document?;
        vars::substitute(&mut document.value, &settings.vars);
        Ok(DropInDocument::Patch {
            value: document.value,
            origin: file.origin(document.line),
        })
    });
    documents.collect()
}

pub(super) fn patches(drop_ins: &DropIns) -> Result<Vec<DropIn>, Problem> {
    drop_ins.documents.iter().map(patch).collect()
}

fn patch(document: &DropInDocument) -> Result<DropIn, Problem> {
    match document.clone() {
        DropInDocument::Patch { value, origin } => DropIn::from_document(value, origin),
        DropInDocument::Corefile { text, origin } => Ok(DropIn::corefile(text, origin)),
    }
}

/// Whether any drop-in may be for `object`. This is a first guess; `overlay` selects exactly.
pub(super) fn may_change(drop_ins: &DropIns, object: &Value) -> bool {
    drop_ins
        .documents
        .iter()
        .any(|document| may_be_for(document, object))
}

/// The last drop-in for `object` that uses the variable `name`.
pub(super) fn mentioning<'a>(
    drop_ins: &'a DropIns,
    object: &Value,
    name: &str,
) -> Option<&'a Origin> {
    let reference = format!("%{{{name}}}%");
    let mut candidates = drop_ins
        .documents
        .iter()
        .rev()
        .filter(|document| may_be_for(document, object));
    candidates.find_map(|document| match document {
        DropInDocument::Patch { value, origin } if value.to_string().contains(&reference) => {
            Some(origin)
        }
        DropInDocument::Corefile { text, origin } if text.contains(&reference) => Some(origin),
        _ => None,
    })
}

pub(super) fn may_be_for(document: &DropInDocument, object: &Value) -> bool {
    let is_named =
        |kind: &Value, name: &Value| object["kind"] == *kind && object["metadata"]["name"] == *name;
    match document {
        DropInDocument::Patch { value, .. } if value["kind"].is_null() => {
            is_named(&value["target"]["kind"], &value["target"]["name"])
        }
        DropInDocument::Patch { value, .. } => is_named(&value["kind"], &value["metadata"]["name"]),
        DropInDocument::Corefile { .. } => object["data"]["Corefile"].is_string(),
    }
}
