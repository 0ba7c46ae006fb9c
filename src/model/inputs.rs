//! What one scan of the directories finds.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::bundle::Bundle;
use super::chart::LocalCharts;
use super::drop_ins::DropIns;
use super::names;
use super::releases::{Release, Releases};
use super::rendered::Rendered;
use super::skips::Skips;
use super::unknown::{ObjectNames, Unknown};
use crate::object::Problem;
use crate::report::{IgnoreReason, Ignored};

#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// By name: a file's relative path, a kustomization's directory, or a bundled addon's name.
    pub(crate) addons: BTreeMap<String, Input>,
    pub(crate) skips: Skips,
    pub(crate) ignored: Vec<Ignored>,
    pub(crate) charts: LocalCharts,
    /// Relative directories that could not be listed (`""` is everything), with the cause.
    /// Addons below one are unknown, not removed.
    pub(crate) unlisted: Vec<(String, Problem)>,
    /// Those of them that are there, and may hold anything.
    pub(crate) closed: Vec<String>,
    /// Why `bundleDir` could not be read. Bundled addons are then unknown, not removed.
    pub(crate) catalogue_problem: Option<Problem>,
    /// `dir` and each of `baseDirs`.
    pub(crate) roots: Vec<Root>,
    pub(crate) releases: Releases,
    /// Keeps the temporary directory in which a reading command has unpacked releases.
    pub(crate) _unpacked: Option<Arc<dyn Any + Send + Sync>>,
}

impl Inputs {
    /// Each place to which an object may have moved unseen, with as much of its text as could be read.
    pub(crate) fn unreadable(&self) -> Vec<(&str, Option<&str>)> {
        let mut places = Vec::new();
        for (name, input) in &self.addons {
            if let Input::Unknown(unknown) = input {
                let text = match unknown.names {
                    ObjectNames::Visible => Some(unknown.text.as_str()),
                    ObjectNames::Hidden => None,
                };
                places.push((name.as_str(), text));
            }
        }
        for directory in &self.closed {
            places.push((directory.as_str(), None));
        }
        places
    }

    /// The release that brings the addon's file, or that did so last.
    pub(crate) fn release_of(&self, addon: &str) -> Option<&Release> {
        let mut releases = self.releases.values();
        let bringing = releases
            .clone()
            .find(|release| release.addons.contains(addon));
        bringing.or_else(|| releases.find(|release| release.dropped.contains(addon)))
    }

    /// What is wrong with the release files themselves.
    pub(crate) fn release_problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for release in self.releases.values() {
            problems.extend(release.fault().cloned());
            problems.extend(release.collision(&self.releases));
        }
        problems
    }

    /// Whether the addon's file is there, and is out of use for this `reason`.
    pub(crate) fn has_unused_file(&self, addon: &str, reason: &IgnoreReason) -> bool {
        let kustomizations = names::KUSTOMIZATIONS.map(|file| names::join(addon, file));
        self.ignored.iter().any(|file| {
            file.cause.as_ref() == Some(reason)
                && (file.path == addon || kustomizations.contains(&file.path))
        })
    }

    /// A file such as `web.yaml.skipped`, with which someone meant to keep the addon's objects.
    pub(crate) fn misspelt_marker(&self, name: &str) -> Option<&Ignored> {
        self.ignored.iter().find(|ignored| {
            matches!(&ignored.cause, Some(IgnoreReason::MisspeltMarker { addon }) if addon == name)
        })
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

/// One of the top directories, as far as is needed to tell a failed mount from a removal.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Root {
    pub(crate) path: PathBuf,
    /// Device and inode, or `None` if it is missing.
    pub(crate) identity: Option<(u64, u64)>,
    /// Its own entries that are, or hold at any depth, a manifest, a drop-in or a marker.
    pub(crate) entries: BTreeSet<String>,
    /// Its other entries, such as empty directories. A bare mount point may have these too.
    pub(crate) idle_entries: BTreeSet<String>,
}
