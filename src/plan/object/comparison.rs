//! Compares a live object with its manifest: finds the merge base, decides who wins a field that
//! both sides have changed, and merges.

use std::sync::Arc;

use serde_json::Value;

use super::author::Author;
use super::decision::{Fetched, Need};
use super::hot_fixes::{HotFixes, hot_fixes, made_on};
use super::subject::{Intent, Subject};
use super::unmerged::{Unmerged, edit_digest};
use crate::merge::{self, Authority, Edit, Ledger, Merged, Owners, Versions};
use crate::object::{self, Digest, Hash, Path, Schema};
use crate::plan::marks;
use crate::plan::observed::Seen;
use crate::report::EditSummary;

/// How the live object comes to be written by us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lineage {
    /// We have applied it before.
    Ours,
    /// `adopt` takes it over, and every difference is an edit.
    Adopted,
    /// It was there before its file, whose fields win.
    TakenOver,
    /// It was there before its bundle, whose defaults beat nothing.
    Found,
}

pub(super) struct Comparison<'a> {
    pub(super) subject: &'a Subject,
    pub(super) schema: &'a Schema,
    pub(super) live: &'a Value,
    pub(super) seen: &'a Seen,
    pub(super) lineage: Lineage,
    /// The live object without what nobody could have declared.
    pub(super) cleaned: Value,
    pub(super) desired: Value,
    pub(super) owners: Owners,
    /// The hash of what we last applied.
    pub(super) applied: Option<Hash>,
    /// What we last applied, unless that is lost.
    base: Option<Value>,
    /// What the server makes of the base, if it has been asked.
    normal: Option<Value>,
    /// The paths that we declared last time.
    pub(super) ledger: Ledger,
}

