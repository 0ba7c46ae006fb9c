//! One addon in one pass: what it declares, and whether that is to be applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::addon_memory::Pin;
use super::dependencies;
use super::origin::Origin;
use super::rendered::Rendered;
use super::unknown::Unknown;
use crate::object::{Hash, Manifest, ObjectId, Problem};

pub(crate) type Addons = BTreeMap<Arc<str>, Addon>;

#[derive(Clone, Debug)]
pub(crate) struct Addon {
    pub(crate) name: Arc<str>,
    pub(crate) origin: Origin,
    /// The name of the release that brings its file.
    pub(crate) release: Option<Arc<str>>,
    pub(crate) standing: Standing,
    /// None of its objects has been applied yet.
    pub(crate) is_new: bool,
    /// Empty if what the addon declares is not known.
    pub(crate) rendered: Arc<Rendered>,
    /// The hash of `rendered` with its nulls, where the addon still goes by its former hash.
    pub(crate) actual_hash: Option<Hash>,
    /// One for each object of `rendered`.
    pub(crate) slots: Vec<Slot>,
    /// The rollback that `rendered` comes from.
    pub(crate) pin: Option<Pin>,
    /// The revision that it is rolled back to. A revision that equals the input needs no `pin`.
    pub(crate) rollback: Option<u32>,
    /// Why it is behind its input on purpose: a rollback, or a newer bundle that waits.
    pub(crate) held: Option<String>,
}

/// Whether an addon is applied. The strings are reasons, as `status` shows them.
#[derive(Clone, Debug)]
pub(crate) enum Standing {
    Active,
    Unknown(Arc<Unknown>),
    Skipped(String),
    Superseded(String),
    Foreign(String),
    /// It is held at a revision or a bundle that was lost with the store.
    Frozen(String),
    Disabled(String),
    /// Its file is gone.
    Removed,
    /// A bundled addon that the catalogue no longer has for this cluster.
    Retired(String),
}

/// The place of one declared object in the cluster.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// The identity, with the namespace that the object has on this cluster.
    pub(crate) id: ObjectId,
    /// The addon that owns the object instead.
    pub(crate) lost_to: Option<Arc<str>>,
}

impl Addon {
    pub(crate) fn new(name: Arc<str>, origin: Origin, standing: Standing) -> Self {
        Self {
            name,
            origin,
            release: None,
            standing,
            is_new: true,
            rendered: Arc::default(),
            actual_hash: None,
            slots: Vec::new(),
            pin: None,
            rollback: None,
            held: None,
        }
    }

    pub(crate) fn of_file(name: Arc<str>, rendered: &Arc<Rendered>) -> Self {
        Self {
            rendered: Arc::clone(rendered),
            ..Self::new(name, Origin::File, Standing::Active)
        }
    }

    pub(crate) fn of_unknown(name: Arc<str>, unknown: &Arc<Unknown>) -> Self {
        let origin = if unknown.bundled {
            Origin::MissingBundle
        } else {
            Origin::File
        };
        Self::new(name, origin, Standing::Unknown(Arc::clone(unknown)))
    }

    /// Makes what the addon declares unknown, so that nothing of it is changed or pruned.
    pub(crate) fn fail(&mut self, problems: Vec<Problem>) {
        let unknown = Unknown {
            problems,
            bundled: !self.origin.is_file(),
            ..Unknown::default()
        };
        self.standing = Standing::Unknown(Arc::new(unknown));
    }

    pub(crate) fn is_active(&self) -> bool {
        matches!(self.standing, Standing::Active)
    }

    /// Whether its file is still being written.
    pub(crate) fn is_being_written(&self) -> bool {
        matches!(&self.standing, Standing::Unknown(unknown) if unknown.problems.is_empty())
    }

    /// Whether this node has given the addon up.
    pub(crate) fn is_dropped(&self) -> bool {
        matches!(
            self.standing,
            Standing::Disabled(_) | Standing::Removed | Standing::Retired(_)
        )
    }

    /// A bundled addon's version, or the start of a file's hash.
    pub(crate) fn version(&self) -> String {
        if let Some(pin) = &self.pin {
            return pin.version.clone();
        }
        match &self.origin {
            Origin::Bundle(bundle) => bundle.version.to_string(),
            _ if self.rendered.hash == Hash::default() => String::new(),
            _ => self.rendered.hash.to_string().chars().take(8).collect(),
        }
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (&Slot, &Manifest)> {
        self.slots.iter().zip(&self.rendered.objects)
    }

    /// The objects that it declares and that no other addon owns.
    pub(crate) fn owned(&self) -> impl Iterator<Item = (&ObjectId, &Manifest)> {
        self.objects()
            .filter(|(slot, _)| slot.lost_to.is_none())
            .map(|(slot, manifest)| (&slot.id, manifest))
    }

    /// The manifest of an object that it owns.
    pub(crate) fn manifest(&self, id: &ObjectId) -> Option<&Manifest> {
        self.owned()
            .find(|(owned, _)| *owned == id)
            .map(|(_, manifest)| manifest)
    }

    /// The names in its `manifestd.io/depends-on` annotations, as they are typed.
    pub(crate) fn depends_on(&self) -> impl Iterator<Item = &str> {
        self.rendered
            .objects
            .iter()
            .flat_map(dependencies::named_by)
    }

    /// The name of the marker that would hold it.
    pub(crate) fn marker(&self) -> String {
        let name = self.name.trim_end_matches(['/', '.']);
        match self.origin {
            Origin::File => format!("{name}.skip"),
            Origin::Bundle(_) | Origin::MissingBundle => format!("{name}.yaml.skip"),
        }
    }
}
