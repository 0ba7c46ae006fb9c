//! From a file's documents to its objects: lists are opened, and what is no manifest is named for what it is.

use serde_json::Value;

use super::limits;
use crate::model::Text;
use crate::object::Problem;
use crate::yaml::{self, Document};

/// Each object of `file` with its line, parsed when it is asked for. `clear` stands in for an encrypted text.
pub(super) fn objects<'a>(
    file: &'a Text,
    clear: Option<&'a str>,
) -> impl Iterator<Item = Result<(Value, u32), Problem>> {
    documents(file, clear).flat_map(|document| {
        let mut found = Vec::new();
        match document {
            Ok(Document {
                value,
                line,
                item_lines,
            }) => flatten(value, line, &item_lines, file, &mut found),
            Err(problem) => found.push(Err(problem)),
        }
        found
    })
}

/// Lines are always those of the file on disk.
pub(super) fn documents<'a>(
    file: &'a Text,
    clear: Option<&'a str>,
) -> impl Iterator<Item = Result<Document, Problem>> {
    let mut encrypted = clear.map(|_| yaml::documents(&file.text).map_while(Result::ok));
    yaml::documents(clear.unwrap_or(&file.text)).map(move |document| {
        let document =
            document.map_err(|error| Problem::at(&file.origin(error.line), error.message))?;
        Ok(match encrypted.as_mut().and_then(Iterator::next) {
            Some(on_disk) => Document {
                value: document.value,
                ..on_disk
            },
            None => document,
        })
    })
}

/// Adds `value` to `found`, or its items if it is a list.
fn flatten(
    mut value: Value,
    line: u32,
    item_lines: &[u32],
    file: &Text,
    found: &mut Vec<Result<(Value, u32), Problem>>,
) {
    if found.len() > limits::OBJECTS_IN_A_FILE {
        return;
    }
    if let Some(message) = why_no_object(&value) {
        return found.push(Err(Problem::at(&file.origin(line), message)));
    }
    let item_kind = match value["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("List"))
    {
        Some(kind) if kind.is_empty() || value.get("items").is_some() => kind.to_owned(),
        _ => return found.push(Ok((value, line))),
    };
    let items = if let Some(Value::Array(items)) = value.get_mut("items") {
        std::mem::take(items)
    } else {
        Vec::new()
    };
    for (index, mut item) in items.into_iter().enumerate() {
        // The server leaves the kind out of the items of a ConfigMapList.
        if let Some(item) = item.as_object_mut()
            && !item.contains_key("kind")
            && !item.contains_key("apiVersion")
        {
            item.extend([
                ("kind".into(), item_kind.clone().into()),
                ("apiVersion".into(), value["apiVersion"].clone()),
            ]);
        }
        flatten(
            item,
            item_lines.get(index).copied().unwrap_or(line),
            &[],
            file,
            found,
        );
    }
}

fn why_no_object(value: &Value) -> Option<&'static str> {
    let has = |key: &str| value.get(key).is_some();
    let is_list = value["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    Some(match value {
        Value::Array(_) => {
            "this is a bare list; put `---` between the objects, or make them the items of a `kind: List`"
        }
        _ if !value.is_object() => {
            "this is plain text, not a Kubernetes object; check how the file was made or downloaded"
        }
        _ if value["sops"]["mac"].is_string() => {
            "this is encrypted by sops, but sops can only decrypt a whole file as it wrote it; keep it in a file of its own"
        }
        _ if !has("apiVersion") && !has("kind") && !has("metadata") => {
            "this has no apiVersion, kind or metadata, so it is not a manifest; if it is Helm \
             values, other settings or a failed download, move it out of the directory"
        }
        _ if has("name") && has("version") && !has("kind") => {
            "this is a Helm chart's Chart.yaml; put the output of `helm template` here instead of the chart"
        }
        _ if is_list && has("items") && !value["items"].is_array() && !value["items"].is_null() => {
            "items must be a list; start each object with `- `"
        }
        _ if !is_list && value["items"].is_array() => {
            "kubectl treats any object with `items` as a list; if it is one, write `kind: List`"
        }
        _ if value["kind"] == "List" && !has("items") => {
            "this List has no `items`; add them, or `items: []`"
        }
        _ => return None,
    })
}

/// One problem to report instead of `problems`, if the whole file is something other than a manifest.
pub(super) fn diagnose(file: &Text, problems: &[Problem]) -> Option<Problem> {
    let at = |line, message| Some(Problem::at(&file.origin(line), message));
    let lines = || (1..).zip(file.text.lines());
    if let Some((line, _)) = lines().find(|(_, text)| text.starts_with("<<<<<<< ")) {
        return at(line, "a merge conflict is left in the file; resolve it");
    }
    if file.text.trim_start().starts_with('<') && !file.text.trim_start().starts_with("<<") {
        return at(
            1,
            "this is an HTML or XML page, not a manifest; download the raw file again, with `curl -fL`",
        );
    }
    let is_faulty = |line: u32| {
        problems.iter().any(|problem| {
            problem.file == *file.name && problem.line.is_some_and(|at| at.abs_diff(line) <= 1)
        })
    };
    let is_template = |text: &str| {
        text.contains("{{")
            && ["{{-", ".Values", ".Release", ".Chart", "include "]
                .iter()
                .any(|mark| text.contains(mark))
    };
    let (line, _) = lines().find(|(line, text)| is_template(text) && is_faulty(*line))?;
    at(
        line,
        "this is a Helm template that was never rendered; put the output of `helm template` here instead",
    )
}
