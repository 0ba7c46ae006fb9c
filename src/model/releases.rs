//! The releases that one scan finds, and how each stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::names;
use super::release_memory::{Objection, Phase, ReleaseMemory};
use crate::object::{Hash, Problem};
use crate::release::{Index, PULLED_CHARTS, ReleaseId};

/// By name.
pub(crate) type Releases = BTreeMap<Arc<str>, Release>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Release {
    pub(crate) name: Arc<str>,
    /// The file that offers it, or that did so last.
    pub(crate) file: String,
    pub(crate) offer: Offer,
    /// The version whose files are among the inputs.
    pub(crate) in_force: Option<Arc<Index>>,
    pub(crate) memory: ReleaseMemory,
    /// The `.skip` marker that holds it.
    pub(crate) marker: Option<String>,
    /// The hashes of the release files that lie beside its own.
    pub(crate) other_files: Vec<Hash>,
    /// The addons whose files it brings.
    pub(crate) addons: BTreeSet<String>,
    /// The other addons for which it brings drop-ins, a chart or a chart's values.
    pub(crate) patched: BTreeSet<String>,
    /// The addons that it has brought before, and that have no file now.
    pub(crate) dropped: BTreeSet<String>,
}

/// What the directories have of a release, compared with the version in force.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Offer {
    InForce,
    /// Another version, which comes into force once it has passed its dry run.
    New(Arc<Index>),
    /// A version that has been rolled back.
    Held(ReleaseId),
    /// What it offers is not known, so the version in force stays.
    Unreadable(Unreadable),
    /// Its file has been removed.
    Gone,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unreadable {
    BeingWritten,
    /// It is cut, damaged or not trusted.
    Faulty(Problem),
}

impl Release {
    pub(crate) fn new(name: Arc<str>, file: String, offer: Offer, memory: ReleaseMemory) -> Self {
        Self {
            name,
            file,
            offer,
            in_force: None,
            memory,
            marker: None,
            other_files: Vec::new(),
            addons: BTreeSet::new(),
            patched: BTreeSet::new(),
            dropped: BTreeSet::new(),
        }
    }

    /// The version in force.
    pub(crate) fn id(&self) -> Option<&ReleaseId> {
        self.in_force.as_ref().map(|index| &index.id)
    }

    /// The version in its file, if that is known and not in force.
    pub(crate) fn offered(&self) -> Option<&ReleaseId> {
        match &self.offer {
            Offer::New(index) => Some(&index.id),
            Offer::Held(id) => Some(id),
            Offer::InForce | Offer::Unreadable(_) | Offer::Gone => None,
        }
    }

    /// The version that comes into force next, if it passes its dry run.
    pub(crate) fn candidate(&self) -> Option<&ReleaseId> {
        match &self.offer {
            Offer::New(index) if self.marker.is_none() => Some(&index.id),
            _ => None,
        }
    }

    /// Why the offered version has not passed its last dry run.
    pub(crate) fn objection(&self) -> Option<&Objection> {
        let verdict = self.memory.verdict.as_ref()?;
        (verdict.digest == self.candidate()?.digest).then_some(&verdict.objection)
    }

    pub(crate) fn fault(&self) -> Option<&Problem> {
        match &self.offer {
            Offer::Unreadable(Unreadable::Faulty(problem)) => Some(problem),
            _ => None,
        }
    }

    /// Whether a rollout or a rollback is under way.
    pub(crate) fn is_switching(&self) -> bool {
        self.in_force.is_some() && self.memory.phase != Phase::Settled
    }

    /// The addons that change with the release.
    pub(crate) fn members(&self) -> impl Iterator<Item = &str> {
        self.addons.union(&self.patched).map(String::as_str)
    }

    pub(crate) fn has_member(&self, addon: &str) -> bool {
        self.addons.contains(addon) || self.patched.contains(addon)
    }

    /// The addons that change with the release, or go because of it.
    pub(crate) fn concerned(&self) -> impl Iterator<Item = &str> {
        self.members()
            .chain(self.dropped.iter().map(String::as_str))
    }

    /// Whether the addon changes with the release, or goes because of it.
    pub(crate) fn concerns(&self, addon: &str) -> bool {
        self.has_member(addon) || self.dropped.contains(addon)
    }

    /// Whether a version that is not in force yet has the addon's file or directory.
    pub(crate) fn offers(&self, addon: &str) -> bool {
        matches!(&self.offer, Offer::New(index) if has_addon(index, addon))
    }

    /// Whether the version in force has the addon's file or directory, even if a loose file replaces that.
    pub(crate) fn contains(&self, addon: &str) -> bool {
        let index = self.in_force.as_ref();
        index.is_some_and(|index| has_addon(index, addon))
    }

    /// During a rollback, the revision that the addon had when this version was last in force.
    pub(crate) fn returns_to(&self, addon: &str) -> Option<u32> {
        if self.in_force.is_none() || self.memory.phase != Phase::RollingBack {
            return None;
        }
        self.memory.in_force()?.revisions.get(addon).copied()
    }

    /// A path that the version in force shares with another release. Two may have pulled the very same chart.
    pub(crate) fn collision(&self, all: &Releases) -> Option<Problem> {
        let ours = self.in_force.as_ref()?;
        let others = all.values().filter(|other| other.name != self.name);
        for theirs in others.filter_map(|other| other.in_force.as_ref()) {
            for (path, hash) in &ours.files {
                let clash = match theirs.files.get(path) {
                    Some(_) if names::top(path) != PULLED_CHARTS => {
                        format!("both bring {path}; take it out of one of them")
                    }
                    Some(other) if other != hash => format!(
                        "have pulled different charts from one source, as {path}; give each an exact spec.version"
                    ),
                    _ => continue,
                };
                let message = format!("the releases {} and {} {clash}", ours.id, theirs.id);
                return Some(Problem::of_file(&self.file, message));
            }
        }
        None
    }
}

fn has_addon(index: &Index, addon: &str) -> bool {
    let kustomizations = names::KUSTOMIZATIONS.map(|file| names::join(addon, file));
    index.files.contains_key(addon)
        || kustomizations
            .iter()
            .any(|path| index.files.contains_key(path))
}
