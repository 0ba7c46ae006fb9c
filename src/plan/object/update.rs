//! Brings an object that exists in sync: by an apply, by re-creating it, or by doing nothing.

use serde_json::{Value, json};

use super::comparison::{Compared, Comparison, Lineage};
use super::decision::{Decision, Fetched, Inspection, Need, Prelude, Settled, Write};
use super::describe::{self, Secrecy};
use super::subject::{Intent, Subject};
use super::unmerged::Unmerged;
use crate::merge::{self, Ledger, Merged};
use crate::model::{OVERWRITTEN, Replacement, Tracked};
use crate::object::{Path, Rejection};
use crate::plan::marks::{self, Marks};
use crate::plan::observed::Seen;
use crate::plan::outcome::Outcome;
use crate::report::{Action, Cause, Change, Edit, EditSummary, HIDDEN, Saved};

struct Update<'a> {
    comparison: Comparison<'a>,
    merged: Merged,
    /// The edits of `merged` with who made them. Their values are in the clear.
    kept: Vec<Edit>,
    displaced: Vec<Edit>,
    /// The ledger of the desired object.
    ledger: Ledger,
    unmerged: Unmerged,
    preexisting: bool,
    /// The marks on the live object are good for the desired one.
    is_current: bool,
}

pub(super) fn update(
    subject: &Subject,
    fetched: &Fetched,
    live: &Value,
    seen: &Seen,
    is_ours: bool,
) -> Result<Decision, Need> {
    let comparison = Comparison::new(subject, fetched, live, seen, is_ours)?;
    let compared = comparison.compare(fetched)?;
    let update = Update::new(comparison, compared, is_ours);

    let is_in_sync = update.is_current
        && update.displaced.is_empty()
        && seen.is_marked()
        && seen.is_preexisting == update.preexisting
        && subject.intent != Intent::RunAgain;
    let inspection = update.inspection();
    if is_in_sync && seen.owner.as_deref() == Some(&*subject.addon) {
        let tracked = Tracked {
            mark: seen.hash.filter(|hash| *hash != subject.manifest.hash),
            ..update.tracked()
        };
        return Ok(Decision::Settle(Box::new(Settled {
            outcome: Outcome::default(),
            tracked,
            inspection,
        })));
    }
    if let Some(block) = &subject.block {
        let edits = update.merged.kept.iter().chain(&update.merged.displaced);
        let mut tracked = subject.as_it_was();
        tracked.edits = inspection
            .edits
            .iter()
            .map(|edit| edit.summary.clone())
            .collect();
        if !subject.was_skipped {
            tracked.known_edits = edits
                .map(|edit| update.comparison.digest_of(edit))
                .collect();
        }
        let inspection = Inspection {
            changes: update.merged.changes,
            ..inspection
        };
        return Ok(Decision::Settle(Box::new(Settled {
            outcome: block.outcome(),
            tracked,
            inspection,
        })));
    }

    let mut write = update.write(inspection);
    if is_in_sync {
        write.moved_from = seen.owner.as_deref().map(Into::into);
    }
    Ok(match &fetched.immutable {
        _ if subject.intent == Intent::RunAgain => {
            Decision::Write(Box::new(update.recreation(write)))
        }
        None => Decision::Write(Box::new(write)),
        Some(_) if is_recreated(subject) => Decision::Write(Box::new(update.recreation(write))),
        Some(field) => Decision::Fail(Rejection::Immutable {
            field: field.clone(),
        }),
    })
}

impl<'a> Update<'a> {
    fn new(comparison: Comparison<'a>, compared: Compared, is_ours: bool) -> Self {
        let Compared {
            mut merged,
            restored,
            unmerged,
            finishes_merge,
        } = compared;
        let Comparison {
            subject,
            seen,
            owners,
            ..
        } = &comparison;
        if comparison.lineage == Lineage::Adopted {
            remove_foreign_marks(&mut merged, &comparison);
            if subject.from_helm.is_some() {
                // A claim rewrites `managedFields`, and so drops Helm's entries.
                let mark = Path::of(&["metadata", "annotations", marks::OWNER]);
                merged.claims.push(mark);
            }
        }
        let mut kept = describe::attribute(&merged.kept, owners);
        for (edit, shown) in restored.edits.into_iter().zip(restored.shown) {
            // An edit that someone has made since is newer than the one that comes back.
            if merged.kept.iter().any(|newer| {
                newer.path.starts_with(&edit.path) || edit.path.starts_with(&newer.path)
            }) {
                continue;
            }
            if edit.live.is_some() {
                merged.carried.push(edit.path.clone());
            }
            merged.kept.push(edit);
            kept.push(shown);
        }

        let preexisting = match &subject.tracked {
            _ if subject.intent == Intent::Adopt => false,
            Some(tracked) if is_ours && !seen.is_marked() => {
                tracked.preexisting || tracked.hash.is_none()
            }
            _ => seen.is_preexisting || !is_ours,
        };
        let ledger = Ledger::of(
            comparison.schema.root(),
            &comparison.desired,
            &merged.carried,
        );
        let has_same_content = comparison.applied == Some(subject.manifest.hash)
            || (ledger == comparison.ledger
                && changes_only_spelling(&merged, &ledger, &comparison));
        Self {
            is_current: has_same_content
                && !finishes_merge
                && comparison.lineage != Lineage::Adopted,
            kept,
            displaced: describe::attribute(&merged.displaced, owners),
            comparison,
            merged,
            ledger,
            unmerged,
            preexisting,
        }
    }

