//! Lists the top directories into one tree of relative names, in which a later file replaces an earlier one.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{file, limits};
use crate::model::{Root, names};
use crate::object::Problem;
use crate::report::{IgnoreReason, Ignored};
use crate::settings::Settings;

#[derive(Debug, Default)]
pub(super) struct Tree {
    /// Whatever may be read, though reading may still fail.
    pub(super) files: BTreeMap<String, PathBuf>,
    pub(super) markers: BTreeMap<String, PathBuf>,
    pub(super) ignored: Vec<Ignored>,
    pub(super) unlisted: Vec<(String, Problem)>,
    pub(super) closed: Vec<String>,
    pub(super) roots: Vec<Root>,
    entries: usize,
    /// Whether only releases and markers count in the directory that is being listed.
    refuses_loose_files: bool,
}

pub(super) fn walk(settings: &Settings) -> Tree {
    let mut tree = Tree::default();
    for root in settings.roots() {
        tree.refuses_loose_files = settings.releases.only && *root == settings.dir;
        tree.add_root(root);
    }
    tree
}

impl Tree {
    fn add_root(&mut self, root: &Path) {
        let metadata = fs::metadata(root);
        let identity = metadata
            .as_ref()
            .ok()
            .map(|directory| (directory.dev(), directory.ino()));
        if identity.is_some()
            && self
                .roots
                .iter()
                .any(|earlier| earlier.identity == identity)
        {
            return;
        }
        self.roots.push(Root {
            path: root.into(),
            identity,
            ..Root::default()
        });
        match metadata {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Ok(metadata) if !metadata.is_dir() => {
                self.unlist("", root, "this is not a directory; name one".into())
            }
            _ => self.add_below(root),
        }
    }

    fn add_below(&mut self, root: &Path) {
        let mut entries = WalkDir::new(root).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            self.entries += 1;
            if self.entries > limits::ENTRIES {
                self.files.clear();
                let message = format!(
                    "this is past the limit of {} files; move out the files that are not manifests",
                    limits::ENTRIES
                );
                return self.unlist("", root, message);
            }
            let path = entry.as_ref().map_or_else(
                |error| error.path().unwrap_or(root),
                walkdir::DirEntry::path,
            );
            let mut is_open = false;
            if let Some(name) = self.name_of(root, path) {
                match &entry {
                    Ok(entry) if entry.file_type().is_dir() => {
                        is_open = self.may_enter(&name, path)
                    }
                    Ok(_) => self.add_file(name, path),
                    Err(error) => self.add_failure(name, path, error),
                }
            }
            if !is_open && entry.is_ok_and(|entry| entry.file_type().is_dir()) {
                entries.skip_current_dir();
            }
        }
    }

    /// The relative name, unless there is no more to do with this entry.
    fn name_of(&mut self, root: &Path, path: &Path) -> Option<String> {
        let relative = path.strip_prefix(root).ok()?;
        let name = relative.to_string_lossy();
        let (directory, file_name) = names::split(&name);
        if names::is_always_ignored(file_name) {
            return None;
        }
        if directory.is_empty()
            && let Some(root) = self.roots.last_mut()
        {
            root.idle_entries.insert(file_name.into());
        }
        if relative.to_str().is_none() || name.contains(char::is_control) {
            let escaped = relative
                .as_os_str()
                .as_encoded_bytes()
                .escape_ascii()
                .to_string();
            self.ignore(escaped, IgnoreReason::UnprintableName);
        } else if names::marked(&name).is_some() {
            self.note_content(&name);
            self.markers.insert(name.into(), path.into());
        } else {
            return Some(name.into());
        }
        None
    }

    fn may_enter(&mut self, name: &str, path: &Path) -> bool {
        if let Ok(metadata) = fs::metadata(path)
            && let Some(refusal) = file::world_writable(path, &metadata)
        {
            self.unlist(name, path, refusal);
            return false;
        }
        true
    }

    /// Notes that the top entry which `name` is in has something to apply, or may have.
    fn note_content(&mut self, name: &str) {
        let top = names::top(name);
        // The marker at the top is made just before the files arrive, so it says nothing of them.
        let is_entry = !top.is_empty() && !top.eq_ignore_ascii_case(".skip");
        if is_entry
            && let Some(root) = self.roots.last_mut()
            && let Some(entry) = root.idle_entries.take(top)
        {
            root.entries.insert(entry);
        }
    }

    fn add_file(&mut self, name: String, path: &Path) {
        if names::is_input(&name) || names::KUSTOMIZATIONS.contains(&names::split(&name).1) {
            self.note_content(&name);
        }
        if names::is_release_or_signature(&name) {
            return self.add_release(name);
        }
        if self.refuses_loose_files {
            return self.ignore(name, IgnoreReason::NotInRelease);
        }
        if let Some(replaced) = self.files.insert(name, path.into()) {
            self.ignore(
                replaced.display().to_string(),
                IgnoreReason::Replaced { by: path.into() },
            );
        }
    }

    /// The content of a release is listed as a directory of its own.
    fn add_release(&mut self, name: String) {
        if names::release_stem(&name).is_none() {
            return;
        }
        if name.contains('/') {
            return self.ignore(name, IgnoreReason::NestedRelease);
        }
        self.note_content(&name);
    }

    fn add_failure(&mut self, name: String, path: &Path, error: &walkdir::Error) {
        match error.io_error() {
            None => self.ignore(name, IgnoreReason::SymlinkLoop),
            Some(_)
                if !path.is_dir()
                    && (names::is_input(&name) || names::is_release_or_signature(&name)) =>
            {
                self.add_file(name, path)
            }
            // A dangling link may stand for a directory that is not mounted.
            Some(error) => self.unlist(&name, path, file::unreadable(path, error)),
        }
    }

    fn ignore(&mut self, path: String, reason: IgnoreReason) {
        self.ignored.push(Ignored::new(&path, reason));
    }

    fn unlist(&mut self, name: &str, path: &Path, message: String) {
        self.note_content(name);
        let shown = if name.is_empty() {
            &path.to_string_lossy()
        } else {
            name
        };
        if path.is_dir() {
            self.closed.push(shown.to_owned());
        }
        self.unlisted
            .push((name.into(), Problem::of_file(shown, message)));
    }
}
