//! One addon in one pass: what it declares, and whether that is to be applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{AddonMemory, Author, BundleInUse, Pin, Tracked};
use crate::model::{Rendered, Unknown};
use crate::object::{Digest, Hash, Manifest, ObjectId, Problem};
use crate::peers::{Claims, NodeCopy, Verdict};
use crate::record::Record;
use crate::report::SourceKind;

pub(crate) type Addons = BTreeMap<Arc<str>, Addon>;

#[derive(Clone, Debug)]
pub(crate) struct Addon {
    pub(crate) name: Arc<str>,
    pub(crate) source: SourceKind,
    pub(crate) standing: Standing,
    /// None of its objects has been applied yet.
    pub(crate) is_new: bool,
    /// Empty if what it declares is not known.
    pub(crate) rendered: Arc<Rendered>,
    /// One for each object of `rendered`.
    pub(crate) slots: Vec<Slot>,
    pub(crate) bundle: Option<BundleInUse>,
    /// The rollback that `rendered` comes from.
    pub(crate) pin: Option<Pin>,
    /// The revision that it is rolled back to. One that the input gives anyway needs no `pin`.
    pub(crate) rollback: Option<u32>,
    /// Why it is behind its input on purpose: a rollback, or a newer bundle that waits.
    pub(crate) held: Option<String>,
    /// What its record should say once this node has spoken; `None` leaves the record alone.
    pub(crate) claims: Option<Claims>,
}

#[derive(Clone, Debug)]
pub(crate) enum Standing {
    /// To be applied.
    Active,
    Unknown(Arc<Unknown>),
    /// The rest each carry their reason.
    Skipped(String),
    Superseded(String),
    Foreign(String),
    /// Held, and what it is held at was lost with the store.
    Frozen(String),
    Disabled(String),
    /// A file that is gone.
    Removed,
    /// A bundled addon that the catalogue no longer has for this cluster.
    Retired(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// With the namespace that it has on this cluster.
    pub(crate) id: ObjectId,
    /// The addon that owns the object instead.
    pub(crate) lost_to: Option<Arc<str>>,
}

impl Standing {
    pub(crate) fn unknown(problems: Vec<Problem>, source: SourceKind) -> Self {
        Self::Unknown(Arc::new(Unknown {
            problems,
            bundled: source == SourceKind::Bundle,
            ..Unknown::default()
        }))
    }
}

impl Addon {
    pub(crate) fn new(name: Arc<str>, source: SourceKind, standing: Standing) -> Self {
        let (rendered, slots) = (Arc::default(), Vec::new());
        Self {
            name,
            source,
            standing,
            is_new: true,
            rendered,
            slots,
            bundle: None,
            pin: None,
            rollback: None,
            held: None,
            claims: None,
        }
    }