    fn subject(&self) -> &'a Subject {
        self.comparison.subject
    }

    fn secrecy(&self) -> Secrecy {
        describe::secrecy(&self.subject().id, self.subject().is_or_was_sealed())
    }

    /// Our side has changed and the base is lost, so any edit may be in the way of a change.
    fn has_lost_its_base(&self) -> bool {
        self.comparison.is_blind() && self.comparison.seen.hash.is_some()
    }

    fn inspection(&self) -> Inspection {
        let declared = || self.subject().manifest.value();
        let can_be_captured = !self.kept.is_empty() && self.secrecy() == Secrecy::None;
        Inspection {
            edits: self
                .secrecy()
                .conceal(&[self.kept.as_slice(), &self.displaced].concat()),
            ended: self.ended_edits(),
            captured: can_be_captured.then(|| Box::new((declared(), self.with_edits(&declared())))),
            changes: Vec::new(),
        }
    }

    /// The earlier edits that are gone, and whose field someone else has written last.
    fn ended_edits(&self) -> Vec<EditSummary> {
        let Comparison {
            schema,
            cleaned,
            owners,
            ..
        } = &self.comparison;
        let is_still_edited = |path: &str| {
            self.kept
                .iter()
                .chain(&self.displaced)
                .any(|edit| edit.summary.path == path)
        };
        let earlier = self
            .subject()
            .tracked
            .iter()
            .flat_map(|tracked| &tracked.edits);
        let ended = earlier
            .filter(|edit| !is_still_edited(&edit.path))
            .filter_map(|edit| {
                let (path, _) = merge::find(schema, cleaned, &edit.path)?;
                let owner = owners.owner(&path)?;
                Some(EditSummary {
                    path: edit.path.clone(),
                    manager: owner.manager.clone(),
                    time: owner.time.clone(),
                })
            });
        ended.collect()
    }

    fn tracked(&self) -> Tracked {
        let subject = self.subject();
        let seen = self.comparison.seen;
        let before = subject.as_it_was();
        let mut tracked = Tracked {
            uid: Some(seen.uid.clone()),
            preexisting: self.preexisting,
            inspected: seen.fingerprint,
            left_unmerged: !self.unmerged.is_empty(),
            carried: self.merged.carried.iter().map(Path::digest).collect(),
            ..subject.in_sync()
        };
        let is_merged_since = before.left_unmerged && self.unmerged.is_empty();
        for (edit, shown) in self.merged.kept.iter().zip(&self.kept) {
            let digest = self.comparison.digest_of(edit);
            // Another node may have merged the change into the edit since.
            let is_settled = subject.is_shared
                && !before.known_edits.is_empty()
                && !before.known_edits.contains(&digest);
            let was_contested =
                before.contested.contains(&shown.summary.path) && !is_settled && !is_merged_since;
            if edit.contested
                || was_contested
                || (self.has_lost_its_base() && edit.declared.is_some())
            {
                tracked.contested.push(shown.summary.path.clone());
            }
            tracked.edits.push(shown.summary.clone());
            tracked.known_edits.push(digest);
        }
        tracked
    }

    fn write(&self, inspection: Inspection) -> Write {
        let subject = self.subject();
        let Comparison {
            schema,
            live,
            owners,
            ..
        } = &self.comparison;
        let secrecy = self.secrecy();
        let change = Change {
            fields: secrecy.fields(&self.merged.changes),
            kept: secrecy.conceal(&self.kept),
            displaced: secrecy.conceal(&self.displaced),
            ..describe::describe_change(&subject.addon, &subject.id, Action::Update, self.causes())
        };
        let prelude = if let Some(object) = merge::replacement(schema, live, owners, &self.merged) {
            Prelude::Replace(object.to_string().into())
        } else if self.merged.claims.is_empty() {
            Prelude::None
        } else {
            let managed_fields = owners.claiming(&live["metadata"], &self.merged.claims);
            Prelude::Claim {
                live: live["metadata"].clone(),
                managed_fields,
            }
        };
        let saved = self.saved();
        Write {
            change,
            moved_from: None,
            saved: (!saved.values.is_empty()).then(|| Box::new(saved)),
            prelude,
            body: self
                .stamped(self.merged.send.clone(), &self.ledger, Some(live))
                .to_string()
                .into(),
            tracked: self.tracked(),
            inspection: Inspection {
                captured: None,
                ..inspection
            },
        }
    }

    fn causes(&self) -> Vec<Cause> {
        let subject = self.subject();
        if subject.intent == Intent::Adopt {
            return vec![Cause::Adopt];
        }
        let mut causes = if self.is_current {
            Vec::new()
        } else {
            subject.causes.clone()
        };
        if subject.intent == Intent::RunAgain
            || (subject.intent == Intent::Reset && !self.displaced.is_empty())
        {
            causes.push(Cause::Reset);
        } else if causes.is_empty() {
            causes.push(if subject.rewrites.is_empty() {
                Cause::Drift
            } else {
                Cause::Bundle
            });
        }
        causes
    }

    fn saved(&self) -> Saved {
        let subject = self.subject();
        let mut values = self.displaced.clone();
        if subject.sealed {
            for edit in values.iter_mut().filter(|edit| edit.declared.is_some()) {
                edit.declared = Some(HIDDEN.into());
            }
        }
        let reason = if subject.intent == Intent::Reset {
            "reset"
        } else if !subject.rewrites.is_empty() {
            "migrated"
        } else if subject.is_enforced() {
            "enforced"
        } else {
            OVERWRITTEN
        };
        Saved {
            object: (&subject.id).into(),
            reason: reason.into(),
            made_on: self
                .displaced
                .iter()
                .map(|edit| self.comparison.made_on(&edit.summary))
                .collect(),
            values,
            ..Saved::default()
        }
    }

    /// The successor gets the edits in its body, so its ledger must say that they are edits.
    fn recreation(&self, mut write: Write) -> Write {
        let subject = self.subject();
        let Comparison {
            schema,
            live,
            cleaned,
            desired,
            ..
        } = &self.comparison;
        let with_value = self
            .merged
            .kept
            .iter()
            .filter(|edit| edit.live.is_some() && !edit.is_order);
        let carried: Vec<Path> = with_value.map(|edit| edit.path.clone()).collect();
        let ledger = Ledger::of(schema.root(), desired, &carried);
        let body = self.stamped(self.with_edits(desired), &ledger, None);

        let is_edited = !self.merged.kept.is_empty();
        // An encrypted file's object reaches the disk only if no revision has it as it is.
        let is_in_a_revision =
            subject.is_or_was_sealed() && !is_edited && !self.has_lost_its_base();
        let old = if is_in_a_revision {
            None
        } else {
            Some(marks::in_namespace(cleaned.clone(), &subject.id))
        };
        let metadata = &live["metadata"];
        write.change.action = Action::Recreate;
        write.moved_from = None;
        write.saved = Some(Box::new(Saved {
            reason: "re-created".into(),
            body: old,
            ..self.saved()
        }));
        write.prelude = Prelude::Delete {
            live: json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}),
        };
        write.body = body.to_string().into();
        write.tracked.replacement = is_edited.then(|| {
            Box::new(Replacement {
                hash: subject.manifest.hash,
                body,
            })
        });
        write
    }

    fn with_edits(&self, desired: &Value) -> Value {
        merge::with_edits(
            self.comparison.schema,
            desired,
            &self.comparison.cleaned,
            &self.merged.kept,
        )
    }

    fn stamped(&self, mut body: Value, ledger: &Ledger, live: Option<&Value>) -> Value {
        let subject = self.subject();
        let marks = Marks {
            owner: &subject.addon,
            hash: subject.manifest.hash,
            ledger,
            preexisting: self.preexisting,
            unmerged: self.unmerged.annotation(),
        };
        marks.stamp(&mut body);
        marks::address(&mut body, &subject.id, live);
        body
    }
}

