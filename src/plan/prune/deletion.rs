//! The last look at a leftover before it is deleted, and what is saved of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::census::Census;
use super::fate::may_be_edited;
use super::leftover::{Fate, Leftover};
use super::order::wait_for_owner_of_finalizers;
use crate::model::{Discovery, PRUNED, SavedObject, Tracked};
use crate::object::{self, ObjectId, Propagation};
use crate::plan::change_set::{Answer, ObjectResult};
use crate::plan::marks;
use crate::plan::object::{describe_change, in_namespace};
use crate::plan::observed::Seen;
use crate::plan::outcome::{Outcome, Retry};
use crate::plan::stage::Stage;
use crate::report::{Action, Cause, Change, ObjectState, Saved};

/// A live leftover that a unit deletes, or may delete to make way for a write.
#[derive(Clone, Debug)]
pub(crate) struct Dropped {
    pub(crate) leftover: Leftover,
    /// The revision that what is saved is filed under.
    pub(crate) revision: u32,
}

#[derive(Debug)]
pub(crate) struct Deletion {
    pub(crate) dropped: Dropped,
    /// The uid and the resource version that the object must still have.
    pub(crate) preconditions: Value,
    /// To be made durable before anything is sent.
    pub(crate) saved: SavedObject,
    /// What the cluster deletes with it, which is saved too.
    pub(crate) along: Vec<ObjectId>,
    /// The object will be terminating for a while.
    pub(crate) lingers: bool,
    pub(crate) propagation: Propagation,
}

/// `live` is the object as it has just been read. The error is the result of one that is not deleted.
pub(crate) fn deletion(
    dropped: &Dropped,
    live: Option<Value>,
    census: &Census,
    discovery: &Discovery,
) -> Result<Deletion, Box<ObjectResult>> {
    let Leftover { id, tracked, .. } = &dropped.leftover;
    let mut result = Box::new(dropped.result());
    let Some(mut live) = live else {
        result.tracked = None;
        result.answer = Some(Answer::Absent);
        return Err(result);
    };
    let seen = Arc::new(Seen::of(id.group_kind(), &live));
    let resource_version = object::resource_version(&live);
    result.answer = Some(Answer::Live {
        seen: Arc::clone(&seen),
        resource_version,
    });

    let doubt = if result.fingerprint != Some(seen.fingerprint) {
        Some("it was changed just before it would have been pruned".into())
    } else {
        census.doubt_about(id, discovery)
    };
    if let Some(reason) = doubt {
        result.outcome = Outcome::new(ObjectState::Held, reason);
        result.retry = Some(Retry::soon(id));
        return Err(result);
    }

    if let Some(reason) = wait_for_owner_of_finalizers(&dropped.leftover, census) {
        result.outcome = Outcome::pending(reason);
        result.retry = Some(Retry::soon(id));
        return Err(result);
    }
    let is_confirmed = dropped.leftover.cause == Cause::Prune;
    let along = census.along_with(&seen.uid);
    let orphan_reason = match (&along.ours, &along.protected) {
        (Some(ours), _) => Some(format!(
            "{ours} belongs to an addon, and would be deleted with it"
        )),
        (None, Some(protected)) if !is_confirmed => {
            Some(format!("deleting it would also delete {protected}"))
        }
        _ => None,
    };
    if let Some(reason) = orphan_reason {
        if is_confirmed {
            // `prune` lists no orphans, so it must say why this one stays.
            result.outcome = Outcome::new(ObjectState::Held, &reason);
        }
        result.tracked = Some(Tracked {
            takes_along: Some(reason.into()),
            ..Tracked::clone(tracked)
        });
        return Err(result);
    }
    if dropped.leftover.fate == Fate::NoOrphan && along.protected.is_none() {
        return Err(result);
    }

    let metadata = &live["metadata"];
    let preconditions =
        json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
    let is_edited = may_be_edited(tracked, &seen);
    let ownership = is_edited.then(|| marks::ownership(metadata));
    object::clean(&mut live, false);
    // An encrypted file's object reaches the disk only if no revision has it as it is.
    let is_in_a_revision = tracked.sealed && tracked.hash.is_some() && !is_edited;
    let body = if is_in_a_revision {
        None
    } else {
        Some(in_namespace(live, id))
    };
    let saved = SavedObject {
        metadata: ownership,
        ..dropped.saved(id, PRUNED.into(), body)
    };
    let propagation = if census.owners_of_finalizers.contains(id) {
        Propagation::Foreground
    } else {
        Propagation::Background
    };
    Ok(Deletion {
        dropped: dropped.clone(),
        propagation,
        preconditions,
        saved,
        along: along.objects,
        lingers: seen.has_finalizers
            || propagation == Propagation::Foreground
            || Stage::of(id) == Stage::Definitions
            || id.group_kind() == "/Pod",
    })
}

