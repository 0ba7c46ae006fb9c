//! An addon changes as a whole: if the server refuses one changed object in a dry run, none is written.

use super::prepared::{PlannedWrite, Prepared};
use crate::model::HeldChange;
use crate::object::{ObjectId, is_built_in};
use crate::plan::draft::UnitDraft;
use crate::plan::object::Subject;
use crate::plan::outcome::{Failure, FailureKind, Retry};
use crate::plan::prune::may_be_in_the_way;
use crate::plan::stage::Stage;
use crate::report::ObjectState;

/// Why a change is not written, and when it is tried again.
#[derive(Clone, Debug)]
pub(crate) struct Hold {
    pub(crate) change: HeldChange,
    pub(crate) retry: Retry,
}

/// Whether the change must pass a dry run. A change to one object is its own dry run.
pub(crate) fn needs_dry_run(draft: &UnitDraft, prepared: &[Prepared]) -> bool {
    let writes = prepared.iter().filter_map(Prepared::write);
    draft.is_atomic && writes.filter(|planned| planned.subject.is_change).count() > 1
}

/// The failure that holds the whole change back, if there is one. A final one is named first.
pub(crate) fn hold<'a>(
    draft: &UnitDraft,
    writes: impl Iterator<Item = &'a PlannedWrite>,
) -> Option<Hold> {
    let (planned, failure) = writes
        .filter(|planned| planned.subject.holds_back_its_change())
        .filter_map(|planned| Some((planned, planned.failure.as_deref()?)))
        .filter(|(planned, failure)| !may_be_cured(draft, &planned.subject, failure))
        .min_by_key(|(_, failure)| failure.kind == FailureKind::Passing)?;
    let is_final =
        failure.kind != FailureKind::Passing && failure.outcome.state == ObjectState::Failed;
    let change = HeldChange {
        hash: draft.declared,
        object: planned.subject.id.clone(),
        fingerprint: planned.subject.fingerprint,
        message: failure.outcome.message.clone(),
        is_final,
    };
    Some(Hold {
        change,
        retry: failure.retry,
    })
}

/// Whether another step of the plan could end the failure, so that the dry run proves nothing.
pub(super) fn may_be_cured(draft: &UnitDraft, subject: &Subject, failure: &Failure) -> bool {
    let id = &subject.id;
    let is_waiting = draft.waits.is_some();
    if subject.definition.is_some()
        || draft
            .droppable
            .iter()
            .any(|dropped| may_be_in_the_way(&dropped.leftover.id, id, failure))
    {
        return true;
    }
    match failure.kind {
        FailureKind::NoNamespace => draft.surroundings.writes_namespace(id.namespace()),
        FailureKind::KindNotServed => {
            !is_built_in(id.group()) && (is_waiting || installs_an_operator(draft))
        }
        FailureKind::Passing => {
            is_waiting || (failure.is_from_admission() && may_mend_admission(draft, failure))
        }
        FailureKind::Forbidden | FailureKind::Invalid => {
            let is_about_others =
                failure.kind == FailureKind::Forbidden || failure.is_from_admission();
            (is_about_others && names_a_touched_object(draft, id, failure))
                || changes(draft).any(|other| other != id && lifts(other, id, failure))
        }
    }
}

fn changes(draft: &UnitDraft) -> impl Iterator<Item = &ObjectId> {
    draft
        .subjects
        .iter()
        .filter(|subject| subject.is_change)
        .map(|subject| &subject.id)
}

fn installs_an_operator(draft: &UnitDraft) -> bool {
    draft.may_install_definitions
        && changes(draft).any(|id| id.group() == "apps" || id.kind() == "HelmChart")
}

/// A webhook that does not answer may be the addon's own, and the change may be what mends it.
fn may_mend_admission(draft: &UnitDraft, failure: &Failure) -> bool {
    draft.admission_parts.iter().any(|id| {
        Stage::of(id) == Stage::Interceptors
            || failure.mentions(&format!("{}.{}.svc", id.name(), id.namespace()))
    })
}

/// Whether the server misses, or objects to, something that the plan writes or deletes.
fn names_a_touched_object(draft: &UnitDraft, refused: &ObjectId, failure: &Failure) -> bool {
    let words = failure.words.to_lowercase();
    draft.surroundings.touched.iter().any(|other| {
        let kind = if other.kind() == "ResourceQuota" {
            "quota".into()
        } else {
            other.kind().to_lowercase()
        };
        // The words always name the refused object, whose own kind proves nothing.
        let is_another = other.kind() != refused.kind() || other.name() != refused.name();
        is_another
            && words.contains(other.name())
            && words.contains(&kind)
            && failure.mentions(other.name())
    })
}

/// Whether a change to `other` may lift the refusal of `refused`, though the server does not name it.
fn lifts(other: &ObjectId, refused: &ObjectId, failure: &Failure) -> bool {
    if failure.is_already_allocated() || failure.exceeds_quota() {
        return other.group_kind() == refused.group_kind();
    }
    if failure.is_from_admission() {
        return Stage::of(other) == Stage::Interceptors;
    }
    let sets_rules = (other.kind() == "Namespace" && other.name() == refused.namespace())
        || (other.kind() == "LimitRange" && other.namespace() == refused.namespace());
    let grants_us_more =
        other.group() == "rbac.authorization.k8s.io" && failure.words.contains(" cannot ");
    failure.kind == FailureKind::Forbidden && (sets_rules || grants_us_more)
}