    pub(crate) fn is_active(&self) -> bool {
        matches!(self.standing, Standing::Active)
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
        match &self.bundle {
            _ if let Some(pin) = &self.pin => pin.version.clone(),
            Some(bundle) => bundle.version.to_string(),
            None if self.rendered.hash == Hash::default() => String::new(),
            None => self.rendered.hash.to_string().chars().take(8).collect(),
        }
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (&Slot, &Manifest)> {
        self.slots.iter().zip(&self.rendered.objects)
    }

    pub(crate) fn owned(&self) -> impl Iterator<Item = (&ObjectId, &Manifest)> {
        self.objects()
            .filter(|(slot, _)| slot.lost_to.is_none())
            .map(|(slot, manifest)| (&slot.id, manifest))
    }

    /// Of an object that it owns.
    pub(crate) fn manifest(&self, id: &ObjectId) -> Option<&Manifest> {
        self.owned()
            .find(|(owned, _)| *owned == id)
            .map(|(_, manifest)| manifest)
    }

    /// The name of the marker that would hold it.
    pub(crate) fn marker(&self) -> String {
        format!(
            "{}{}.skip",
            self.name.trim_end_matches(['/', '.']),
            if self.bundle.is_some() { ".yaml" } else { "" }
        )
    }

    /// See [`super::Tracked::bundle`]. What is not the bundle's own rendering matches no bundle.
    pub(crate) fn bundle_digest(&self, is_amended: bool) -> Option<Digest> {
        self.bundle.as_ref().map(|bundle| {
            if is_amended || self.pin.is_some() {
                Digest::default()
            } else {
                bundle.digest
            }
        })
    }

    /// Whether an object that is no longer declared may be the bundle's doing, not the operator's.
    pub(crate) fn is_dropped_by_upgrade(&self, tracked: &Tracked) -> bool {
        self.bundle.as_ref().is_some_and(|bundle| {
            let is_off_by_default = bundle.is_opted_in && !bundle.is_opted_out;
            tracked.bundle != Some(bundle.digest) && (self.is_active() || is_off_by_default)
        })
    }

    /// Whose word it is that `manifest` is not what was last applied.
    pub(crate) fn author(
        &self,
        manifest: &Manifest,
        tracked: Option<&Tracked>,
        was_skipped: bool,
    ) -> Author {
        let from = tracked
            .filter(|tracked| tracked.owner == self.name)
            .and_then(|tracked| tracked.bundle);
        match &self.bundle {
            _ if was_skipped || tracked.is_some_and(|it| it.was_skipped) || self.pin.is_some() => {
                Author::Default
            }
            None => Author::Operator,
            Some(bundle) if from == Some(bundle.digest) => Author::Operator,
            Some(bundle) => {
                let upgrade = bundle
                    .upgrade
                    .as_ref()
                    .filter(|upgrade| from == Some(upgrade.digest));
                upgrade
                    .and_then(|upgrade| upgrade.intent_for(manifest))
                    .cloned()
                    .map_or(Author::Default, Author::Both)
            }
        }
    }

    /// What other nodes compare their copies with.
    pub(crate) fn copy(&self) -> NodeCopy {
        let hash = match (&self.bundle, &self.pin) {
            (Some(bundle), None) => bundle.operator,
            (None, None) => self.rendered.hash,
            // Unlike any file, so that going back is never taken for catching up.
            (_, Some(pin)) => Hash::of_json(&(self.rendered.hash, pin.input)),
        };
        let version = self.bundle.as_ref().map(|bundle| bundle.version.clone());
        let drop_ins = self
            .bundle
            .as_ref()
            .is_some_and(|bundle| bundle.has_drop_ins);
        NodeCopy {
            hash,
            version,
            content: self.bundle.as_ref().map(|bundle| bundle.content),
            drop_ins,
            rolled_back: self.pin.as_ref().map(|pin| pin.input),
        }
    }

    /// Lets the other nodes have their say, and works out ours. `said` is the copy and the revision
    /// of this process's last claim.
    pub(crate) fn consult(
        &mut self,
        node: &str,
        record: Option<&Record>,
        memory: Option<&AddonMemory>,
        said: Option<&(NodeCopy, u64)>,
        insist: bool,
    ) {
        let none = Claims::default();
        let claims = record.map_or(&none, |record| &record.spec.claims);
        let copy = self.copy();
        self.claims = match &self.standing {
            Standing::Active
                if record.is_none()
                    && !insist
                    && memory.is_some_and(|it| it.superseded == Some(copy.hash)) =>
            {
                self.standing =
                    Standing::Superseded(memory.map(|it| it.message.clone()).unwrap_or_default());
                None
            }
            Standing::Active
                if !insist
                    && said.is_some_and(|(ours, revision)| {
                        *ours == copy && claims.is_overruled(node, ours, *revision)
                    }) =>
            {
                self.standing = Standing::Superseded(format!(
                    "another node also calls itself {node}, and has a different copy; give each its own nodeName"
                ));
                None
            }
            Standing::Active => {
                let (verdict, next) = claims.join(node, &copy, insist);
                match verdict {
                    Verdict::Counts => {}
                    Verdict::SkippedBy(other) => self.standing = skipped_by(&other),
                    Verdict::Superseded(reason) => self.standing = Standing::Superseded(reason),
                }
                Some(next)
            }
            Standing::Skipped(_) if record.is_some() || !self.rendered.objects.is_empty() => {
                Some(claims.marking(node, true))
            }
            Standing::Unknown(unknown) if !unknown.problems.is_empty() => {
                Some(claims.marking(node, false))
            }
            _ if self.is_dropped() && claims.nodes.contains_key(node) => {
                Some(claims.marking(node, false))
            }
            _ => None,
        };
    }
}

fn skipped_by(node: &str) -> Standing {
    Standing::Skipped(format!("node {node} has a .skip marker for it"))
}