/// What to save of `live`, which the cluster deletes together with `owner`.
pub(crate) fn saved_along(owner: &SavedObject, id: &ObjectId, mut live: Value) -> SavedObject {
    object::clean(&mut live, false);
    // With a reference to an owner that is gone, a restored copy would be collected at once.
    if let Some(metadata) = live["metadata"].as_object_mut() {
        metadata.remove("ownerReferences");
    }
    let saved = Saved {
        object: id.into(),
        reason: format!("deleted with {}", owner.id),
        body: Some(in_namespace(live, id)),
        ..Saved::default()
    };
    SavedObject {
        id: id.clone(),
        revision: owner.revision,
        sealed: owner.sealed,
        saved,
        metadata: None,
    }
}

impl Dropped {
    /// The result if nothing is done.
    pub(crate) fn result(&self) -> ObjectResult {
        let Leftover {
            id,
            addon,
            tracked,
            seen,
            ..
        } = &self.leftover;
        ObjectResult {
            fingerprint: seen.as_ref().map(|seen| seen.fingerprint),
            ..ObjectResult::new(id, addon, Some(Tracked::clone(tracked)))
        }
    }

    fn saved(&self, id: &ObjectId, reason: String, body: Option<Value>) -> SavedObject {
        SavedObject {
            id: id.clone(),
            revision: self.revision,
            sealed: self.leftover.tracked.sealed,
            saved: Saved {
                object: id.into(),
                reason,
                body,
                ..Saved::default()
            },
            metadata: None,
        }
    }
}

impl Deletion {
    /// The result once the object has been deleted. `answer` is what is left of it.
    pub(crate) fn result(&self, answer: Answer) -> ObjectResult {
        let Leftover {
            id,
            addon,
            tracked,
            cause,
            fate,
            ..
        } = &self.dropped.leftover;
        let change = Change {
            waits: if let Fate::After(reason) | Fate::AwaitsRelease(reason) = fate {
                Some(reason.clone())
            } else {
                None
            },
            takes_along: self.along.iter().map(Into::into).collect(),
            ..describe_change(addon, id, Action::Delete, vec![*cause])
        };
        let is_terminating =
            matches!(&answer, Answer::Live { seen, .. } if self.preconditions["uid"] == *seen.uid);
        ObjectResult {
            tracked: is_terminating.then(|| Tracked {
                pruned: true,
                ..Tracked::clone(tracked)
            }),
            answer: Some(answer),
            change: Some(Box::new(change)),
            ..self.dropped.result()
        }
    }

    /// Says by kind what goes with the object, if anything does.
    pub(crate) fn note(&self) -> Option<String> {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for id in &self.along {
            *counts.entry(id.kind()).or_default() += 1;
        }
        let kinds: Vec<String> = counts
            .iter()
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect();
        let id = &self.dropped.leftover.id;
        (!kinds.is_empty()).then(|| {
            format!(
                "deleting {id} also deletes {}; a copy of each is saved first",
                kinds.join(", ")
            )
        })
    }
}
