//! What to do about one declared object. [`decide`] answers with that, or with what it needs to know.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::marks::{self, Marks};
use super::{Gate, Outcome, Replacement, Seen, Tracked, describe, rehash, update};
use crate::merge::{self, Ledger};
use crate::object::{
    Digest, Hash, Manifest, ObjectId, Path, Rejection, Schema, drop_unstored_nulls,
};
use crate::report::{self, Action, Cause, ObjectState, Saved};

/// An object that may need something, with all that the pass knows of it.
#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) id: ObjectId,
    pub(crate) addon: Arc<str>,
    pub(crate) manifest: Manifest,
    pub(crate) tracked: Option<Arc<Tracked>>,
    pub(crate) causes: Vec<Cause>,
    pub(crate) author: Author,
    /// See [`Tracked::bundle`].
    pub(crate) bundle: Option<Digest>,
    pub(crate) sealed: bool,
    /// `manifest` comes from advice, and is in no revision.
    pub(crate) is_amended: bool,
    pub(crate) rewrites: Vec<(Path, Value)>,
    pub(crate) outside: Vec<Path>,
    pub(crate) gate: Option<Gate>,
    /// Why it may not come back yet, if it has been deleted.
    pub(crate) stays_deleted: Option<String>,
    pub(crate) adopt: bool,
    pub(crate) reset: bool,
}

/// Whose word the difference between the last applied and the desired object is.
#[derive(Clone, Debug)]
pub(crate) enum Author {
    Operator,
    /// The bundle's, except for what this object changes too.
    Both(Manifest),
    /// The bundle's, or it cannot be told.
    Default,
}

/// What has been fetched so far. `None` is "not asked yet".
#[derive(Clone, Debug, Default)]
pub(crate) struct Fetched {
    pub(crate) live: Option<Live>,
    pub(crate) schema: Option<Schema>,
    pub(crate) base: Option<Option<Arc<[u8]>>>,
    pub(crate) normal: Option<Option<Bytes>>,
    /// The field for which the server refused an update.
    pub(crate) immutable: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Live {
    Absent,
    Present(Bytes),
}

#[derive(Debug)]
pub(crate) enum Need {
    Live,
    Schema,
    /// The desired object with this hash, from the history of this addon.
    Base {
        hash: Hash,
        addon: Arc<str>,
    },
    /// The answer to a dry run of this apply.
    Normal(Bytes),
}

#[derive(Debug)]
pub(crate) enum Decision {
    Need(Need),
    Settle(Box<Settled>),
    Write(Box<Write>),
    Fail(Rejection),
}

#[derive(Debug)]
pub(crate) struct Settled {
    pub(crate) outcome: Outcome,
    pub(crate) tracked: Tracked,
    pub(crate) inspection: Inspection,
}

/// The live edits of one object.
#[derive(Debug, Default)]
pub(crate) struct Inspection {
    /// Fit to be shown.
    pub(crate) edits: Vec<report::Edit>,
    /// The object as declared, and with the edits that stay.
    pub(crate) captured: Option<(Value, Value)>,
    /// What a write would change, in the clear.
    pub(crate) changes: Vec<merge::Change>,
}

#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) change: report::Change,
    /// The last owner, if that is all that changes.
    pub(crate) moved_from: Option<String>,
    /// To be made durable before anything is sent.
    pub(crate) saved: Option<Saved>,
    /// New `managedFields`, to be patched in before the apply.
    pub(crate) claim: Option<Value>,
    /// The whole object, to be sent as an update before the apply. It makes `claim` needless.
    pub(crate) replace: Option<Bytes>,
    pub(crate) body: Bytes,
    /// What to remember once it has gone through, but for the uid and fingerprint.
    pub(crate) tracked: Tracked,
    pub(crate) inspection: Inspection,
}

