//! The requests for one object: fetch what the planner needs, ask again, and carry out its answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::bases::Bases;
use super::faults::Fault;
use super::session::Answer;
use super::timers::Retry;
use crate::cluster::{self, Cluster, Resource, Run, Schemas, Signal};
use crate::object::{self, Digest, MANAGER, ObjectId};
use crate::peers::Claims;
use crate::plan::{
    self, Decision, Fetched, Inspection, Live, Need, Outcome, Seen, Subject, Tracked, Write,
};
use crate::report::{Action, Change, ObjectState, Saved};
use crate::store::{self, Keepsake, Store};

/// How often a job starts over after a conflict or a passing fault, before it is left to a later pass.
const ATTEMPTS: u32 = 4;
/// A request that failed after this long is not repeated at once.
const SLOW: Duration = Duration::from_secs(3);

/// What all jobs of a pass share.
pub(super) struct Context {
    pub(super) cluster: Cluster,
    pub(super) signal: Arc<Signal>,
    pub(super) store: Store,
    pub(super) schemas: Arc<Schemas>,
    pub(super) bases: Bases,
    pub(super) run: Run,
    /// The namespaces that the pass declares. A dry run cannot know of them.
    pub(super) namespaces: HashSet<String>,
}

pub(super) struct Job {
    pub(super) context: Arc<Context>,
    pub(super) id: ObjectId,
    pub(super) addon: Arc<str>,
    pub(super) resource: Arc<Resource>,
    /// The revision that saved values are filed under.
    pub(super) revision: u32,
    /// The record that we share with other nodes, and what it must still say when we write.
    pub(super) shared: Option<Arc<(ObjectId, Claims)>>,
    pub(super) task: Task,
}

pub(super) enum Task {
    Apply {
        subject: Box<Subject>,
        is_absent: bool,
        terms: Digest,
    },
    /// Deletes the object, if it is still as it was `seen`.
    Prune {
        seen: Arc<Seen>,
        tracked: Arc<Tracked>,
        change: Box<Change>,
    },
}

pub(super) struct Done {
    pub(super) id: ObjectId,
    pub(super) addon: Arc<str>,
    /// Of what the pass asked of the object. With how it is seen, these are its circumstances.
    pub(super) terms: Digest,
    pub(super) outcome: Outcome,
    pub(super) retry: Retry,
    /// `None` takes it out of the inventory.
    pub(super) tracked: Option<Tracked>,
    /// The last that was seen of it, if anything: `Some(None)` is absent.
    pub(super) answer: Option<Option<Answer>>,
    pub(super) change: Option<Change>,
    pub(super) moved_from: Option<String>,
    pub(super) inspection: Inspection,
}

impl Job {
    pub(super) async fn run(self) -> Done {
        let (tracked, terms) = match &self.task {
            Task::Apply { subject, terms, .. } => (subject.as_it_was(), *terms),
            Task::Prune { tracked, .. } => (Tracked::clone(tracked), Digest::default()),
        };
        let mut done = Done::new(&self.id, &self.addon, terms, tracked);
        let is_absent = matches!(
            self.task,
            Task::Apply {
                is_absent: true,
                ..
            }
        );
        let mut fetched = Fetched {
            live: is_absent.then_some(Live::Absent),
            ..Fetched::default()
        };
        for attempt in 1.. {
            let started = Instant::now();
            let result = match &self.task {
                Task::Apply { subject, .. } => self.apply(subject, &mut fetched, &mut done).await,
                Task::Prune {
                    seen,
                    tracked,
                    change,
                } => self.prune(seen, tracked, change, &mut done).await,
            };
            let is_slow = started.elapsed() > SLOW;
            match result {
                Ok(()) => break,
                Err(Fault::Cluster(error)) if error.is_conflict() && attempt < ATTEMPTS => {}
                Err(Fault::Cluster(error))
                    if error.is_passing() && attempt < ATTEMPTS && !is_slow =>
                {
                    tokio::time::sleep(
                        error
                            .retry_after()
                            .unwrap_or(Duration::from_millis(50) * attempt)
                            .min(SLOW),
                    )
                    .await;
                }
                Err(fault) => {
                    self.fail(fault, is_slow, &fetched, &mut done).await;
                    break;
                }
            }
            fetched = Fetched {
                schema: fetched.schema,
                ..Fetched::default()
            };
        }
        done
    }

