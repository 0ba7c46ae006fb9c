//! Finds everything that a kustomization reads, without running kustomize.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::model::{Encoding, ObjectNames, SealedFile, Text, Unknown, names};
use crate::object::{Hash, Problem};
use crate::source::file::{self, Reader};
use crate::source::{objects, sops};
use crate::yaml;

/// Lists of files, or of directories with a kustomization.
const RESOURCES: [&str; 5] = ["resources", "bases", "components", "crds", "configurations"];
/// Lists like those, whose files configure a built-in plugin and may name further files.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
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

#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// By canonical path.
    pub(crate) files: BTreeMap<PathBuf, Hash>,
    /// The same files, by the absolute paths under which kustomize opens them.
    pub(super) named_paths: BTreeSet<PathBuf>,
    /// Those of `named_paths` that must be decrypted for the build.
    pub(super) encrypted: BTreeMap<PathBuf, SealedFile>,
    /// The canonical path of each directory that is named through a symlink.
    pub(super) links: BTreeMap<PathBuf, PathBuf>,
    /// The canonical directories of the other kustomizations that it uses.
    pub(crate) bases: BTreeSet<PathBuf>,
    pub(crate) is_component: bool,
    /// Why it must not be built now.
    pub(crate) unknown: Option<Unknown>,
    /// The text of the manifests and kustomizations that it uses.
    pub(crate) text: String,
    pub(crate) names: ObjectNames,
}

impl Survey {
    pub(crate) fn of(name: &str, path: &Path, reader: &Reader) -> Self {
        let mut surveyor = Surveyor {
            survey: Self::default(),
            reader,
        };
        let directory = canonical(path.parent().unwrap_or(path));
        surveyor.kustomization(
            name,
            &directory.join(path.file_name().unwrap_or_default()),
            None,
        );
        surveyor.survey
    }

    pub(crate) fn hash(&self) -> Hash {
        let files: Vec<_> = self
            .files
            .iter()
            .map(|(path, hash)| (path.to_string_lossy(), hash))
            .collect();
        Hash::of_json(&files)
    }
}

/// The kustomization that lists a file.
#[derive(Clone, Copy)]
struct Lister<'a> {
    file: &'a Text,
    /// The canonical directory from which its entries start.
    directory: &'a Path,
}

impl Lister<'_> {
    fn name_of(self, entry: &str) -> String {
        names::join(names::split(&self.file.name).0, entry)
    }

    /// Like kustomize, this works out `..` before it follows any symlink.
    fn path_of(self, entry: &str) -> PathBuf {
        let mut path = PathBuf::new();
        for part in self.directory.join(entry).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        path
    }
}

struct Surveyor<'a> {
    survey: Survey,
    reader: &'a Reader,
}