pub(crate) fn decide(subject: &Subject, fetched: &Fetched) -> Decision {
    let rehashed = subject.with_current_hash();
    let subject = rehashed.as_ref().unwrap_or(subject);
    let live: Value = match &fetched.live {
        None => return Decision::Need(Need::Live),
        Some(Live::Absent) => return create(subject, fetched),
        Some(Live::Present(json)) => serde_json::from_slice(json).unwrap_or_default(),
    };
    let seen = Seen::of(subject.id.group_kind(), &live);
    let our_uid = subject
        .tracked
        .as_ref()
        .and_then(|tracked| tracked.uid.as_ref());
    // A copy of one of our objects has our marks too, but its author wrote them.
    let is_ours = our_uid == Some(&seen.uid)
        || seen.hash.is_some()
        || (our_uid.is_some() && seen.owner.is_some());
    let adopt = format!("`manifestd adopt {}`", subject.addon);

    if let Some(awaited) = &seen.terminating {
        subject.leave(
            ObjectState::Terminating,
            format!("it is terminating, and waits for {awaited}; it is created once that ends"),
        )
    } else if let Some(deployer) = seen.deployer.filter(|_| !subject.adopt) {
        let (name, release) = (deployer.name, deployer.release);
        subject.leave(
            ObjectState::Foreign,
            format!("{name} manages it; to take it over, {release}, then run {adopt}"),
        )
    } else if !is_ours && our_uid.is_some() && !subject.adopt && !subject.is_changed_by_operator() {
        subject.leave(
            ObjectState::Replaced,
            format!("someone deleted it and made their own; {adopt} takes it back"),
        )
    } else if subject.manifest.directive("mode") == Some("create-only")
        && !subject.reset
        && !subject.adopt
    {
        subject.settle(
            Outcome::default(),
            Tracked {
                uid: Some(seen.uid),
                ..subject.in_line()
            },
        )
    } else {
        update::update(subject, fetched, &live, &seen, is_ours)
    }
}

fn create(subject: &Subject, fetched: &Fetched) -> Decision {
    let before = subject.tracked.as_deref();
    // One that has been refused gives way to a mended file. Its edits have been saved.
    let is_given_up = |it: &&Replacement| {
        it.hash != subject.manifest.hash && before.is_some_and(|before| before.failure.is_some())
    };
    let replacement = before
        .and_then(|before| before.replacement.as_deref())
        .filter(|it| !is_given_up(it));
    if let Some(replacement) = replacement.filter(|_| subject.gate.is_none() && !subject.reset) {
        let tracked = Tracked {
            hash: Some(replacement.hash),
            ..subject.in_line()
        };
        return subject.write_new(&replacement.body, subject.causes.clone(), tracked);
    }
    let is_deleted = before.is_some_and(|before| before.uid.is_some());
    let is_changed = before.is_some_and(|before| {
        before
            .hash
            .is_some_and(|hash| hash != subject.manifest.hash)
    });
    if is_deleted && !subject.reset {
        if !is_changed && subject.id.runs_once() {
            let tracked = Tracked {
                uid: before.and_then(|before| before.uid.clone()),
                ..subject.in_line()
            };
            return subject.settle(
                Outcome::new(
                    ObjectState::Applied,
                    "it ran once, and has been deleted since",
                ),
                tracked,
            );
        }
        let comes_back = subject.is_changed_by_operator()
            || subject.manifest.directive("mode") == Some("enforce");
        if let Some(reason) = subject.stays_deleted.as_ref().filter(|_| !comes_back) {
            return subject.leave(ObjectState::Deleted, reason.clone());
        }
    }
    if let Some(gate) = subject
        .gate
        .as_ref()
        .filter(|gate| is_deleted || !gate.allows_first_creation)
    {
        return subject.leave(gate.outcome.state, gate.outcome.message.clone());
    }
    let Some(schema) = &fetched.schema else {
        return Decision::Need(Need::Schema);
    };

    let mut body = subject.desired();
    drop_unstored_nulls(schema.root(), &mut body);
    let ledger = Ledger::of(schema.root(), &body, &[]);
    Marks {
        owner: &subject.addon,
        hash: subject.manifest.hash,
        ledger: &ledger,
        preexisting: false,
    }
    .stamp(&mut body);
    marks::address(&mut body, &subject.id, None);
    let is_missing = (is_deleted && !is_changed) || subject.causes.is_empty();
    subject.write_new(
        &body,
        if is_missing {
            vec![Cause::Missing]
        } else {
            subject.causes.clone()
        },
        subject.in_line(),
    )
}