    async fn apply(
        &self,
        subject: &Subject,
        fetched: &mut Fetched,
        done: &mut Done,
    ) -> Result<(), Fault> {
        // An attempt that was cut short may have left a replacement to be created.
        let subject = Subject {
            tracked: done.tracked.clone().map(Arc::new),
            ..subject.clone()
        };
        loop {
            match plan::decide(&subject, fetched) {
                Decision::Need(need) => self.fetch(need, fetched, done).await?,
                Decision::Fail(rejection) => return Err(Fault::Rejected(rejection)),
                Decision::Settle(settled) => {
                    (done.outcome, done.tracked, done.inspection) =
                        (settled.outcome, Some(settled.tracked), settled.inspection);
                    return Ok(());
                }
                Decision::Write(write) => match self.write(&subject, *write, fetched, done).await {
                    Err(Fault::Cluster(error))
                        if !error.is_conflict()
                            && fetched.immutable.is_none()
                            && error.immutable_field().is_some() =>
                    {
                        (fetched.immutable, fetched.live) = (error.immutable_field(), None);
                    }
                    result => return result,
                },
            }
        }
    }

    async fn fetch(&self, need: Need, fetched: &mut Fetched, done: &mut Done) -> Result<(), Fault> {
        let Context {
            cluster,
            schemas,
            bases,
            ..
        } = &*self.context;
        match need {
            Need::Live => {
                fetched.live = Some(self.get(done).await?.map_or(Live::Absent, Live::Present))
            }
            Need::Schema => fetched.schema = Some(schemas.get(cluster, &self.resource).await?),
            Need::Base { hash, addon } => {
                fetched.base = Some(
                    bases
                        .find(hash, [&addon, &self.addon])
                        .await
                        .map_err(Fault::Base)?,
                )
            }
            Need::Normal(body) => match self.send(body, Run::Dry).await {
                // An unknown field is missing from the live object, and would be kept as an edit.
                Err(error)
                    if fetched.base.is_none()
                        && error.code() == Some(500)
                        && !error.is_passing() =>
                {
                    return Err(error.into());
                }
                answer => fetched.normal = Some(answer.ok()),
            },
        }
        Ok(())
    }

    async fn write(
        &self,
        subject: &Subject,
        write: Write,
        fetched: &Fetched,
        done: &mut Done,
    ) -> Result<(), Fault> {
        let live = match &fetched.live {
            Some(Live::Present(json)) => {
                serde_json::from_slice::<Value>(json).unwrap_or_default()["metadata"].take()
            }
            _ => Value::Null,
        };
        if write.change.action == Action::Recreate {
            self.validate_successor(&write.body).await?;
        }
        let mut tracked = write.tracked.clone();
        if self.context.run == Run::Dry {
            self.rehearse(&write).await?;
        } else {
            self.confirm().await?;
            let (replacement, before) = (tracked.replacement.take(), subject.as_it_was());
            let carries_edits = replacement.is_some() || before.replacement.is_some();
            // Without a uid it counts as not yet created, and not as deleted by someone.
            let intent = (write.change.action == Action::Recreate).then(|| Tracked {
                uid: None,
                hash: before.hash.or(tracked.hash),
                replacement,
                ..before
            });
            if let Some(saved) = &write.saved {
                self.save(saved.clone(), subject.is_or_was_sealed(), intent.clone())
                    .await?;
            }
            if write.change.action == Action::Recreate {
                done.tracked = intent.or(done.tracked.take());
                self.context
                    .cluster
                    .delete(&self.resource, &self.id, &live)
                    .await?;
            }
            let json = match (&write.replace, &write.claim) {
                (Some(object), _) => self.replace_and_send(object, &write.body).await?,
                (None, Some(managed_fields)) => {
                    self.claim_and_send(&live, managed_fields, &write.body)
                        .await?
                }
                (None, None) => self.send(write.body.clone(), Run::Real).await?,
            };
            let answer = Answer::of(&self.id, &json);
            tracked.uid = Some(answer.seen.uid.clone());
            tracked.inspected = if carries_edits {
                Digest::default()
            } else {
                answer.seen.fingerprint
            };
            done.answer = Some(Some(answer));
        }
        (done.outcome, done.tracked, done.inspection) =
            (Outcome::default(), Some(tracked), write.inspection);
        (done.change, done.moved_from) = (
            write.moved_from.is_none().then_some(write.change),
            write.moved_from,
        );
        Ok(())
    }

