//! What one scan of the directories finds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::object::{Hash, Manifest, ObjectId, Problem};
use crate::report::Ignored;

use super::catalogue::Bundle;
use super::{DropIns, Sealed, Skips};

#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// By name: a file's relative path, a kustomization's directory, or a bundled addon's name.
    pub(crate) addons: BTreeMap<String, Input>,
    pub(crate) skips: Skips,
    pub(crate) ignored: Vec<Ignored>,
    /// Relative directories that could not be listed (`""` is everything), with the cause.
    /// Addons below one are unknown, not removed.
    pub(crate) unlisted: Vec<(String, Problem)>,
    /// Those of them that are there, and may hold anything.
    pub(crate) closed: Vec<String>,
    /// Why `bundleDir` could not be read. Bundled addons are then unknown, not removed.
    pub(crate) catalogue_problem: Option<Problem>,
    /// `dir` and each of `baseDirs`.
    pub(crate) roots: Vec<Root>,
}

impl Inputs {
    /// Each place to which an object may have moved unseen, with as much of its text as could be read.
    pub(crate) fn unreadable(&self) -> Vec<(&str, Option<&str>)> {
        let addons = self.addons.iter().filter_map(|(name, input)| match input {
            Input::Unknown(unknown) => Some((
                name.as_str(),
                (!unknown.is_opaque).then_some(unknown.text.as_str()),
            )),
            _ => None,
        });
        addons
            .chain(
                self.closed
                    .iter()
                    .map(|directory| (directory.as_str(), None)),
            )
            .collect()
    }

    /// A file such as `web.yaml.skipped`, with which someone meant to keep the addon's objects.
    pub(crate) fn misspelt_marker(&self, addon: &str) -> Option<&Ignored> {
        let is_for_addon = |it: &&Ignored| {
            it.path
                .rsplit_once('.')
                .is_some_and(|(stem, _)| stem == addon)
        };
        self.ignored
            .iter()
            .filter(is_for_addon)
            .find(|it| it.reason.starts_with(super::layout::NO_MARKER))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    /// A file or kustomization, with its drop-ins applied.
    File(Arc<Rendered>),
    /// Rendered later, because templates need facts of the cluster.
    Bundle {
        bundle: Arc<Bundle>,
        drop_ins: Arc<DropIns>,
    },
    /// Present, but what it declares is not known.
    Unknown(Arc<Unknown>),
}

impl Input {
    /// Cheap, because a scan hands out the same `Arc` for the same content.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(ours), Self::File(theirs)) => Arc::ptr_eq(ours, theirs),
            (
                Self::Bundle { bundle, drop_ins },
                Self::Bundle {
                    bundle: their_bundle,
                    drop_ins: their_drop_ins,
                },
            ) => bundle == their_bundle && Arc::ptr_eq(drop_ins, their_drop_ins),
            (Self::Unknown(ours), Self::Unknown(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Manifest>,
    /// Of every object's identity and hash, in any order.
    pub(crate) hash: Hash,
    pub(crate) warnings: Vec<String>,
    /// The objects that a `$patch: delete` removed, as the file spells them.
    pub(crate) deleted_by_drop_ins: Vec<ObjectId>,
    /// Present if any input was encrypted: this is stored, and the objects are not.
    pub(crate) sealed: Option<Sealed>,
}

impl Rendered {
    pub(crate) fn new(mut objects: Vec<Manifest>) -> Self {
        objects.shrink_to_fit();
        let content: BTreeSet<_> = objects
            .iter()
            .map(|object| (object.id.scoped(true), object.hash))
            .collect();
        Self {
            hash: Hash::of_json(&content),
            objects,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unknown {
    /// Empty while the file is still being written: the addon is then pending, not failed.
    pub(crate) problems: Vec<Problem>,
    /// Whether this is a bundled addon, whose drop-ins or templates are at fault.
    pub(crate) bundled: bool,
    /// What could be read of it. An object that this names may have moved here, and is not pruned.
    pub(crate) text: String,
    /// It has content whose names cannot be seen, so any object may have moved here.
    pub(crate) is_opaque: bool,
}

impl From<Problem> for Unknown {
    fn from(problem: Problem) -> Self {
        Self {
            problems: vec![problem],
            ..Self::default()
        }
    }
}

/// One of the top directories, as far as is needed to tell a failed mount from a removal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Root {
    pub(crate) path: PathBuf,
    /// Device and inode, or `None` if it is missing.
    pub(crate) identity: Option<(u64, u64)>,
    /// Its own entries, without those that are always ignored (dotfiles, `lost+found`).
    pub(crate) entries: BTreeSet<String>,
}
