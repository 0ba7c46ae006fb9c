//! Our objects. They are listed by label, one request a kind. An object that is not in such a list
//! is unknown, not absent, until it has been asked for by name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures::stream::{self, StreamExt};
use serde_json::Value;

use crate::back_off::BackOff;
use crate::cluster::{Cluster, Feed, Query, Signal};
use crate::health;
use crate::model::{Discovery, Resource, Serving};
use crate::object::{ObjectId, is_built_in, resource_version};
use crate::plan::{Answer, MANAGED_SELECTOR, Seen, Sight};
use crate::record::JobOutcome;

/// How many requests one piece of work has open at once.
pub(crate) const CONCURRENCY: usize = 16;
/// From this many unknown objects of a kind in a namespace, one list is cheaper than asking for each.
const WORTH_A_LIST: usize = 4;
/// Behind a kind that is not built in may be a conversion webhook or an aggregated API that hangs.
const LIST_DEADLINE: Duration = Duration::from_secs(10);
const LIST_BACK_OFF: BackOff = BackOff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(120),
};

pub(crate) struct OurObjects {
    cluster: Cluster,
    watch: Option<Arc<Signal>>,
    /// By `group/kind`.
    feeds: HashMap<String, Feed<Seen>>,
    /// Kinds that could not be listed: how often, and when to try again.
    failed: HashMap<String, (u32, Instant)>,
    /// Objects without our label, and those that are absent.
    unlisted: HashMap<ObjectId, Sight>,
    /// A watch shows a Job finish even if its TTL removes it before the next pass.
    finished_jobs: Arc<Mutex<HashMap<ObjectId, Arc<Seen>>>>,
}

/// An object as the answer to a request shows it.
pub(crate) fn answer_of(id: &ObjectId, json: Option<&[u8]>) -> Answer {
    let Some(json) = json else {
        return Answer::Absent;
    };
    let object: Value = serde_json::from_slice(json).unwrap_or_default();
    Answer::Live {
        seen: Arc::new(Seen::of(id.group_kind(), &object)),
        resource_version: resource_version(&object),
    }
}

impl OurObjects {
    pub(super) fn new(cluster: &Cluster, watch: Option<Arc<Signal>>) -> Self {
        Self {
            cluster: cluster.clone(),
            watch,
            feeds: HashMap::new(),
            failed: HashMap::new(),
            unlisted: HashMap::new(),
            finished_jobs: Arc::default(),
        }
    }

    /// Lists each kind that is not listed yet. A kind that fails stays unknown, and is not tried
    /// again before the time that this returns.
    pub(crate) async fn list(
        &mut self,
        kinds: BTreeSet<&str>,
        discovery: &Discovery,
    ) -> Option<Instant> {
        let is_due = |kind: &str| {
            self.failed
                .get(kind)
                .is_none_or(|(_, retry)| *retry <= Instant::now())
        };
        let mut lists = Vec::new();
        for kind in kinds
            .iter()
            .filter(|kind| !self.feeds.contains_key(**kind) && is_due(kind))
        {
            if let Some(resource) = discovery.preferred(kind) {
                lists.push(self.open_feed(kind.to_string(), Arc::clone(resource)));
            }
        }
        let results: Vec<(String, Result<Feed<Seen>, Duration>)> = stream::iter(lists)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        for (kind, result) in results {
            let attempts = self
                .failed
                .remove(&kind)
                .map_or(0, |(attempts, _)| attempts + 1);
            match result {
                Ok(feed) => {
                    self.feeds.insert(kind, feed);
                }
                Err(at_least) => {
                    let retry = Instant::now() + LIST_BACK_OFF.delay(attempts).max(at_least);
                    self.failed.insert(kind, (attempts, retry));
                }
            }
        }
        let wanted = self.failed.iter().filter(|(kind, _)| {
            kinds.contains(kind.as_str()) && discovery.preferred(kind).is_some()
        });
        wanted.map(|(_, (_, retry))| *retry).min()
    }

    /// The error is how long to leave the kind alone at least.
    async fn open_feed(
        &self,
        kind: String,
        resource: Arc<Resource>,
    ) -> (String, Result<Feed<Seen>, Duration>) {
        let deadline = if is_built_in(resource.group()) {
            Duration::MAX
        } else {
            LIST_DEADLINE
        };
        let query = Query {
            labels: Some(MANAGED_SELECTOR.into()),
            metadata_only: !health::is_judged(&kind),
            ..Query::all(resource)
        };
        let finished_jobs = Arc::clone(&self.finished_jobs);
        let project = move |id: &ObjectId, object: &Value| {
            let seen = Seen::of(id.group_kind(), object);
            if seen
                .job
                .as_ref()
                .is_some_and(|job| job.outcome != JobOutcome::Started)
            {
                let mut finished = finished_jobs.lock().unwrap_or_else(PoisonError::into_inner);
                finished.insert(id.clone(), Arc::new(seen.clone()));
            }
            seen
        };
        let opening = Feed::open(&self.cluster, query, self.watch.clone(), project);
        let result = match tokio::time::timeout(deadline, opening).await {
            Ok(Ok(feed)) => Ok(feed),
            Ok(Err(_)) => Err(Duration::ZERO),
            Err(_) => Err(LIST_BACK_OFF.longest),
        };
        (kind, result)
    }

