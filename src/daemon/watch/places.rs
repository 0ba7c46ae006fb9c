//! Which directories to watch. inotify reports nothing of a symlink's target or a replaced directory, so
//! each link on the way to a file is watched from the directory that holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::stamp::Stamp;
use crate::model::is_always_ignored;

/// Linux follows this many links.
const MAX_LINKS: usize = 40;
/// This is well past the number at which a scan refuses the directories.
const MAX_ENTRIES: usize = 100_000;

/// What is watched, by real paths.
#[derive(Debug, Default)]
pub(super) struct Places {
    /// Directories of which every entry matters.
    trees: BTreeSet<PathBuf>,
    /// Single entries that matter, whether or not they exist.
    entries: BTreeSet<PathBuf>,
}

impl Places {
    pub(super) fn survey(roots: &[PathBuf]) -> Self {
        let mut places = Self::default();
        let mut pending: Vec<_> = roots
            .iter()
            .filter_map(|root| places.follow(&std::path::absolute(root).ok()?))
            .collect();
        let mut allowance = MAX_ENTRIES;
        while let Some(directory) = pending.pop() {
            let Ok(entries) = directory.read_dir() else {
                continue;
            };
            if !places.trees.insert(directory) {
                continue;
            }
            for entry in entries
                .flatten()
                .filter(|entry| counts(&entry.path()))
                .take(allowance)
            {
                allowance -= 1;
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => pending.push(entry.path()),
                    Ok(kind) if kind.is_symlink() => pending.extend(places.follow(&entry.path())),
                    _ => {}
                }
            }
        }
        places
    }

    /// Resolves `path`, and notes each link on the way and its end. Returns the end if it is a
    /// directory.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut path = path.to_owned();
        'resolve: for _ in 0..MAX_LINKS {
            let mut real = PathBuf::new();
            let mut rest = path.components();
            while let Some(part) = rest.next() {
                if part == Component::ParentDir {
                    real.pop();
                    continue;
                }
                real.push(part);
                if let Ok(target) = real.read_link() {
                    path = real.parent()?.join(target).join(rest.as_path());
                    self.entries.insert(real);
                    continue 'resolve;
                }
                if !real.is_dir() {
                    break;
                }
            }
            self.entries.insert(real.clone());
            return real.is_dir().then_some(real);
        }
        None
    }

    pub(super) fn directories(&self) -> BTreeSet<&Path> {
        self.trees
            .iter()
            .map(PathBuf::as_path)
            .chain(self.entries.iter().filter_map(|entry| entry.parent()))
            .collect()
    }

    /// The directories of which every entry matters.
    pub(super) fn trees(&self) -> impl Iterator<Item = &Path> {
        self.trees.iter().map(PathBuf::as_path)
    }

    pub(super) fn include(&self, path: &Path) -> bool {
        let in_tree = path
            .parent()
            .is_some_and(|directory| self.trees.contains(directory))
            && counts(path);
        in_tree || self.leads_elsewhere(path)
    }

    /// Whether a change of `path` can change what is to be watched.
    pub(super) fn leads_elsewhere(&self, path: &Path) -> bool {
        let holds_an_entry = || {
            self.entries
                .range(path.to_owned()..)
                .next()
                .is_some_and(|entry| entry.starts_with(path))
        };
        self.trees.contains(path) || holds_an_entry()
    }

    /// The stamp of every entry that matters.
    pub(super) fn stamps(&self) -> BTreeMap<PathBuf, Stamp> {
        let listed = self
            .trees
            .iter()
            .filter_map(|tree| tree.read_dir().ok())
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let paths = listed
            .filter(|path| counts(path))
            .take(MAX_ENTRIES)
            .chain(self.entries.iter().cloned());
        paths
            .filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp)))
            .collect()
    }
}

/// Kustomizations often read a `.env`.
fn counts(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !is_always_ignored(&name) || name.starts_with(".env")
}
