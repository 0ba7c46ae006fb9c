//! Compares a live object with its manifest: finds the merge base, decides who wins a field that
//! both sides have changed, and merges.

use std::sync::Arc;

use serde_json::Value;

use super::author::Author;
use super::decision::{Fetched, Need};
use super::hot_fixes::{HotFixes, hot_fixes, made_on};
use super::subject::{Intent, Subject};
use super::unmerged::{Missed, Unmerged, edit_digest};
use crate::merge::{self, Authority, Edit, Ledger, Merged, Owners, Versions};
use crate::object::{self, Digest, Hash, Path, Schema};
use crate::plan::marks::{self, cleaned};
use crate::plan::observed::Seen;
use crate::report::EditSummary;

/// How the live object comes to be written by us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lineage {
    /// We have applied it before.
    Ours,
    /// `adopt` takes it over. Every difference is an edit, unless Helm has written it.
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
    pub(super) unmerged: Unmerged,
    /// The merge finishes one that another node has left undone.
    pub(super) finishes_merge: bool,
}

/// A merge that another node has left undone, with the manifest that it lacked.
struct MissedBase<'a> {
    note: &'a Missed,
    manifest: Value,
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
        let from_helm = subject
            .from_helm
            .as_ref()
            .filter(|_| lineage == Lineage::Adopted);
        let base = match (applied, amended) {
            (None, _) => from_helm
                .and_then(|from_helm| from_helm.base(live))
                .map(|base| as_stored(schema, base.clone())),
            (Some(hash), _) if hash == subject.manifest.hash => Some(desired.clone()),
            (Some(_), Some(amended)) => Some(as_stored(schema, amended.clone())),
            (Some(hash), None) => {
                stored_base(subject, fetched, seen, hash)?.map(|base| as_stored(schema, base))
            }
        };
        // Of an object that Helm does not list, only the fields that others own are known to be edits.
        let ledger = if lineage == Lineage::TakenOver || (from_helm.is_some() && base.is_none()) {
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

        let noted = self.noted_merges();
        let missed = self.missed_bases(&noted, fetched)?;
        let missed_base = self.base_of_unmerged_edits(&missed);
        let base = missed_base.as_ref().or(self.base.as_ref());
        let has_applied_the_base = self.has_applied(self.applied)
            || missed
                .iter()
                .any(|missed| self.has_applied(Some(missed.note.base)));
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
            (None, _) | (_, Lineage::Adopted) => Authority::Defaults,
            (Some(intent), _) => Authority::Operator(intent),
        };
        let merged = self.merge(desired, base, authority, &subject.rewrites);

        if fetched.normal.is_none() && may_be_the_servers_doing(subject, &merged) {
            let mut body = self.base.as_ref().unwrap_or(&self.desired).clone();
            marks::address(&mut body, &subject.id, Some(self.live));
            return Err(Need::Normal(body.to_string().into()));
        }
        let mut unmerged = noted.clone();
        let standing: Vec<Digest> = merged
            .kept
            .iter()
            .map(|edit| self.digest_of(edit))
            .collect();
        if self.base.is_some() && has_applied_the_base {
            for missed in &missed {
                unmerged.remove(missed.note.base);
            }
        } else if let Some(base) = self.base_left_to_others() {
            let edits = standing.clone();
            unmerged.add(Missed { base, edits });
        }
        unmerged.retain_edits(&standing);
        // Even if every edit stays, the note must go: it would be taken for a merge still to be made.
        let finishes_merge = !missed.is_empty() && unmerged != noted;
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

    /// Like any mark, the note counts only while we own it.
    fn noted_merges(&self) -> Unmerged {
        let path = Path::of(&["metadata", "annotations", marks::UNMERGED]);
        match self.live["metadata"]["annotations"][marks::UNMERGED].as_str() {
            Some(annotation) if self.owners.we_own(&path) => Unmerged::parse(annotation),
            _ => Unmerged::default(),
        }
    }

    /// The noted merges that this node can finish. That takes their bases and the present one.
    fn missed_bases<'n>(
        &self,
        noted: &'n Unmerged,
        fetched: &Fetched,
    ) -> Result<Vec<MissedBase<'n>>, Need> {
        let mut bases = Vec::new();
        if self.base.is_none() {
            return Ok(bases);
        }
        let owner = last_owner(self.subject, self.seen);
        for note in noted.missed() {
            if let Some(manifest) = fetched.base(note.base, &owner)? {
                bases.push(MissedBase { note, manifest });
            }
        }
        Ok(bases)
    }

    /// The base, but at each noted edit with the value of the oldest missed revision that differs
    /// from the desired one. So every change that was made since the edit shows as a change.
    fn base_of_unmerged_edits(&self, missed: &[MissedBase<'_>]) -> Option<Value> {
        if missed.is_empty() {
            return None;
        }
        let mut base = self.base.clone()?;
        let edits_on_base = self.edits_on(&base);
        let value_at = |object: &Value, path: &Path| {
            merge::find(self.schema, object, &path.to_string()).map(|(_, value)| value.clone())
        };
        for MissedBase { note, manifest } in missed.iter().rev() {
            let mut changed = Vec::new();
            for edit in &edits_on_base {
                let live = value_at(manifest, &edit.path);
                if note.edits.contains(&self.digest_of(edit))
                    && live != value_at(&self.desired, &edit.path)
                {
                    changed.push(Edit {
                        live,
                        ..edit.clone()
                    });
                }
            }
            base = merge::with_edits(self.schema, &base, manifest, &changed);
        }
        Some(base)
    }

    /// The hash of the base, if the operator has changed the object and another node may have that.
    fn base_left_to_others(&self) -> Option<Hash> {
        let subject = self.subject;
        let is_by_operator = !matches!(subject.author, Author::Default) && !subject.was_skipped;
        if !subject.is_shared || !is_by_operator {
            return None;
        }
        self.applied
            .filter(|applied| *applied != subject.manifest.hash)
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

/// Whether a webhook or an unknown default could explain what looks like an edit.
fn may_be_the_servers_doing(subject: &Subject, merged: &Merged) -> bool {
    let is_exact = |value: &Value| value.is_number() || value.is_boolean();
    let is_doubtful = |edit: &Edit| {
        edit.declared.is_some() && !edit.is_order && !edit.live.as_ref().is_some_and(is_exact)
    };
    !matches!(subject.id.group_kind(), "/ConfigMap" | "/Secret")
        && merged.kept.iter().chain(&merged.displaced).any(is_doubtful)
}