/// The outcome of a [`Comparison`].
pub(super) struct Compared {
    pub(super) merged: Merged,
    pub(super) restored: HotFixes,
    /// What to note on the object for other nodes.
    pub(super) unmerged: Option<Unmerged>,
    /// The merge finishes one that another node has left undone.
    pub(super) finishes_merge: bool,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        subject: &'a Subject,
        fetched: &'a Fetched,
        live: &'a Value,
        seen: &'a Seen,
        is_ours: bool,
    ) -> Result<Self, Need> {
        let schema = fetched.schema.as_ref().ok_or(Need::Schema)?;
        let lineage = lineage(subject, seen, is_ours);
        let applied = if lineage == Lineage::Ours {
            last_applied(subject, seen)
        } else {
            None
        };
        let desired = as_stored(schema, subject.desired());
        let amended = subject
            .tracked
            .as_ref()
            .filter(|tracked| tracked.hash == applied)
            .and_then(|tracked| tracked.amended.as_deref());
        let base = match (applied, amended) {
            (None, _) => None,
            (Some(hash), _) if hash == subject.manifest.hash => Some(desired.clone()),
            (Some(_), Some(amended)) => Some(as_stored(schema, amended.clone())),
            (Some(hash), None) => {
                stored_base(subject, fetched, seen, hash)?.map(|base| as_stored(schema, base))
            }
        };
        let ledger = if lineage == Lineage::TakenOver {
            Ledger::default()
        } else {
            declared_before(
                subject,
                schema,
                live,
                seen,
                base.as_ref().unwrap_or(&desired),
            )
        };
        let normal = fetched
            .normal
            .iter()
            .flatten()
            .find_map(|json| serde_json::from_slice(json).ok());
        Ok(Self {
            subject,
            schema,
            live,
            seen,
            lineage,
            cleaned: cleaned(live.clone(), &subject.outside),
            desired,
            owners: Owners::of(&live["metadata"], &subject.manifest.api_version),
            applied,
            base,
            normal: normal.map(|normal| cleaned(normal, &[])),
            ledger,
        })
    }

    /// We have applied the object before, and do not know as what.
    pub(super) fn is_blind(&self) -> bool {
        self.lineage == Lineage::Ours && self.base.is_none()
    }

    pub(super) fn compare(&self, fetched: &Fetched) -> Result<Compared, Need> {
        let subject = self.subject;
        let restored = hot_fixes(
            subject,
            fetched,
            self.schema,
            &self.desired,
            Some(&self.cleaned),
        )?;
        let with_hot_fixes;
        let mut desired = &self.desired;
        if !restored.edits.is_empty() {
            with_hot_fixes =
                merge::with_edits(self.schema, desired, &restored.source, &restored.edits);
            desired = &with_hot_fixes;
        }

        let noted = self.live["metadata"]["annotations"][marks::UNMERGED]
            .as_str()
            .and_then(Unmerged::parse);
        let missed_base = match &noted {
            Some(noted) => self.base_of_unmerged_edits(noted, fetched)?,
            None => None,
        };
        let base = missed_base.as_ref().or(self.base.as_ref());
        let has_applied_the_base = self.has_applied(self.applied)
            || (missed_base.is_some() && self.has_applied(noted.as_ref().map(|noted| noted.base)));
        let intent = if has_applied_the_base {
            self.operators_intent(base)
        } else {
            None
        };
        let authority = match (&intent, self.lineage) {
            _ if matches!(subject.intent, Intent::Reset | Intent::RunAgain)
                || subject.is_enforced() =>
            {
                Authority::Overrule
            }
            (_, Lineage::TakenOver) => Authority::Takeover,
            (Some(intent), _) => Authority::Operator(intent),
            (None, _) => Authority::Defaults,
        };
        let merged = self.merge(desired, base, authority, &subject.rewrites);

        if fetched.normal.is_none() && may_be_the_servers_doing(subject, &merged) {
            let mut body = self.base.as_ref().unwrap_or(&self.desired).clone();
            marks::address(&mut body, &subject.id, Some(self.live));
            return Err(Need::Normal(body.to_string().into()));
        }
        let unmerged = match noted {
            _ if missed_base.is_some() => None,
            Some(noted) => self.still_unmerged(noted, &merged),
            None if self.base.is_none() || !has_applied_the_base => self.newly_unmerged(&merged),
            None => None,
        };
        let finishes_merge = missed_base.is_some() && !merged.changes.is_empty();
        Ok(Compared {
            merged,
            restored,
            unmerged,
            finishes_merge,
        })
    }

    pub(super) fn digest_of(&self, edit: &Edit) -> Digest {
        edit_digest(edit, &self.seen.uid)
    }

    /// See [`made_on`].
    pub(super) fn made_on(&self, edit: &EditSummary) -> Digest {
        self.base
            .as_ref()
            .map(|base| made_on(self.subject, self.schema, base, edit))
            .unwrap_or_default()
    }

    fn merge(
        &self,
        desired: &Value,
        base: Option<&Value>,
        authority: Authority<'_>,
        rewrites: &[(Path, Value)],
    ) -> Merged {
        merge::merge(&Versions {
            id: &self.subject.id,
            schema: self.schema,
            desired,
            base,
            live: &self.cleaned,
            normal: self.normal.as_ref(),
            owners: &self.owners,
            ledger: &self.ledger,
            authority,
            rewrites,
        })
    }

    /// The edits that the live object has on top of `base`.
    fn edits_on(&self, base: &Value) -> Vec<Edit> {
        self.merge(base, Some(base), Authority::Defaults, &[]).kept
    }

    /// Telling the operator's changes from a bundle's starts from what this node applied last.
    fn has_applied(&self, hash: Option<Hash>) -> bool {
        self.subject.bundle.is_none()
            || (self.subject.tracked.is_some() && self.subject.last_hash() == hash)
    }

    /// The object as the operator's changes alone would make it, or `None` if there are none.
    fn operators_intent(&self, base: Option<&Value>) -> Option<Value> {
        let intent = match &self.subject.author {
            Author::Operator => self.desired.clone(),
            Author::Both(intent) => {
                as_stored(self.schema, serde_json::from_slice(intent.json()).ok()?)
            }
            Author::Default => return None,
        };
        if !self.subject.was_skipped {
            return Some(intent);
        }

        // A change made under a marker is newer than the edits that we saw before the marker.
        // Of any other edit that cannot be told, so the change is left out there.
        let (base, tracked) = (base?, self.subject.tracked.as_ref()?);
        if tracked.inspected == self.seen.fingerprint {
            return Some(intent);
        }
        let mut unseen = self.edits_on(base);
        unseen.retain(|edit| !tracked.known_edits.contains(&self.digest_of(edit)));
        for edit in &mut unseen {
            edit.live = edit.declared.clone();
        }
        Some(merge::with_edits(self.schema, &intent, base, &unseen))
    }

    /// The base, but with the values of the missed revision where the noted edits are. `None` if
    /// this node lacks either.
    fn base_of_unmerged_edits(
        &self,
        noted: &Unmerged,
        fetched: &Fetched,
    ) -> Result<Option<Value>, Need> {
        let Some(base) = &self.base else {
            return Ok(None);
        };
        let Some(missed) = fetched.base(noted.base, &last_owner(self.subject, self.seen))? else {
            return Ok(None);
        };
        let mut edits = self.edits_on(base);
        edits.retain(|edit| noted.edits.contains(&self.digest_of(edit)));
        for edit in &mut edits {
            edit.live = merge::find(self.schema, &missed, &edit.path.to_string())
                .map(|(_, value)| value.clone());
        }
        Ok(Some(merge::with_edits(self.schema, base, &missed, &edits)))
    }

    fn newly_unmerged(&self, merged: &Merged) -> Option<Unmerged> {
        let subject = self.subject;
        let base = self
            .applied
            .filter(|applied| *applied != subject.manifest.hash)?;
        let is_by_operator = !matches!(subject.author, Author::Default) && !subject.was_skipped;
        let edits: Vec<Digest> = merged
            .kept
            .iter()
            .map(|edit| self.digest_of(edit))
            .collect();
        (subject.is_shared && is_by_operator && !edits.is_empty())
            .then_some(Unmerged { base, edits })
    }

    fn still_unmerged(&self, mut noted: Unmerged, merged: &Merged) -> Option<Unmerged> {
        noted.edits.retain(|digest| {
            merged
                .kept
                .iter()
                .any(|edit| self.digest_of(edit) == *digest)
        });
        (!noted.edits.is_empty()).then_some(noted)
    }
}