    pub(crate) fn sight(&self, id: &ObjectId) -> Sight {
        match self
            .feeds
            .get(id.group_kind())
            .and_then(|feed| feed.get(id))
        {
            Some(seen) => Sight::Live(seen),
            None => self.unlisted.get(id).cloned().unwrap_or(Sight::Unknown),
        }
    }

    /// All that are listed of a kind, in the order of their identities.
    pub(crate) fn of_kind(&self, group_kind: &str) -> Vec<(ObjectId, Arc<Seen>)> {
        self.feeds
            .get(group_kind)
            .map(Feed::all)
            .unwrap_or_default()
    }

    pub(crate) fn finished_jobs(&self) -> HashMap<ObjectId, Arc<Seen>> {
        self.finished_jobs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(crate) fn learn(&mut self, id: &ObjectId, answer: &Answer) {
        let feed = self.feeds.get(id.group_kind());
        let sight = match (answer, feed) {
            (
                Answer::Live {
                    seen,
                    resource_version,
                },
                Some(feed),
            ) if seen.is_labelled => {
                self.unlisted.remove(id);
                return feed.learn(id, *resource_version, Arc::clone(seen));
            }
            (Answer::Live { seen, .. }, _) => Sight::Live(Arc::clone(seen)),
            (Answer::Absent, _) => Sight::Absent,
        };
        if let Some(feed) = feed {
            feed.forget(id);
        }
        self.unlisted.insert(id.clone(), sight);
    }

    /// Forgets what is known of unlisted objects that are no longer of interest.
    pub(crate) fn retain_unlisted(&mut self, is_wanted: impl Fn(&ObjectId) -> bool) {
        self.unlisted.retain(|id, _| is_wanted(id));
        self.unlisted.shrink_to_fit();
    }

    /// Asks by name for each of `ids` that is unknown. One that cannot be read stays unknown, and
    /// so does one whose kind is not served, unless `discovery` has just been read.
    pub(crate) async fn look_up(
        &mut self,
        ids: Vec<&ObjectId>,
        discovery: &Discovery,
        is_discovery_fresh: bool,
    ) {
        let mut requests = Vec::new();
        let mut answers = Vec::new();
        for id in ids
            .into_iter()
            .filter(|id| matches!(self.sight(id), Sight::Unknown))
        {
            match discovery.serving(id, None) {
                Serving::Served(resource) => requests.push(self.get(resource, id)),
                Serving::NotServed(_) if is_discovery_fresh => {
                    answers.push(Some((id, Answer::Absent)))
                }
                Serving::NotServed(_) | Serving::Unavailable => {}
            }
        }
        answers.extend(
            stream::iter(requests)
                .buffer_unordered(CONCURRENCY)
                .collect::<Vec<_>>()
                .await,
        );
        for (id, answer) in answers.into_iter().flatten() {
            self.learn(id, &answer);
        }
    }

    async fn get<'a>(
        &self,
        resource: Arc<Resource>,
        id: &'a ObjectId,
    ) -> Option<(&'a ObjectId, Answer)> {
        if self.failed.contains_key(id.group_kind()) && !is_built_in(id.group()) {
            let answer =
                tokio::time::timeout(LIST_DEADLINE / 5, self.cluster.get(&resource, id)).await;
            return Some((id, answer_of(id, answer.ok()?.ok()?.as_deref())));
        }
        let json = self.cluster.get(&resource, id).await.ok()?;
        Some((id, answer_of(id, json.as_deref())))
    }

    /// Finds out in bulk which of `ids` are absent, so that creating them takes one request each.
    pub(crate) async fn rule_out(&mut self, ids: Vec<&ObjectId>, discovery: &Discovery) {
        let mut groups: BTreeMap<(&str, &str), HashMap<&str, &ObjectId>> = BTreeMap::new();
        for id in ids
            .into_iter()
            .filter(|id| matches!(self.sight(id), Sight::Unknown))
        {
            groups
                .entry((id.group_kind(), id.namespace()))
                .or_default()
                .insert(id.name(), id);
        }
        let mut lists = Vec::new();
        for ((kind, namespace), by_name) in groups {
            if let Some(resource) = discovery.preferred(kind)
                && by_name.len() >= WORTH_A_LIST
                && self.feeds.contains_key(kind)
            {
                let query = Query {
                    namespace: namespace.into(),
                    metadata_only: true,
                    ..Query::all(Arc::clone(resource))
                };
                lists.push(self.absent_among(query, by_name));
            }
        }
        let absent: Vec<Vec<&ObjectId>> = stream::iter(lists)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        self.unlisted.extend(
            absent
                .into_iter()
                .flatten()
                .map(|id| (id.clone(), Sight::Absent)),
        );
    }

    async fn absent_among<'a>(
        &self,
        query: Query,
        mut by_name: HashMap<&str, &'a ObjectId>,
    ) -> Vec<&'a ObjectId> {
        let found = |object: Value| {
            by_name.remove(object["metadata"]["name"].as_str().unwrap_or_default());
        };
        match self.cluster.list(&query, found).await {
            Ok(_) => by_name.into_values().collect(),
            Err(_) => Vec::new(),
        }
    }

    pub(super) fn take_changed(&self) -> Vec<ObjectId> {
        self.feeds.values().flat_map(Feed::take_changed).collect()
    }
}
