//! Kustomizations: what one reads ([`Survey`]), and building it with the real kustomize.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::file::{self, Reader};
use super::objects;
use super::program::{self, Failure};
use crate::model::{Text, Unknown, names};
use crate::object::{Hash, Problem};
use crate::yaml;

/// Opens kustomize's output, which sops cannot decrypt even if its input was encrypted.
pub(super) const OUTPUT_MARK: &str = "# Built by kustomize.\n";
const DEADLINE: Duration = Duration::from_secs(30);
/// Lists of files, or of directories with a kustomization.
const RESOURCES: [&str; 5] = ["resources", "bases", "components", "crds", "configurations"];
/// The same, but the files configure a built-in step and may name further files.
const STEPS: [&str; 3] = ["generators", "transformers", "validators"];
/// Keys whose values are files, at any depth.
const FILE_KEYS: [&str; 7] = [
    "path",
    "paths",
    "files",
    "env",
    "envs",
    "patchesStrategicMerge",
    "targetFilePath",
];

/// Everything that a build would read, found without running it.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// By canonical path.
    pub(super) files: BTreeMap<PathBuf, Hash>,
    /// The canonical directories of the other kustomizations that it uses.
    pub(super) bases: BTreeSet<PathBuf>,
    pub(super) is_component: bool,
    /// Why it must not be built now.
    pub(super) unknown: Option<Unknown>,
    /// Of the manifests and kustomizations that it uses.
    pub(super) text: String,
}

impl Survey {
    pub(super) fn of(name: &str, path: &Path, reader: &Reader) -> Self {
        let mut survey = Self::default();
        survey.kustomization(name, path, None, reader);
        survey
    }

    pub(super) fn hash(&self) -> Hash {
        let files: Vec<_> = self
            .files
            .iter()
            .map(|(path, hash)| (path.to_string_lossy(), hash))
            .collect();
        Hash::of_json(&files)
    }

    /// `steps_of` is the kustomization that uses this one's resources as steps, if one does.
    fn kustomization(&mut self, name: &str, path: &Path, steps_of: Option<&Path>, reader: &Reader) {
        let Some(file) = self.read(name, path, reader) else {
            return;
        };
        let directory = path.parent().unwrap_or(path);
        if let Some(refusal) = directory
            .metadata()
            .ok()
            .and_then(|it| file::world_writable(directory, &it))
        {
            self.fail(Problem::of_file(names::split(name).0, refusal).into());
        }
        let value = match objects::documents(&file, None).next() {
            Some(Ok(document)) => document.value,
            Some(Err(problem)) => return self.fail(problem.into()),
            None => return,
        };
        self.is_component |= self.bases.is_empty() && value["kind"] == "Component";
        // kustomize takes its keys in any letter case.
        for (key, entries) in value.as_object().into_iter().flatten() {
            let is_among = |keys: &[&str]| keys.iter().any(|it| it.eq_ignore_ascii_case(key));
            if is_among(&RESOURCES) || is_among(&STEPS) {
                let steps_of = if is_among(&STEPS) {
                    Some(directory)
                } else {
                    steps_of
                };
                strings(entries)
                    .for_each(|entry| self.resource(&file, directory, entry, steps_of, reader));
            } else {
                self.named_files(&file, directory, key, entries, reader);
            }
        }
    }

    fn resource(
        &mut self,
        by: &Text,
        directory: &Path,
        entry: &str,
        steps_of: Option<&Path>,
        reader: &Reader,
    ) {
        let (name, path) = (
            names::join(names::split(&by.name).0, entry),
            directory.join(entry),
        );
        let inline = entry.contains('\n') || entry.starts_with('{');
        let text = if inline {
            Some(entry.to_owned())
        } else if is_remote(entry) || !path.exists() {
            return self.refuse(by, entry);
        } else if !path.is_dir() {
            self.read(&name, &path, reader).map(|file| file.text)
        } else {
            let file_name = names::KUSTOMIZATIONS
                .iter()
                .find(|file_name| path.join(file_name).exists());
            if let (Some(file_name), true) = (file_name, self.bases.insert(canonical(&path))) {
                self.kustomization(
                    &names::join(&name, file_name),
                    &canonical(&path).join(file_name),
                    steps_of,
                    reader,
                );
            }
            None
        };
        if let (Some(text), Some(directory)) = (text, steps_of) {
            yaml::documents(&text)
                .flatten()
                .for_each(|step| self.named_files(by, directory, "", &step.value, reader));
        }
    }