fn lineage(subject: &Subject, seen: &Seen, is_ours: bool) -> Lineage {
    if subject.intent == Intent::Adopt && (!is_ours || seen.deployer.is_some()) {
        Lineage::Adopted
    } else if is_ours {
        Lineage::Ours
    } else if subject.bundle.is_none() || subject.our_uid().is_some() {
        Lineage::TakenOver
    } else {
        Lineage::Found
    }
}

/// The hash of what we last applied. It selects the merge base.
fn last_applied(subject: &Subject, seen: &Seen) -> Option<Hash> {
    match (seen.hash, subject.tracked.as_deref()) {
        (Some(hash), Some(tracked)) if tracked.mark == Some(hash) => tracked.hash,
        (Some(hash), _) => Some(hash),
        (None, tracked) => tracked?.hash,
    }
}

/// A revision of version 0.1 has the manifest only without its nulls, under the hash on the object.
fn stored_base(
    subject: &Subject,
    fetched: &Fetched,
    seen: &Seen,
    hash: Hash,
) -> Result<Option<Value>, Need> {
    let owner = last_owner(subject, seen);
    match (fetched.base(hash, &owner)?, seen.hash) {
        (None, Some(mark)) => fetched.base(mark, &owner),
        (base, _) => Ok(base),
    }
}

fn last_owner(subject: &Subject, seen: &Seen) -> Arc<str> {
    seen.owner
        .as_deref()
        .map_or_else(|| Arc::clone(&subject.addon), Into::into)
}

/// The paths that we declared last time. Failing all sources, every difference counts as an edit.
fn declared_before(
    subject: &Subject,
    schema: &Schema,
    live: &Value,
    seen: &Seen,
    base: &Value,
) -> Ledger {
    let is_trusted =
        seen.hash.is_some() && !(subject.intent == Intent::Adopt && seen.deployer.is_some());
    let stamped = live["metadata"]["annotations"][marks::FIELDS]
        .as_str()
        .and_then(Ledger::parse);
    match stamped {
        Some(ledger) if is_trusted => ledger,
        _ => {
            let carried = subject
                .tracked
                .as_ref()
                .map(|tracked| tracked.carried.as_slice());
            Ledger::of(schema.root(), base, &[]).carrying(carried.unwrap_or_default())
        }
    }
}

fn as_stored(schema: &Schema, mut object: Value) -> Value {
    object::drop_unstored_nulls(schema.root(), &mut object);
    object
}

/// `object` without what nobody could have declared, and without the entries at `outside`.
fn cleaned(mut object: Value, outside: &[Path]) -> Value {
    let never_edits = [
        Path::of(&["metadata", "annotations", marks::K0S_CHECKSUM]),
        Path::of(&[
            "spec",
            "template",
            "metadata",
            "annotations",
            marks::RESTARTED_AT,
        ]),
    ];
    for (last, maps) in outside
        .iter()
        .chain(&never_edits)
        .filter_map(|path| path.steps().split_last())
    {
        let map = maps
            .iter()
            .try_fold(&mut object, |value, step| value.get_mut(step.name()));
        if let Some(map) = map.and_then(Value::as_object_mut) {
            map.remove(last.name());
        }
    }
    object::clean(&mut object, false);
    object
}

/// Whether a webhook or an unknown default could explain what looks like an edit.
fn may_be_the_servers_doing(subject: &Subject, merged: &Merged) -> bool {
    let is_exact = |value: &Value| value.is_number() || value.is_boolean();
    let is_doubtful = |edit: &Edit| {
        edit.declared.is_some() && !edit.is_order && !edit.live.as_ref().is_some_and(is_exact)
    };
    !matches!(subject.id.group_kind(), "/ConfigMap" | "/Secret")
        && merged.kept.iter().chain(&merged.displaced).any(is_doubtful)
}
