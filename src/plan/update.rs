//! Bringing an object that exists in line: by an apply, by re-creating it, or by doing nothing.

use std::sync::Arc;

use serde_json::Value;

use super::describe::{self, Secrecy};
use super::marks::{self, Marks};
use super::{
    Author, Decision, Fetched, Inspection, Need, Outcome, Replacement, Seen, Settled, Subject,
    Tracked, Write,
};
use crate::merge::{self, Authority, Ledger, Merged, Owners, Versions};
use crate::object::{self, Hash, Path, Rejection, Schema};
use crate::report::{self, Action, Cause, HIDDEN, Saved};

pub(super) fn update(
    subject: &Subject,
    fetched: &Fetched,
    live: &Value,
    seen: &Seen,
    is_ours: bool,
) -> Decision {
    let Some(schema) = &fetched.schema else {
        return Decision::Need(Need::Schema);
    };
    let is_adopted = subject.adopt && (!is_ours || seen.deployer.is_some());
    let applied = last_applied(subject, seen).filter(|_| is_ours && !is_adopted);
    let as_stored = |mut object: Value| {
        object::drop_unstored_nulls(schema.root(), &mut object);
        object
    };
    let desired = as_stored(subject.desired());
    let amended = subject
        .tracked
        .as_ref()
        .filter(|it| it.hash == applied)
        .and_then(|it| it.amended.as_deref());
    let base = match (applied, amended, &fetched.base) {
        (None, ..) => None,
        (Some(hash), ..) if hash == subject.manifest.hash => Some(desired.clone()),
        (_, Some(amended), _) => Some(amended.clone()),
        (_, _, Some(json)) => json
            .as_ref()
            .and_then(|json| serde_json::from_slice(json).ok()),
        (Some(hash), ..) => {
            let addon = seen
                .owner
                .as_deref()
                .map_or_else(|| Arc::clone(&subject.addon), Into::into);
            return Decision::Need(Need::Base { hash, addon });
        }
    }
    .map(as_stored);

    let intent = match &subject.author {
        Author::Both(intent) => serde_json::from_slice(intent.json()).ok().map(as_stored),
        _ => None,
    };
    let is_takeover = !is_ours
        && !is_adopted
        && (subject.bundle.is_none()
            || subject.tracked.as_ref().is_some_and(|it| it.uid.is_some()));
    // Telling the operator's changes from a bundle's starts from what this node applied last.
    let is_out_of_date =
        subject.bundle.is_some() && subject.tracked.as_ref().is_none_or(|it| it.hash != applied);
    let authority = match (&subject.author, &intent) {
        _ if subject.reset || subject.manifest.directive("mode") == Some("enforce") => {
            Authority::Overrule
        }
        _ if is_takeover => Authority::Takeover,
        _ if is_out_of_date => Authority::Defaults,
        (Author::Operator, _) => Authority::Operator(&desired),
        (_, Some(intent)) => Authority::Operator(intent),
        _ => Authority::Defaults,
    };
    let ledger = match is_takeover {
        true => Ledger::default(),
        false => declared_before(
            subject,
            schema,
            live,
            seen,
            base.as_ref().unwrap_or(&desired),
        ),
    };
    let owners = Owners::of(&live["metadata"], &subject.manifest.api_version);
    let foreign_marks = if is_adopted {
        marks::foreign_marks(&live["metadata"], &owners)
    } else {
        Vec::new()
    };
    let (cleaned, normal) = (
        cleaned(live.clone(), &subject.outside),
        fetched.normal.clone().flatten(),
    );
    let normal = normal
        .and_then(|json| serde_json::from_slice(&json).ok())
        .map(|normal| self::cleaned(normal, &[]));
    let mut merged = merge::merge(&Versions {
        id: &subject.id,
        schema,
        desired: &desired,
        base: base.as_ref(),
        live: &cleaned,
        normal: normal.as_ref(),
        owners: &owners,
        ledger: &ledger,
        authority,
        rewrites: &subject.rewrites,
    });
    if fetched.normal.is_none() && may_be_the_servers_doing(subject, &merged) {
        let mut body = base.unwrap_or(desired);
        marks::address(&mut body, &subject.id, Some(live));
        return Decision::Need(Need::Normal(body.to_string().into()));
    }
    merged
        .kept
        .retain(|edit| !describe::is_among(&edit.path, &foreign_marks));
    merged
        .changes
        .retain(|change| !describe::is_among(&change.path, &foreign_marks));
    merged.claims.extend(
        foreign_marks
            .into_iter()
            .filter(|path| owners.owner(path).is_some() || !owners.we_own(path)),
    );

    let preexisting = match (is_ours, &subject.tracked) {
        _ if subject.adopt => false,
        (true, Some(tracked)) if !seen.is_marked() => tracked.preexisting || tracked.hash.is_none(),
        _ => seen.is_preexisting || !is_ours,
    };
    let ledger_now = Ledger::of(schema.root(), &desired, &merged.carried);
    let is_same_ledger = ledger_now == ledger;
    let update = Update {
        subject,
        schema,
        live,
        seen,
        cleaned,
        desired,
        owners,
        merged,
        ledger: ledger_now,
        preexisting,
    };
    let is_blind = base.is_none() && is_ours && !is_adopted;
    let is_current = applied == Some(subject.manifest.hash)
        || (is_same_ledger && update.changes_only_spelling(is_blind));
    update.conclude(
        fetched,
        is_current && !is_adopted,
        is_blind && seen.hash.is_some(),
    )
}