impl Surveyor<'_> {
    /// If another kustomization uses this one's resources as plugins, `plugins_of` is its directory.
    fn kustomization(&mut self, name: &str, path: &Path, plugins_of: Option<&Path>) {
        let Some(file) = self.read_manifest(name, path) else {
            return;
        };
        let directory = path.parent().unwrap_or(path);
        if let Ok(metadata) = directory.metadata()
            && let Some(refusal) = file::world_writable(directory, &metadata)
        {
            self.fail(Problem::of_file(names::split(name).0, refusal).into());
        }
        let value = match objects::documents(&file, None).next() {
            Some(Ok(document)) => document.value,
            Some(Err(problem)) => return self.fail(problem.into()),
            None => return,
        };
        if self.survey.bases.is_empty() && value["kind"] == "Component" {
            self.survey.is_component = true;
        }
        let lister = Lister {
            file: &file,
            directory,
        };
        for (key, entries) in value.as_object().into_iter().flatten() {
            if is_among(key, &RESOURCES) {
                self.resources(lister, entries, plugins_of);
            } else if is_among(key, &PLUGINS) {
                self.resources(lister, entries, Some(directory));
            } else {
                self.named_files(lister, key, key, entries);
            }
        }
    }

    fn resources(&mut self, lister: Lister<'_>, entries: &Value, plugins_of: Option<&Path>) {
        for entry in entries
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            let text = self.resource(lister, entry, plugins_of);
            let (Some(text), Some(directory)) = (text, plugins_of) else {
                continue;
            };
            for plugin in yaml::documents(&text).flatten() {
                let kind = plugin.value["kind"].as_str().unwrap_or_default();
                self.named_files(
                    Lister {
                        directory,
                        ..lister
                    },
                    kind,
                    "",
                    &plugin.value,
                );
            }
        }
    }

    /// Returns the entry's text, unless it is a directory or cannot be read.
    fn resource(
        &mut self,
        lister: Lister<'_>,
        entry: &str,
        plugins_of: Option<&Path>,
    ) -> Option<String> {
        let is_inline = entry.contains('\n') || entry.starts_with('{');
        if is_inline {
            return Some(entry.to_owned());
        }
        let name = lister.name_of(entry);
        let path = lister.path_of(entry);
        if is_remote(entry) || !path.exists() {
            self.refuse(lister.file, entry);
            return None;
        }
        if !path.is_dir() {
            return self.read_manifest(&name, &path).map(|file| file.text);
        }
        let file_name = names::KUSTOMIZATIONS
            .iter()
            .find(|file_name| path.join(file_name).exists())?;
        let base = canonical(&path);
        if base != path {
            self.survey.links.insert(path, base.clone());
        }
        if self.survey.bases.insert(base.clone()) {
            self.kustomization(
                &names::join(&name, file_name),
                &base.join(file_name),
                plugins_of,
            );
        }
        None
    }

    /// Notes each file that `value` names. It is the value of `key`, somewhere in the configuration of `plugin`.
    fn named_files(&mut self, lister: Lister<'_>, plugin: &str, key: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.named_files(lister, plugin, key, field);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.named_files(lister, plugin, key, item);
                }
            }
            Value::String(entry) if is_among(key, &FILE_KEYS) && !entry.contains('\n') => {
                self.named_file(lister, plugin, key, entry);
            }
            _ => {}
        }
    }

    fn named_file(&mut self, lister: Lister<'_>, plugin: &str, key: &str, entry: &str) {
        // A generator's entry may be `KEY=FILE`.
        let entry = match entry.split_once('=') {
            Some((_, file)) if !is_remote(entry) => file,
            _ => entry,
        };
        if is_remote(entry) {
            return self.refuse(lister.file, entry);
        }
        let name = lister.name_of(entry);
        let path = lister.path_of(entry);
        if !path.is_file() {
            // kustomize reports that, if the entry is a file's name at all.
            return;
        }
        let is_whole_value = is_among(key, &["files"]);
        if names::manifest_stem(entry).is_some() && !is_whole_value {
            self.read_manifest(&name, &path);
            return;
        }
        let bytes = match self.reader.bytes(&name, &path) {
            Ok(bytes) => bytes,
            Err(unknown) => return self.fail(unknown),
        };
        self.note_file(&path, Hash::of(&bytes));
        // An encrypted file that goes whole into a ConfigMap is for the application to decrypt.
        if is_whole_value && !is_among(plugin, &["secretGenerator"]) {
            return;
        }
        if let Ok(text) = yaml::decode(&bytes)
            && let Some(encoding) = sops::data_encoding(&name, &text)
        {
            let file = Text {
                name: name.into(),
                path: None,
                text: text.into_owned(),
            };
            self.note_encrypted(&path, file, encoding);
        }
    }

    fn read_manifest(&mut self, name: &str, path: &Path) -> Option<Text> {
        let file = match self.reader.text(name, path) {
            Ok(file) => file,
            Err(unknown) => {
                self.note_file(path, Hash::default());
                self.fail(unknown);
                return None;
            }
        };
        self.note_file(path, Hash::of(file.text.as_bytes()));
        self.survey.text.push_str(&file.text);
        if let Some(encoding) = sops::manifest_encoding(&file.text) {
            self.note_encrypted(path, file.clone(), encoding);
            self.note_names(sops::object_names(&file.text));
        }
        Some(file)
    }

    fn note_file(&mut self, path: &Path, hash: Hash) {
        self.survey.files.insert(canonical(path), hash);
        self.survey.named_paths.insert(path.into());
    }

    fn note_encrypted(&mut self, path: &Path, file: Text, encoding: Encoding) {
        self.survey
            .encrypted
            .insert(path.into(), SealedFile::Encrypted { file, encoding });
    }

    fn note_names(&mut self, names: ObjectNames) {
        if names == ObjectNames::Hidden {
            self.survey.names = names;
        }
    }

    fn refuse(&mut self, kustomization: &Text, entry: &str) {
        let line = (1..)
            .zip(kustomization.text.lines())
            .find(|(_, text)| text.contains(entry))
            .map_or(0, |(line, _)| line);
        // A URL is not quoted, since it may carry a password.
        let message = if is_remote(entry) {
            "this names a remote base or file, and those are never fetched; keep a copy beside it (`kustomize localize`)".into()
        } else {
            format!("{entry} does not exist; add it, or remove it from the list")
        };
        self.fail(Problem::at(&kustomization.origin(line), message).into());
    }

    fn fail(&mut self, unknown: Unknown) {
        self.note_names(unknown.names);
        self.survey.text.push_str(&unknown.text);
        self.survey
            .unknown
            .get_or_insert_default()
            .problems
            .extend(unknown.problems);
    }
}

/// kustomize takes its keys in any letter case.
fn is_among(key: &str, keys: &[&str]) -> bool {
    keys.iter().any(|known| known.eq_ignore_ascii_case(key))
}

fn is_remote(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let before_path = entry.split('/').next().unwrap_or_default();
    let has_scheme = before_path.ends_with(':') && !before_path.contains('=');
    let is_ssh = before_path.contains('@') && before_path.contains(':');
    has_scheme || is_ssh || before_path.starts_with("github.com")
}

pub(crate) fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
