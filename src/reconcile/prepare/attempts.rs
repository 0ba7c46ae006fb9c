//! Asks the planner about one object, and again after a conflict or a passing fault.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::Value;

use super::fault::{Fault, write_failure};
use super::reader::Reader;
use crate::back_off::BackOff;
use crate::cluster::{self, Run};
use crate::model::{Discovery, Resource, Serving};
use crate::object::{MANAGER, Rejection};
use crate::plan::{
    self, Answer, Decision, Failure, Fetched, Live, Need, ObjectResult, Subject, Write,
};
use crate::reconcile::blocking::joined;
use crate::reconcile::session::answer_of;

/// How often an object is tried before it is left to a later pass.
const MOST_ATTEMPTS: u32 = 4;
const BACK_OFF: BackOff = BackOff {
    first: Duration::from_millis(50),
    longest: Duration::from_secs(3),
};
/// From this many bytes on, deciding about an object would hold up the runtime thread.
const LARGE: usize = 64 * 1024;

/// The planner's last word on an object.
pub(crate) enum Planned {
    Settled(Box<ObjectResult>),
    Write(Box<Write>),
}

pub(crate) struct Attempts<'a> {
    reader: &'a Reader,
    pub(crate) subject: Arc<Subject>,
    pub(crate) resource: Arc<Resource>,
    /// The last that a request showed of the object.
    pub(crate) answer: Option<Answer>,
    fetched: Fetched,
    count: u32,
    started: Instant,
}

impl<'a> Attempts<'a> {
    pub(crate) async fn new(
        reader: &'a Reader,
        discovery: &Discovery,
        subject: Arc<Subject>,
    ) -> Result<Self, Failure> {
        let api_version = &subject.manifest.api_version;
        let fault = match discovery.serving(&subject.id, Some(api_version)) {
            Serving::Served(resource) => {
                let fetched = Fetched {
                    live: subject.is_absent.then_some(Live::Absent),
                    ..Fetched::default()
                };
                return Ok(Self {
                    reader,
                    subject,
                    resource,
                    answer: None,
                    fetched,
                    count: 1,
                    started: Instant::now(),
                });
            }
            Serving::Unavailable => Fault::Unavailable(api_version.to_string()),
            Serving::NotServed(served) => Fault::Rejected(Rejection::KindNotServed { served }),
        };
        Err(write_failure(reader, &subject, fault, None).await)
    }

    /// The result if nothing more is done.
    pub(crate) fn result(&self) -> ObjectResult {
        ObjectResult {
            answer: self.answer.clone(),
            ..ObjectResult::of(&self.subject)
        }
    }

    pub(crate) async fn decide(&mut self) -> Result<Planned, Failure> {
        loop {
            let fetching = match self.ask().await {
                Decision::Need(need) => self.fetch(need).await,
                Decision::Fail(rejection) => Err(Fault::Rejected(rejection)),
                Decision::Write(write) => return Ok(Planned::Write(write)),
                Decision::Settle(settled) => {
                    let mut result = self.result();
                    result.outcome = settled.outcome;
                    result.tracked = Some(settled.tracked);
                    result.inspection = settled.inspection;
                    return Ok(Planned::Settled(Box::new(result)));
                }
            };
            if let Err(fault) = fetching {
                self.recover(fault).await?;
            }
        }
    }

    /// Makes ready to decide again after `fault`, unless there is no point in that.
    pub(crate) async fn recover(&mut self, fault: Fault) -> Result<(), Failure> {
        let mut fresh = Fetched {
            schema: self.fetched.schema.clone(),
            ..Fetched::default()
        };
        let may_try_again = self.count < MOST_ATTEMPTS;
        match &fault {
            Fault::Cluster(error) if error.is_conflict() && may_try_again => {}
            Fault::Cluster(error)
                if !error.is_conflict()
                    && self.fetched.immutable.is_none()
                    && error.immutable_field().is_some() =>
            {
                fresh.immutable = error.immutable_field();
            }
            // A request that took long to fail, or a webhook that is down, is left to the back-off.
            Fault::Cluster(error)
                if error.is_passing()
                    && !error.is_from_webhook()
                    && may_try_again
                    && self.started.elapsed() < BACK_OFF.longest =>
            {
                let pause = error
                    .retry_after()
                    .unwrap_or(BACK_OFF.delay(self.count - 1));
                tokio::time::sleep(pause.min(BACK_OFF.longest)).await;
            }
            _ => return Err(self.failure(fault).await),
        }
        self.fetched = fresh;
        self.count += 1;
        self.started = Instant::now();
        Ok(())
    }

    pub(crate) async fn failure(&self, fault: Fault) -> Failure {
        let Reader {
            cluster, schemas, ..
        } = self.reader;
        // The schema has the names to suggest for a misspelt field.
        let schema = match &fault {
            Fault::Cluster(error) if !error.is_passing() => {
                schemas.get(cluster, &self.resource).await.ok()
            }
            _ => None,
        };
        write_failure(self.reader, &self.subject, fault, schema).await
    }

    pub(crate) async fn apply(&self, body: Bytes, run: Run) -> Result<Bytes, cluster::Error> {
        self.reader
            .cluster
            .apply(&self.resource, &self.subject.id, MANAGER, body, run)
            .await
    }

    async fn ask(&self) -> Decision {
        let is_large = matches!(&self.fetched.live, Some(Live::Present(json)) if json.len().max(self.subject.manifest.json().len()) > LARGE);
        if !is_large {
            return plan::decide(&self.subject, &self.fetched);
        }
        let subject = Arc::clone(&self.subject);
        let fetched = self.fetched.clone();
        joined(tokio::task::spawn_blocking(move || {
            plan::decide(&subject, &fetched)
        }))
        .await
    }

    async fn fetch(&mut self, need: Need) -> Result<(), Fault> {
        let Reader {
            cluster,
            schemas,
            bases,
            ..
        } = self.reader;
        let Subject { id, addon, .. } = &*self.subject;
        match need {
            Need::Live => {
                let json = cluster.get(&self.resource, id).await?;
                self.answer = Some(answer_of(id, json.as_deref()));
                self.fetched.live = Some(json.map_or(Live::Absent, Live::Present));
            }
            Need::Schema => self.fetched.schema = Some(schemas.get(cluster, &self.resource).await?),
            Need::Base {
                hash,
                addon: last_owner,
            } => {
                let base = bases
                    .find(hash, [&last_owner, addon])
                    .await
                    .map_err(Fault::Base)?;
                self.fetched.bases.push((hash, base));
            }
            Need::Saved => {
                let last_owner = self.subject.tracked.as_ref().map(|tracked| &tracked.owner);
                if let Some(last_owner) = last_owner.filter(|owner| *owner != addon) {
                    self.fetched.saved_by_last_owner = self.reader.saved(last_owner, id).await?;
                }
                self.fetched.saved = Some(self.reader.saved(addon, id).await?);
            }
            Need::Normal(body) => match self.apply(body, Run::Dry).await {
                // An unknown field is missing from the live object, and would be kept as an edit.
                Err(error)
                    if self.fetched.bases.is_empty()
                        && error.code() == Some(500)
                        && !error.is_passing() =>
                {
                    return Err(error.into());
                }
                answer => self.fetched.normal = Some(answer.ok()),
            },
        }
        Ok(())
    }
}

/// `body` with another resource version as its precondition.
pub(crate) fn with_version(body: &Bytes, version: &Value) -> Bytes {
    let mut object: Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(slot) = object.pointer_mut("/metadata/resourceVersion") {
        slot.clone_from(version);
    }
    object.to_string().into()
}