/// The hash of what we last applied. It selects the merge base.
fn last_applied(subject: &Subject, seen: &Seen) -> Option<Hash> {
    match (seen.hash, subject.tracked.as_deref()) {
        (Some(hash), Some(tracked)) if tracked.mark == Some(hash) => tracked.hash,
        (Some(hash), _) => Some(hash),
        (None, tracked) => tracked?.hash,
    }
}

/// The paths that we declared last time. Failing all sources, every difference counts as an edit.
fn declared_before(
    subject: &Subject,
    schema: &Schema,
    live: &Value,
    seen: &Seen,
    base: &Value,
) -> Ledger {
    let is_trusted = seen.hash.is_some() && !(subject.adopt && seen.deployer.is_some());
    let stamped = live["metadata"]["annotations"][marks::FIELDS]
        .as_str()
        .filter(|_| is_trusted);
    let carried = subject
        .tracked
        .as_ref()
        .map(|tracked| tracked.carried.as_slice())
        .unwrap_or_default();
    stamped
        .and_then(Ledger::parse)
        .unwrap_or_else(|| Ledger::of(schema.root(), base, &[]).carrying(carried))
}

fn cleaned(mut object: Value, outside: &[Path]) -> Value {
    let checksum = Path::of(&["metadata", "annotations", marks::K0S_CHECKSUM]);
    for (last, maps) in outside
        .iter()
        .chain([&checksum])
        .filter_map(|path| path.steps().split_last())
    {
        let map = maps
            .iter()
            .try_fold(&mut object, |value, step| value.get_mut(step.name()));
        map.and_then(Value::as_object_mut)
            .map(|map| map.remove(last.name()));
    }
    object::clean(&mut object, false);
    object
}

/// Whether a webhook or an unknown default could explain what looks like an edit.
fn may_be_the_servers_doing(subject: &Subject, merged: &Merged) -> bool {
    let is_exact = |value: &Option<Value>| {
        value
            .as_ref()
            .is_some_and(|value| value.is_number() || value.is_boolean())
    };
    !matches!(subject.id.group_kind(), "/ConfigMap" | "/Secret")
        && merged
            .kept
            .iter()
            .chain(&merged.displaced)
            .any(|it| it.declared.is_some() && !it.is_order && !is_exact(&it.live))
}