/// Another deployer's marks are no edits. They go, so that it cannot prune the object.
fn remove_foreign_marks(merged: &mut Merged, comparison: &Comparison<'_>) {
    let owners = &comparison.owners;
    let foreign = marks::foreign_marks(&comparison.live["metadata"], owners);
    let is_foreign = |path: &Path| foreign.iter().any(|mark| path.starts_with(mark));
    merged.kept.retain(|edit| !is_foreign(&edit.path));
    merged.changes.retain(|change| !is_foreign(&change.path));
    merged.claims.extend(
        foreign
            .into_iter()
            .filter(|path| owners.owner(path).is_some() || !owners.we_own(path)),
    );
}

/// Whether the server would normalise the whole change away, as with `0.5` for `500m`.
fn changes_only_spelling(merged: &Merged, ledger: &Ledger, comparison: &Comparison<'_>) -> bool {
    let sent = merge::leaves(comparison.schema.root(), &Path::default(), &merged.send);
    // The paths that the ledger leaves out are the object's identity.
    let owns_all = sent
        .iter()
        .all(|path| comparison.owners.we_own(path) || !ledger.declares(path));
    merged.changes.is_empty()
        && owns_all
        && !merged
            .kept
            .iter()
            .any(|edit| edit.contested || comparison.is_blind())
}

/// Whether a change to an immutable field is made by deleting and creating the object.
fn is_recreated(subject: &Subject) -> bool {
    let id = &subject.id;
    let is_disposable = id.group_kind() == "batch/Job"
        || id.kind().ends_with("Class")
        || (id.group() == "rbac.authorization.k8s.io" && id.kind().ends_with("Binding"));
    subject
        .manifest
        .directive("recreate")
        .map_or(is_disposable, |value| value == "true")
}
