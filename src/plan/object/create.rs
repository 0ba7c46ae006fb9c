//! An object that does not exist: it is new, someone has deleted it, or it is being re-created.

use serde_json::Value;

use super::author::Author;
use super::block::BlockReason;
use super::decision::{Decision, Fetched, Inspection, Need, Prelude, Write};
use super::describe::{describe_change, secrecy};
use super::hot_fixes::hot_fixes;
use super::subject::{Intent, Subject};
use crate::merge::{self, Ledger};
use crate::model::{Replacement, Tracked};
use crate::object::{Manifest, drop_unstored_nulls};
use crate::plan::marks::{self, Marks};
use crate::plan::outcome::Outcome;
use crate::report::{Action, Cause, Change, ObjectState};

pub(super) fn create(subject: &Subject, fetched: &Fetched) -> Result<Decision, Need> {
    let is_asked_for = matches!(subject.intent, Intent::Reset | Intent::RunAgain);
    if let Some(replacement) = replacement(subject)
        && subject.block.is_none()
        && !is_asked_for
    {
        let tracked = Tracked {
            hash: Some(replacement.hash),
            ..subject.in_sync()
        };
        return Ok(write(
            &replacement.body,
            change(subject, subject.causes.clone()),
            tracked,
        ));
    }

    let is_deleted = subject.our_uid().is_some();
    if is_deleted && let Some(in_force) = in_force(subject, fetched)? {
        return create(&in_force, fetched);
    }
    let is_changed = subject
        .last_hash()
        .is_some_and(|hash| hash != subject.manifest.hash);
    if is_deleted && !is_asked_for {
        if !is_changed && subject.id.runs_once() {
            let tracked = Tracked {
                uid: subject.our_uid().map(Into::into),
                ..subject.in_sync()
            };
            let outcome = Outcome::new(
                ObjectState::Applied,
                "it ran once, and has been deleted since",
            );
            return Ok(Decision::settle(outcome, tracked));
        }
        let comes_back_at_once = subject.is_changed_by_operator() || subject.is_enforced();
        if let Some(reason) = &subject.stays_deleted
            && !comes_back_at_once
        {
            return Ok(Decision::leave(
                subject,
                Outcome::new(ObjectState::Deleted, reason),
            ));
        }
    }
    if let Some(block) = &subject.block
        && (is_deleted || !block.allows_first_creation())
    {
        return Ok(Decision::leave(subject, block.outcome()));
    }

    let is_missing = (is_deleted && !is_changed) || subject.causes.is_empty();
    let causes = if subject.intent == Intent::RunAgain && !is_changed {
        vec![Cause::Reset]
    } else if is_missing {
        vec![Cause::Missing]
    } else {
        subject.causes.clone()
    };
    as_declared(subject, fetched, change(subject, causes))
}

/// The stored successor of an object that we have deleted. One that the server has refused gives
/// way to a mended file, since its edits have been saved.
fn replacement(subject: &Subject) -> Option<&Replacement> {
    let tracked = subject.tracked.as_deref()?;
    let replacement = tracked.replacement.as_deref()?;
    let is_given_up = replacement.hash != subject.manifest.hash && tracked.failure.is_some();
    if is_given_up { None } else { Some(replacement) }
}

/// While its change is held back, a deleted object comes back as it was last applied.
fn in_force(subject: &Subject, fetched: &Fetched) -> Result<Option<Subject>, Need> {
    let (Some(BlockReason::ChangeHeld(_)), Some(tracked)) = (&subject.block, &subject.tracked)
    else {
        return Ok(None);
    };
    let Some(hash) = tracked.hash else {
        return Ok(None);
    };
    let manifest = fetched.base(hash, &tracked.owner)?.and_then(|base| {
        let origin = subject.manifest.origin.clone();
        Manifest::new(
            marks::in_namespace(base, &subject.id),
            origin,
            tracked.provenance,
        )
    });
    let manifest = manifest.filter(|manifest| manifest.api_version == subject.manifest.api_version);
    Ok(manifest.map(|manifest| Subject {
        manifest,
        causes: Vec::new(),
        author: Author::Default,
        bundle: tracked.bundle,
        is_amended: false,
        undone_revisions: None,
        block: None,
        ..subject.clone()
    }))
}

fn as_declared(subject: &Subject, fetched: &Fetched, mut change: Change) -> Result<Decision, Need> {
    let schema = fetched.schema.as_ref().ok_or(Need::Schema)?;
    let mut desired = subject.desired();
    drop_unstored_nulls(schema.root(), &mut desired);
    let restored = hot_fixes(subject, fetched, schema, &desired, None)?;
    let ledger = Ledger::of(schema.root(), &desired, &restored.carried());

    let mut body = if restored.edits.is_empty() {
        desired
    } else {
        merge::with_edits(schema, &desired, &restored.source, &restored.edits)
    };
    let marks = Marks {
        owner: &subject.addon,
        hash: subject.manifest.hash,
        ledger: &ledger,
        preexisting: false,
        unmerged: None,
    };
    marks.stamp(&mut body);
    marks::address(&mut body, &subject.id, None);
    change.kept = secrecy(&subject.id, subject.sealed).conceal(&restored.shown);
    Ok(write(&body, change, subject.in_sync()))
}

fn change(subject: &Subject, causes: Vec<Cause>) -> Change {
    describe_change(&subject.addon, &subject.id, Action::Create, causes)
}

fn write(body: &Value, change: Change, tracked: Tracked) -> Decision {
    Decision::Write(Box::new(Write {
        change,
        moved_from: None,
        saved: None,
        prelude: Prelude::None,
        body: body.to_string().into_bytes().into_boxed_slice().into(),
        tracked,
        inspection: Inspection::default(),
    }))
}