struct Update<'a> {
    subject: &'a Subject,
    schema: &'a Schema,
    live: &'a Value,
    seen: &'a Seen,
    cleaned: Value,
    desired: Value,
    owners: Owners,
    merged: Merged,
    /// Of the desired object.
    ledger: Ledger,
    preexisting: bool,
}

impl Update<'_> {
    /// Whether the server would normalise the whole change away, as with `0.5` for `500m`.
    fn changes_only_spelling(&self, is_blind: bool) -> bool {
        let is_identity = |path: &Path| !self.ledger.declares(path);
        let sent = merge::leaves(self.schema.root(), &Path::default(), &self.merged.send);
        self.merged.changes.is_empty()
            && !self
                .merged
                .kept
                .iter()
                .any(|edit| edit.contested || is_blind)
            && sent
                .iter()
                .all(|path| self.owners.we_own(path) || is_identity(path))
    }

    /// `is_current`: the marks on the object are good for the desired one.
    fn conclude(self, fetched: &Fetched, is_current: bool, is_blind: bool) -> Decision {
        let (subject, seen) = (self.subject, self.seen);
        let secrecy = describe::secret_level(&subject.id, subject.is_or_was_sealed());
        let [kept, displaced] = [&self.merged.kept, &self.merged.displaced]
            .map(|it| describe::attribute(it, &self.owners));
        let inspection = Inspection {
            edits: secrecy.conceal(&[kept.as_slice(), &displaced].concat()),
            captured: (!kept.is_empty() && secrecy == Secrecy::None).then(|| {
                (
                    subject.manifest.value(),
                    self.with_edits(subject.manifest.value()),
                )
            }),
            changes: self.merged.changes.clone(),
        };
        let tracked = self.tracked(&kept, is_blind);

        // Where nothing changed on our side, only an edit that must go is reason to write.
        let is_in_line = is_current
            && displaced.is_empty()
            && seen.is_marked()
            && seen.is_preexisting == self.preexisting;
        if is_in_line && seen.owner.as_deref() == Some(&*subject.addon) {
            let tracked = Tracked {
                mark: seen.hash.filter(|hash| *hash != subject.manifest.hash),
                ..tracked
            };
            return Decision::Settle(Box::new(Settled {
                outcome: Outcome::default(),
                tracked,
                inspection,
            }));
        }
        if let Some(gate) = &subject.gate {
            let tracked = Tracked {
                edits: inspection
                    .edits
                    .iter()
                    .map(|it| it.summary.clone())
                    .collect(),
                ..subject.as_it_was()
            };
            return Decision::Settle(Box::new(Settled {
                outcome: gate.outcome.clone(),
                tracked,
                inspection,
            }));
        }

        let fields = secrecy.fields(&self.merged.changes);
        let change = report::Change {
            diff: describe::diff(&fields),
            fields,
            kept: secrecy.conceal(&kept),
            displaced: secrecy.conceal(&displaced),
            ..describe::change(
                &subject.addon,
                &subject.id,
                Action::Update,
                self.causes(is_current),
            )
        };
        let write = Write {
            change,
            moved_from: seen.owner.as_deref().filter(|_| is_in_line).map(Into::into),
            saved: self.saved(displaced),
            claim: (!self.merged.claims.is_empty()).then(|| {
                self.owners
                    .claiming(&self.live["metadata"], &self.merged.claims)
            }),
            replace: merge::replacement(self.schema, self.live, &self.owners, &self.merged)
                .map(|object| object.to_string().into()),
            body: self
                .stamped(self.merged.send.clone(), &self.ledger, Some(self.live))
                .to_string()
                .into(),
            tracked,
            inspection,
        };
        match &fetched.immutable {
            None => Decision::Write(Box::new(write)),
            Some(_) if is_recreated(subject) => {
                Decision::Write(Box::new(self.recreation(write, is_blind)))
            }
            Some(field) => Decision::Fail(Rejection::Immutable {
                field: field.clone(),
            }),
        }
    }

    /// `is_blind`: our side changed and the base is lost, so any edit may be in the way of a change.
    fn tracked(&self, kept: &[report::Edit], is_blind: bool) -> Tracked {
        let before = self
            .subject
            .tracked
            .as_ref()
            .map(|it| it.contested.as_slice())
            .unwrap_or_default();
        let contested = self.merged.kept.iter().zip(kept).filter(|(edit, shown)| {
            edit.contested
                || (is_blind && edit.declared.is_some())
                || before.contains(&shown.summary.path)
        });
        Tracked {
            uid: Some(self.seen.uid.clone()),
            preexisting: self.preexisting,
            inspected: self.seen.fingerprint,
            edits: kept.iter().map(|edit| edit.summary.clone()).collect(),
            contested: contested
                .map(|(_, shown)| shown.summary.path.clone())
                .collect(),
            carried: self.merged.carried.iter().map(Path::digest).collect(),
            ..self.subject.in_line()
        }
    }

    fn causes(&self, is_current: bool) -> Vec<Cause> {
        let subject = self.subject;
        let mut causes = if is_current {
            Vec::new()
        } else {
            subject.causes.clone()
        };
        if subject.adopt {
            causes = vec![Cause::Adopt];
        } else if subject.reset && !self.merged.displaced.is_empty() {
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

    fn saved(&self, mut values: Vec<report::Edit>) -> Option<Saved> {
        let subject = self.subject;
        for edit in values.iter_mut().filter(|_| subject.sealed) {
            edit.declared = edit.declared.as_ref().map(|_| HIDDEN.into());
        }
        let reason = match subject.manifest.directive("mode") {
            _ if subject.reset => "reset",
            _ if !subject.rewrites.is_empty() => "migrated",
            Some("enforce") => "enforced",
            _ => "overwritten",
        };
        (!values.is_empty()).then(|| Saved {
            object: (&subject.id).into(),
            reason: reason.into(),
            values,
            ..Saved::default()
        })
    }

    /// The successor gets the edits in its body, so its ledger must say that they are edits.
    fn recreation(&self, mut write: Write, is_blind: bool) -> Write {
        let carried: Vec<Path> = self
            .merged
            .kept
            .iter()
            .filter(|it| it.live.is_some() && !it.is_order)
            .map(|it| it.path.clone())
            .collect();
        let ledger = Ledger::of(self.schema.root(), &self.desired, &carried);
        let body = self.stamped(self.with_edits(self.desired.clone()), &ledger, None);
        let is_edited = !self.merged.kept.is_empty();
        // An encrypted file's object reaches the disk only if no revision has it as it is.
        let old = (!self.subject.is_or_was_sealed() || is_edited || is_blind)
            .then(|| marks::in_namespace(self.cleaned.clone(), &self.subject.id));
        let values = write
            .saved
            .take()
            .map(|saved| saved.values)
            .unwrap_or_default();
        let saved = Saved {
            object: (&self.subject.id).into(),
            reason: "re-created".into(),
            values,
            body: old,
            ..Saved::default()
        };
        write.change.action = Action::Recreate;
        write.body = body.to_string().into();
        write.tracked.replacement = is_edited.then(|| {
            Box::new(Replacement {
                hash: self.subject.manifest.hash,
                body,
            })
        });
        Write {
            saved: Some(saved),
            claim: None,
            replace: None,
            moved_from: None,
            ..write
        }
    }

    fn with_edits(&self, desired: Value) -> Value {
        merge::with_edits(self.schema, &desired, &self.cleaned, &self.merged.kept)
    }

    fn stamped(&self, mut body: Value, ledger: &Ledger, live: Option<&Value>) -> Value {
        let subject = self.subject;
        Marks {
            owner: &subject.addon,
            hash: subject.manifest.hash,
            ledger,
            preexisting: self.preexisting,
        }
        .stamp(&mut body);
        marks::address(&mut body, &subject.id, live);
        body
    }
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