impl Subject {
    /// The desired object, without a namespace.
    pub(super) fn desired(&self) -> Value {
        serde_json::from_slice(self.manifest.json()).unwrap_or_default()
    }

    /// See [`rehash::with_current_hash`].
    fn with_current_hash(&self) -> Option<Self> {
        let tracked = rehash::with_current_hash(self.tracked.as_deref()?, &self.manifest)?;
        Some(Self {
            tracked: Some(Arc::new(tracked)),
            ..self.clone()
        })
    }

    /// The live object still has the values of an encrypted file that has just been removed.
    pub(crate) fn is_or_was_sealed(&self) -> bool {
        self.sealed || self.tracked.as_ref().is_some_and(|tracked| tracked.sealed)
    }

    /// What is remembered of it if nothing is done.
    pub(crate) fn as_it_was(&self) -> Tracked {
        self.tracked
            .as_deref()
            .cloned()
            .unwrap_or_else(|| Tracked::intended(&self.addon, &self.manifest))
    }

    /// What is remembered of it once it is in line with the manifest.
    pub(super) fn in_line(&self) -> Tracked {
        let amended = self.is_amended.then(|| Box::new(self.desired()));
        Tracked {
            amended,
            ..Tracked::in_line(&self.addon, &self.manifest, self.bundle, self.sealed)
        }
    }

    pub(super) fn leave(&self, state: ObjectState, message: String) -> Decision {
        let mut tracked = self.as_it_was();
        if matches!(state, ObjectState::Replaced | ObjectState::Deleted) && tracked.hash.is_none() {
            // The store was lost. From here on a change to the file can be told again.
            tracked = Tracked {
                uid: tracked.uid,
                ..self.in_line()
            };
        }
        self.settle(
            Outcome { state, message },
            Tracked {
                failure: None,
                ..tracked
            },
        )
    }

    fn settle(&self, outcome: Outcome, tracked: Tracked) -> Decision {
        Decision::Settle(Box::new(Settled {
            outcome,
            tracked,
            inspection: Inspection::default(),
        }))
    }

    fn is_changed_by_operator(&self) -> bool {
        let before = self.tracked.as_ref().and_then(|tracked| tracked.hash);
        match &self.author {
            Author::Operator => before.is_some_and(|hash| hash != self.manifest.hash),
            Author::Both(intent) => before.is_some_and(|hash| hash != intent.hash),
            Author::Default => false,
        }
    }

    fn write_new(&self, body: &Value, causes: Vec<Cause>, tracked: Tracked) -> Decision {
        let change = describe::change(&self.addon, &self.id, Action::Create, causes);
        let (body, inspection) = (body.to_string().into(), Inspection::default());
        Decision::Write(Box::new(Write {
            change,
            moved_from: None,
            saved: None,
            claim: None,
            replace: None,
            body,
            tracked,
            inspection,
        }))
    }
}

impl Tracked {
    /// An object that we are about to write for the first time.
    pub(crate) fn intended(addon: &Arc<str>, manifest: &Manifest) -> Self {
        Self {
            owner: Arc::clone(addon),
            api_version: Arc::clone(&manifest.api_version),
            ..Self::default()
        }
    }

    /// False only if that is sure.
    pub(crate) fn may_be_edited(&self, seen: &Seen) -> bool {
        if self.inspected == seen.fingerprint {
            !self.edits.is_empty()
        } else {
            !seen.is_pristine
        }
    }

    pub(crate) fn in_line(
        addon: &Arc<str>,
        manifest: &Manifest,
        bundle: Option<Digest>,
        sealed: bool,
    ) -> Self {
        let (hash, provenance) = (Some(manifest.hash), manifest.provenance);
        let protected = manifest.directive("prune") == Some("false");
        Self {
            hash,
            provenance,
            bundle,
            sealed,
            protected,
            ..Self::intended(addon, manifest)
        }
    }
}
