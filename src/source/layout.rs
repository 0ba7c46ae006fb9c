//! Decides, from names alone, which files make up which addon, and why the others are not used.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::walk::Tree;
use crate::model::{Skips, names};
use crate::report::{IgnoreReason, Ignored};
use crate::suggest::slip_for;

/// A relative name, and the file that has it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) path: &'a Path,
}

#[derive(Debug, Default)]
pub(super) struct Layout<'a> {
    /// Manifests, by addon name.
    pub(super) files: BTreeMap<&'a str, &'a Path>,
    /// By addon name, nested ones and bases included.
    pub(super) kustomizations: BTreeMap<String, Kustomization<'a>>,
    /// By addon name, in name order. A directory that fits two addons is under both.
    pub(super) drop_ins: BTreeMap<String, Vec<Entry<'a>>>,
    /// Files inside kustomizations, which only these can put to use.
    pub(super) kustomized: Vec<Entry<'a>>,
    pub(super) ignored: Vec<Ignored>,
}

#[derive(Debug)]
pub(super) struct Kustomization<'a> {
    pub(super) directory: &'a str,
    pub(super) file: Entry<'a>,
    /// Whether it lies inside another, and so is no addon of its own.
    pub(super) nested: bool,
}

impl<'a> Layout<'a> {
    pub(super) fn new(tree: &'a Tree, bundles: &[&str]) -> Self {
        let mut layout = Self::default();
        let kustomizations = kustomizations(tree);
        let inside =
            |name: &str| names::ancestors(name).any(|above| kustomizations.contains_key(above));
        for (&directory, &file) in &kustomizations {
            let name = match directory {
                "" => names::TOP.into(),
                _ if bundles.contains(&directory) => format!("{directory}/"),
                _ => directory.into(),
            };
            let nested = !directory.is_empty() && inside(directory);
            layout.kustomizations.insert(
                name,
                Kustomization {
                    directory,
                    file,
                    nested,
                },
            );
        }
        let mut drop_ins: BTreeMap<&str, Vec<Entry<'a>>> = BTreeMap::new();
        for entry in entries(&tree.files) {
            let name = entry.name;
            match names::ancestors(name).find(|above| names::drop_in_owner(above).is_some()) {
                Some(directory) if !directory.contains('/') || !inside(directory) => {
                    drop_ins.entry(directory).or_default().push(entry);
                }
                _ if inside(name) => layout.kustomized.push(entry),
                _ if names::manifest_stem(name).is_some() => {
                    layout.files.insert(name, entry.path);
                }
                _ => layout.ignore_file(name),
            }
        }
        layout.ignore_misnamed_drop_in_directories(bundles);
        for (directory, entries) in drop_ins {
            layout.assign_drop_ins(directory, entries, bundles);
        }
        layout.find_misplaced_markers(tree, bundles);
        layout
    }

    fn addons<'s>(&'s self, bundles: &'s [&str]) -> impl Iterator<Item = &'s str> {
        let built = self
            .kustomizations
            .iter()
            .filter(|(_, kustomization)| !kustomization.nested)
            .map(|(name, _)| name.as_str());
        bundles
            .iter()
            .copied()
            .chain(built)
            .chain(self.files.keys().copied())
    }

    fn ignore(&mut self, path: &str, reason: IgnoreReason) {
        self.ignored.push(Ignored::new(path, reason));
    }

    fn ignore_file(&mut self, name: &str) {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let extension = extension.to_lowercase();
        let reason = if names::is_corefile(name) {
            IgnoreReason::StrayCorefile
        } else if extension.starts_with("skip") || slip_for(&extension, ["skip"]).is_some() {
            IgnoreReason::MisspeltMarker { addon: stem.into() }
        } else {
            IgnoreReason::NotAManifest
        };
        self.ignore(name, reason);
    }

    /// `web.d/` beside `web.yaml` holds partial objects, which must not be applied as whole ones.
    fn ignore_misnamed_drop_in_directories(&mut self, bundles: &[&str]) {
        let mistakes = self.ignored.iter().filter(|file| file.is_mistake());
        let mut names = self
            .files
            .keys()
            .copied()
            .chain(mistakes.map(|file| file.path.as_str()));
        if !names.any(|name| name.contains(".d/")) {
            return;
        }
        let by_stem: BTreeMap<_, _> = self
            .addons(bundles)
            .map(|addon| {
                (
                    format!("{}.d", stem(addon)),
                    names::drop_in_directory(addon),
                )
            })
            .collect();
        let mut found = BTreeSet::new();
        let mut keep = |name: &str| {
            let near_miss = names::ancestors(name).find_map(|above| by_stem.get_key_value(above));
            found.extend(near_miss);
            near_miss.is_none()
        };
        self.files.retain(|name, _| keep(name));
        self.ignored
            .retain(|file| !file.is_mistake() || keep(&file.path));
        for (wrong, right) in found {
            self.ignore(
                wrong,
                IgnoreReason::MisnamedDropInDirectory {
                    meant: right.clone(),
                },
            );
        }
    }