    /// Makes the change by an update, and then takes ownership of its fields by the apply.
    async fn replace_and_send(
        &self,
        object: &Bytes,
        body: &Bytes,
    ) -> Result<Bytes, cluster::Error> {
        let answer: Value = serde_json::from_slice(&self.replace(object, Run::Real).await?)?;
        let body = with_version(body, &answer["metadata"]["resourceVersion"]);
        self.send(body, Run::Real).await
    }

    async fn replace(&self, object: &Bytes, run: Run) -> Result<Bytes, cluster::Error> {
        let cluster = &self.context.cluster;
        cluster
            .replace(&self.resource, &self.id, object.clone(), run)
            .await
    }

    /// Takes fields from their owners so that the apply removes them, and gives them back if it fails.
    async fn claim_and_send(
        &self,
        live: &Value,
        managed_fields: &Value,
        body: &Bytes,
    ) -> Result<Bytes, cluster::Error> {
        let set_owners = async |version: &Value, owners: &Value| {
            let patch = json!({"metadata": {"uid": live["uid"], "resourceVersion": version, "managedFields": owners}});
            let answer = self
                .context
                .cluster
                .merge_patch(&self.resource, &self.id, MANAGER, &patch)
                .await?;
            Ok::<_, cluster::Error>(
                serde_json::from_slice::<Value>(&answer)?["metadata"]["resourceVersion"].take(),
            )
        };
        let version = set_owners(&live["resourceVersion"], managed_fields).await?;
        let body = with_version(body, &version);
        let sent = self.send(body, Run::Real).await;
        if sent.is_err() {
            // If this fails too, the values are saved already.
            let _ = set_owners(&version, &live["managedFields"]).await;
        }
        sent
    }