    /// Notes each file that `value`, the value of `key`, names.
    fn named_files(
        &mut self,
        by: &Text,
        directory: &Path,
        key: &str,
        value: &Value,
        reader: &Reader,
    ) {
        match value {
            Value::Object(entries) => entries
                .iter()
                .for_each(|(key, it)| self.named_files(by, directory, key, it, reader)),
            Value::Array(items) => items
                .iter()
                .for_each(|it| self.named_files(by, directory, key, it, reader)),
            Value::String(entry)
                if FILE_KEYS.iter().any(|it| it.eq_ignore_ascii_case(key))
                    && !entry.contains('\n') =>
            {
                let entry = entry
                    .split_once('=')
                    .filter(|_| !is_remote(entry))
                    .map_or(entry.as_str(), |(_, file)| file);
                let (name, path) = (
                    names::join(names::split(&by.name).0, entry),
                    directory.join(entry),
                );
                if is_remote(entry) {
                    self.refuse(by, entry);
                } else if !path.is_file() {
                    // kustomize says so, if it is a file's name at all.
                } else if names::manifest_stem(entry).is_some() && key != "files" {
                    self.read(&name, &path, reader);
                } else {
                    match reader.bytes(&name, &path) {
                        Ok(bytes) => drop(self.files.insert(canonical(&path), Hash::of(&bytes))),
                        Err(unknown) => self.fail(unknown),
                    }
                }
            }
            _ => {}
        }
    }

    fn read(&mut self, name: &str, path: &Path, reader: &Reader) -> Option<Text> {
        let file = reader
            .text(name, path)
            .map_err(|unknown| self.fail(unknown))
            .ok();
        self.files.insert(
            canonical(path),
            file.as_ref()
                .map(|file| Hash::of(file.text.as_bytes()))
                .unwrap_or_default(),
        );
        self.text
            .extend(file.as_ref().map(|file| file.text.as_str()));
        file
    }

    fn refuse(&mut self, by: &Text, entry: &str) {
        let line = (1..)
            .zip(by.text.lines())
            .find(|(_, text)| text.contains(entry))
            .map_or(0, |(line, _)| line);
        // A URL may carry a password.
        let message = if is_remote(entry) {
            "this names a remote base or file, and those are never fetched; keep a copy beside it (`kustomize localize`)".into()
        } else {
            format!("{entry} does not exist; add it, or remove it from the list")
        };
        self.fail(Problem::at(&by.origin(line), message).into());
    }

    fn fail(&mut self, unknown: Unknown) {
        self.text.push_str(&unknown.text);
        self.unknown
            .get_or_insert_default()
            .problems
            .extend(unknown.problems);
    }
}

/// Builds the kustomization whose file is `path`.
pub(super) fn build(name: &str, path: &Path) -> Result<Text, Problem> {
    let problem = |message: String| Problem::of_file(name, message);
    let (program, verb) = [("kustomize", "build"), ("kubectl", "kustomize")]
        .into_iter()
        .find_map(|(program, verb)| Some((program::find(program)?, verb)))
        .ok_or_else(|| {
            problem("neither kustomize nor kubectl is on the PATH; install one of them".into())
        })?;
    let directory = std::path::absolute(path)
        .ok()
        .and_then(|path| Some(canonical(path.parent()?)))
        .unwrap_or_default();
    // Without a PATH it finds neither git nor helm.
    let command = program::command(&program, [verb.as_ref(), directory.as_os_str()]);
    match program::run(command, "", DEADLINE) {
        Ok(output) => Ok(Text {
            name: name.into(),
            path: None,
            text: format!("{OUTPUT_MARK}{output}"),
        }),
        Err(Failure::Exit(said)) => Err(problem(format!("kustomize failed: {}", discreet(&said)))),
        Err(other) => Err(problem(format!("kustomize {other}"))),
    }
}

/// kustomize's error up to where it starts to print content, which may be a Secret's.
fn discreet(said: &str) -> String {
    let error = said
        .split_once("Error: ")
        .or_else(|| said.split_once("error: "))
        .map_or(said, |(_, error)| error);
    match error
        .find(['{', '[', '`'])
        .into_iter()
        .chain(
            ["apiVersion:", "kind:", "literal", "invalid utf8"]
                .iter()
                .filter_map(|it| error.find(it)),
        )
        .min()
    {
        Some(at) => format!(
            "{}…; run `kustomize build` on it for the rest",
            error.split_at(at).0
        ),
        None => error.into(),
    }
}

fn is_remote(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let before_path = entry.split('/').next().unwrap_or_default();
    before_path.ends_with(':') && !before_path.contains('=')
        || before_path.contains('@') && before_path.contains(':')
        || before_path.starts_with("github.com")
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

pub(super) fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