    fn assign_drop_ins(&mut self, directory: &str, entries: Vec<Entry<'a>>, bundles: &[&str]) {
        let owners = self.owners(directory, bundles);
        if owners.is_empty() {
            let nearest = names::drop_in_owner(directory)
                .and_then(|owner| self.meant(owner, bundles))
                .map(names::drop_in_directory);
            return self.ignore(directory, IgnoreReason::DropInsWithoutAddon { nearest });
        }
        for entry in entries {
            let name = entry.name;
            if names::split(name).0 != directory {
                let directory = directory.into();
                self.ignore(name, IgnoreReason::NestedDropIn { directory });
            } else if !names::is_input(name) {
                self.ignore(name, IgnoreReason::NotADropIn);
            } else {
                for owner in &owners {
                    self.drop_ins.entry(owner.clone()).or_default().push(entry);
                }
            }
        }
    }

    fn owners(&self, directory: &str, bundles: &[&str]) -> Vec<String> {
        let Some(owner) = names::drop_in_owner(directory) else {
            return Vec::new();
        };
        let bare = if owner == "kustomization.yaml" {
            names::TOP
        } else {
            stem(owner)
        };
        let named = [owner.to_owned(), bare.to_owned(), format!("{bare}/")];
        let exists = |name: &String| {
            self.files.contains_key(name.as_str())
                || self.kustomizations.contains_key(name)
                || bundles.contains(&name.as_str())
        };
        named.into_iter().filter(exists).collect()
    }

    /// A marker that holds no addon may guard objects whose file is gone, so it is listed only if it looks like a slip.
    fn find_misplaced_markers(&mut self, tree: &Tree, bundles: &[&str]) {
        for marker in tree.markers.keys() {
            let skips = Skips::new([marker.as_str()]);
            let marked = names::marked(marker).unwrap_or_default();
            if self.files.contains_key(marked)
                || self
                    .addons(bundles)
                    .any(|addon| skips.marker(addon).is_some())
            {
                continue;
            }
            let whole = names::ancestors(marker).find_map(|above| {
                names::drop_in_owner(above)
                    .or_else(|| self.kustomizations.contains_key(above).then_some(above))
            });
            let elsewhere = || {
                bundles
                    .iter()
                    .copied()
                    .find(|bundle| *bundle == stem(names::split(marked).1))
            };
            if let Some(addon) = whole {
                let addon = addon.into();
                self.ignore(marker, IgnoreReason::MarkerInsideAddon { addon });
            } else if let Some(nearest) = self.meant(marked, bundles).or_else(elsewhere) {
                let nearest = nearest.into();
                self.ignore(marker, IgnoreReason::MarkerWithoutAddon { nearest });
            }
        }
    }

    /// The addon that `typed` is probably a slip for.
    fn meant<'s>(&'s self, typed: &str, bundles: &'s [&str]) -> Option<&'s str> {
        let nearest = slip_for(stem(typed), self.addons(bundles).map(stem))?;
        self.addons(bundles).find(|addon| stem(addon) == nearest)
    }
}

/// The kustomization of each directory. One whose file was renamed to a marker still counts, or its parts would each be applied.
fn kustomizations(tree: &Tree) -> BTreeMap<&str, Entry<'_>> {
    let named = entries(&tree.markers)
        .chain(entries(&tree.files))
        .filter_map(|entry| {
            let name = entry.name;
            let (directory, file_name) = names::split(names::marked(name).unwrap_or(name));
            names::KUSTOMIZATIONS
                .contains(&file_name)
                .then_some((directory, entry))
        });
    named.collect()
}

fn entries(paths: &BTreeMap<String, PathBuf>) -> impl Iterator<Item = Entry<'_>> {
    paths.iter().map(|(name, path)| Entry { name, path })
}

fn stem(addon: &str) -> &str {
    names::manifest_stem(addon).unwrap_or(addon.trim_end_matches('/'))
}