    /// A dry run, as far as one can tell anything before the rest of the pass has happened.
    async fn rehearse(&self, write: &Write) -> Result<(), cluster::Error> {
        if write.change.action == Action::Recreate {
            return Ok(());
        }
        if let Some(object) = &write.replace {
            return self.replace(object, Run::Dry).await.map(drop);
        }
        match self.send(write.body.clone(), Run::Dry).await {
            Err(error)
                if error.lacks_namespace()
                    && self.context.namespaces.contains(self.id.namespace()) =>
            {
                Ok(())
            }
            Err(error)
                if write.claim.is_some()
                    && error.code() == Some(422)
                    && error.immutable_field().is_none() =>
            {
                Ok(())
            }
            // A Pod is refused until its account or class exists.
            Err(error) if self.id.group_kind() == "/Pod" && error.code() == Some(403) => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// The server validates before it notices that the name is taken.
    async fn validate_successor(&self, body: &Bytes) -> Result<(), Fault> {
        let body = with_version(body, &Value::Null);
        match self
            .context
            .cluster
            .create(&self.resource, self.id.namespace(), body, Run::Dry)
            .await
        {
            // The old object still holds its address and its ports.
            Err(error)
                if error.code() != Some(409)
                    && !error.to_string().contains("already allocated") =>
            {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    async fn prune(
        &self,
        seen: &Seen,
        tracked: &Tracked,
        change: &Change,
        done: &mut Done,
    ) -> Result<(), Fault> {
        if self.context.run == Run::Real {
            let Some(json) = self.get(done).await? else {
                done.tracked = None;
                return Ok(());
            };
            let mut live: Value = serde_json::from_slice(&json).map_err(cluster::Error::from)?;
            if Seen::of(self.id.group_kind(), &live).fingerprint != seen.fingerprint {
                return Err(Fault::Changed);
            }
            self.confirm().await?;
            let metadata = live["metadata"].clone();
            object::clean(&mut live, false);
            // An encrypted file's object reaches the disk only if no revision has it as it is.
            let body = (!tracked.sealed || tracked.hash.is_none() || tracked.may_be_edited(seen))
                .then(|| plan::in_namespace(live, &self.id));
            self.save(
                Saved {
                    object: (&self.id).into(),
                    reason: "pruned".into(),
                    body,
                    ..Saved::default()
                },
                tracked.sealed,
                None,
            )
            .await?;
            self.context
                .cluster
                .delete(&self.resource, &self.id, &metadata)
                .await?;
            done.answer = Some(None);
        }
        (done.tracked, done.change) = (None, Some(change.clone()));
        Ok(())
    }

    async fn get(&self, done: &mut Done) -> Result<Option<Bytes>, cluster::Error> {
        let json = self.context.cluster.get(&self.resource, &self.id).await?;
        done.answer = Some(json.as_ref().map(|json| Answer::of(&self.id, json)));
        Ok(json)
    }

    async fn send(&self, body: Bytes, run: Run) -> Result<Bytes, cluster::Error> {
        self.context
            .cluster
            .apply(&self.resource, &self.id, MANAGER, body, run)
            .await
    }

    /// Another node claims before it writes. So if the record is unchanged now that we have read the
    /// object, what we read is not that node's newer work.
    async fn confirm(&self) -> Result<(), Fault> {
        let Some((id, claims)) = self.shared.as_deref() else {
            return Ok(());
        };
        let record = self.context.cluster.get_record(id).await?;
        if record.is_some_and(|record| record.spec.claims == *claims) {
            Ok(())
        } else {
            Err(Fault::Overtaken)
        }
    }

    async fn save(
        &self,
        saved: Saved,
        sealed: bool,
        intent: Option<Tracked>,
    ) -> Result<(), store::Error> {
        let saved = Saved {
            time: super::timestamp(),
            ..saved
        };
        self.context
            .store
            .save(
                &self.addon,
                Keepsake {
                    id: self.id.clone(),
                    revision: self.revision,
                    sealed,
                    saved,
                },
                intent,
            )
            .await
    }
}

impl Done {
    pub(super) fn new(id: &ObjectId, addon: &Arc<str>, terms: Digest, tracked: Tracked) -> Self {
        let (outcome, retry, answer, change, moved_from, inspection) = Default::default();
        Self {
            id: id.clone(),
            addon: Arc::clone(addon),
            terms,
            outcome,
            retry,
            tracked: Some(tracked),
            answer,
            change,
            moved_from,
            inspection,
        }
    }

    pub(super) fn fail(&mut self, subject: &Subject, message: String, retry: Retry) {
        self.tracked.iter_mut().for_each(|tracked| {
            tracked.failure = Some(Box::new((subject.manifest.hash, message.clone())))
        });
        (self.outcome, self.retry) = (Outcome::new(ObjectState::Failed, message), retry);
    }

    pub(super) fn wait(&mut self, message: impl Into<String>, retry: Retry) {
        (self.outcome, self.retry) = (Outcome::new(ObjectState::Pending, message), retry);
    }
}

fn with_version(body: &Bytes, version: &Value) -> Bytes {
    let mut object: Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(slot) = object.pointer_mut("/metadata/resourceVersion") {
        slot.clone_from(version);
    }
    object.to_string().into()
}
