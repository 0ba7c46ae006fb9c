//! An addon changes as a whole: if the server refuses one changed object, none is written.

use super::prepared::{PlannedWrite, Prepared};
use crate::model::HeldChange;
use crate::object::Hash;
use crate::plan::draft::UnitDraft;
use crate::plan::object::Subject;
use crate::plan::outcome::{Failure, FailureKind, Retry};
use crate::report::ObjectState;

/// Why a change is not written, and when it is tried again.
#[derive(Clone, Debug)]
pub(crate) struct Hold {
    pub(crate) change: HeldChange,
    pub(crate) retry: Retry,
}

impl Hold {
    /// `declared` is the hash of all that the addon declares.
    fn new(declared: Hash, subject: &Subject, failure: &Failure) -> Self {
        let change = HeldChange {
            hash: declared,
            object: subject.id.clone(),
            fingerprint: subject.fingerprint,
            message: failure.outcome.message.clone(),
            is_final: failure.kind != FailureKind::Passing
                && failure.outcome.state == ObjectState::Failed,
        };
        Self {
            change,
            retry: failure.retry,
        }
    }

    /// For a change to one object, whose write is its own dry run. If the server does not admit it,
    /// its revision has not come into force, and so it holds back the next change too.
    pub(crate) fn of_sole_change(
        declared: Hash,
        subject: &Subject,
        failure: &Failure,
    ) -> Option<Self> {
        let is_refusal = failure.kind != FailureKind::Passing || failure.is_from_admission();
        (is_refusal && subject.holds_back_its_change())
            .then(|| Self::new(declared, subject, failure))
    }
}

/// Whether the change must pass a dry run. A change to one object is its own dry run, unless hooks
/// run before it.
pub(crate) fn needs_dry_run(draft: &UnitDraft, prepared: &[Prepared]) -> bool {
    let writes = prepared.iter().filter_map(Prepared::write);
    let changed = writes.filter(|planned| planned.subject.is_change).count();
    draft.is_atomic && (changed > 1 || draft.has_pre_hooks())
}

/// The failure that holds the whole change back, if there is one. A final one is named first.
pub(crate) fn hold(draft: &UnitDraft, prepared: &[Prepared]) -> Option<Hold> {
    if !draft.is_atomic {
        return None;
    }
    let (planned, failure) = prepared
        .iter()
        .filter_map(Prepared::write)
        .filter(|planned| planned.subject.holds_back_its_change() && !planned.is_curable)
        .filter_map(|planned: &PlannedWrite| Some((planned, planned.failure.as_deref()?)))
        .min_by_key(|(_, failure)| failure.kind == FailureKind::Passing)?;
    if needs_dry_run(draft, prepared) || draft.refused_before.is_some() {
        Some(Hold::new(draft.declared, &planned.subject, failure))
    } else {
        Hold::of_sole_change(draft.declared, &planned.subject, failure)
    }
}
