//! One connection to the cluster, with all that has been observed through it.
//!
//! Our objects are listed by label, one request a kind, and then watched. An object that is not in
//! that list is unknown, not absent, until it has been asked for by name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join, try_join3};
use futures::stream::{self, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::narrowing::Calm;
use super::runner::CONCURRENCY;
use super::timers::back_off;
use crate::cluster::{self, Cluster, Discovery, Feed, Query, Resource, Serving, Signal};
use crate::health::{self, Readiness};
use crate::model::Facts;
use crate::object::{ObjectId, is_built_in};
use crate::plan::{MANAGED_SELECTOR, Scope, Seen};
use crate::record::{Record, Records, record_name};
use crate::report::SourceKind;
use crate::settings::Settings;

/// From this many new objects of a kind in a namespace, one list is cheaper than asking for each.
const WORTH_A_LIST: usize = 4;
const LIST_DEADLINE: Duration = Duration::from_secs(10);
/// The longest pause before a kind that could not be listed is tried again.
const LIST_PAUSE: Duration = Duration::from_secs(120);

const BINDING_MODES: &str = "binding-modes";

pub(super) struct Session {
    pub(super) cluster: Cluster,
    pub(super) discovery: Discovery,
    /// The server's `gitVersion`.
    pub(super) version: String,
    pub(super) identity: String,
    pub(super) opened: Instant,
    pub(super) signal: Arc<Signal>,
    /// Gathered once a session.
    pub(super) facts: Option<Facts>,
    /// Whether `discovery` was read in the pass that is running.
    pub(super) is_discovery_fresh: bool,
    pub(super) calm: Option<Calm>,
    watches: bool,
    kinds: HashMap<String, Feed<Seen>>,
    /// Kinds that could not be listed: how often, and when to try again.
    failed: HashMap<String, (u32, Instant)>,
    /// Objects without our label. `None` is absent.
    unlisted: HashMap<ObjectId, Option<Arc<Seen>>>,
    /// `None` while there is no CRD for them.
    records: Option<Feed<Option<Arc<Record>>>>,
    followed: HashMap<&'static str, Feed<Value>>,
}

pub(super) struct News {
    pub(super) objects: Vec<ObjectId>,
    /// The addons whose records have changed.
    pub(super) records: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Sight {
    Live(Arc<Seen>),
    Absent,
    Unknown,
}

impl Sight {
    pub(super) fn live(&self) -> Option<&Seen> {
        match self {
            Self::Live(seen) => Some(seen),
            Self::Absent | Self::Unknown => None,
        }
    }
}

/// An object as the answer to a request showed it.
#[derive(Clone, Debug)]
pub(super) struct Answer {
    pub(super) seen: Arc<Seen>,
    version: u64,
}

impl Answer {
    pub(super) fn of(id: &ObjectId, json: &[u8]) -> Self {
        let object = serde_json::from_slice(json).unwrap_or_default();
        Self {
            seen: Arc::new(Seen::of(id.group_kind(), &object)),
            version: cluster::version_of(&object),
        }
    }
}

impl Session {
    /// Observes `kinds` at once, while the records are still on their way.
    pub(super) async fn open(
        settings: &Settings,
        watches: bool,
        kinds: BTreeSet<&str>,
    ) -> Result<Self, cluster::Error> {
        let (cluster, signal) = (
            Cluster::connect(&settings.kubeconfigs).await?,
            Arc::<Signal>::default(),
        );
        let session = async {
            let (identity, version, discovery) =
                try_join3(cluster.identity(), cluster.version(), cluster.discover()).await?;
            let mut session = Self {
                cluster: cluster.clone(),
                discovery,
                version,
                identity,
                opened: Instant::now(),
                signal: Arc::clone(&signal),
                facts: None,
                is_discovery_fresh: true,
                calm: None,
                watches,
                kinds: HashMap::new(),
                failed: HashMap::new(),
                unlisted: HashMap::new(),
                records: None,
                followed: HashMap::new(),
            };
            session.observe(kinds).await;
            Ok(session)
        };
        let (session, records) = try_join(
            session,
            open_records(&cluster, watches.then(|| Arc::clone(&signal))),
        )
        .await?;
        Ok(Self { records, ..session })
    }

    /// What the watches have brought since the last call. `None` if that is more than our objects and their records.
    pub(super) fn take_news(&self) -> Option<News> {
        let objects = self.kinds.values().flat_map(Feed::take_changed).collect();
        let followed = self.followed.values().flat_map(Feed::take_changed).count();
        let feed = self.records.as_ref()?;
        let records = feed
            .take_changed()
            .into_iter()
            .map(|id| Some(Option::as_ref(&*feed.get(&id)?)?.spec.addon.clone()));
        Some(News {
            objects,
            records: records.collect::<Option<_>>()?,
        })
        .filter(|_| followed == 0 && !self.signal.is_broken())
    }

    pub(super) async fn rediscover(&mut self) -> Result<(), cluster::Error> {
        (self.discovery, self.is_discovery_fresh) = (self.cluster.discover().await?, true);
        Ok(())
    }

    /// Lists our objects of each kind that is not followed yet. A kind that fails stays unknown, and
    /// is not tried again before the time that this returns.
    pub(super) async fn observe(&mut self, group_kinds: BTreeSet<&str>) -> Option<Instant> {
        let is_due = |kind: &str| {
            self.failed
                .get(kind)
                .is_none_or(|(_, retry)| *retry <= Instant::now())
        };
        let feeds = group_kinds
            .iter()
            .filter(|kind| !self.kinds.contains_key(**kind) && is_due(kind))
            .filter_map(|kind| {
                let query = Query::all(Arc::clone(self.discovery.preferred(kind)?));
                // Behind any other kind may be a conversion webhook or an aggregated API that hangs.
                let deadline = if is_built_in(query.resource.group()) {
                    Duration::MAX
                } else {
                    LIST_DEADLINE
                };
                let query = Query {
                    labels: Some(MANAGED_SELECTOR.into()),
                    metadata_only: !health::is_judged(kind),
                    ..query
                };
                let feed = Feed::open(&self.cluster, query, self.watch(), |id, object| {
                    Seen::of(id.group_kind(), object)
                });
                Some(async move { (kind.to_string(), tokio::time::timeout(deadline, feed).await) })
            });
        for (kind, feed) in stream::iter(feeds)
            .buffer_unordered(CONCURRENCY)
            .collect::<Vec<_>>()
            .await
        {
            let attempts = self
                .failed
                .remove(&kind)
                .map_or(0, |(attempts, _)| attempts + 1);
            match feed {
                Ok(Ok(feed)) => drop(self.kinds.insert(kind, feed)),
                failure => {
                    let pause = back_off(attempts, LIST_PAUSE).max(if failure.is_err() {
                        LIST_PAUSE
                    } else {
                        Duration::ZERO
                    });
                    self.failed.insert(kind, (attempts, Instant::now() + pause));
                }
            }
        }
        let is_wanted =
            |kind: &str| group_kinds.contains(kind) && self.discovery.preferred(kind).is_some();
        self.failed
            .iter()
            .filter(|(kind, _)| is_wanted(kind))
            .map(|(_, (_, retry))| *retry)
            .min()
    }

    /// Follows the StorageClasses while the health of a claim depends on them.
    pub(super) async fn observe_classes(&mut self) {
        let mut claims = self
            .kinds
            .get("/PersistentVolumeClaim")
            .into_iter()
            .flat_map(Feed::values);
        if claims.any(|claim| claim.unused_claim.is_some()) {
            let query = Query::all(Resource::storage_classes().into());
            // Unless its class can be read, a claim counts as not bound.
            let _ = self
                .follow(BINDING_MODES, query, |class| {
                    class["volumeBindingMode"].clone()
                })
                .await;
        } else {
            self.unfollow(BINDING_MODES);
        }
    }

    fn waits_for_consumer(&self, class: &str) -> bool {
        let id = ObjectId::new("storage.k8s.io", "StorageClass", "", class);
        self.followed
            .get(BINDING_MODES)
            .and_then(|feed| feed.get(&id))
            .is_some_and(|it| *it == "WaitForFirstConsumer")
    }

    pub(super) fn sight(&self, id: &ObjectId) -> Sight {
        match self
            .kinds
            .get(id.group_kind())
            .and_then(|feed| feed.get(id))
        {
            Some(seen) => Sight::Live(seen),
            None => self.unlisted.get(id).map_or(Sight::Unknown, |seen| {
                seen.clone().map_or(Sight::Absent, Sight::Live)
            }),
        }
    }

    /// `None` if that is not known.
    pub(super) fn readiness(&self, id: &ObjectId) -> Option<Readiness> {
        let unready = |reason: &str| Readiness::Unready {
            reason: reason.into(),
            pods: None,
        };
        match self.sight(id) {
            Sight::Live(_) if self.discovery.awaits(id) => Some(unready("not established")),
            Sight::Live(seen) if seen.terminating.is_some() => Some(unready("terminating")),
            Sight::Live(seen)
                if seen
                    .unused_claim
                    .as_ref()
                    .is_some_and(|class| self.waits_for_consumer(class)) =>
            {
                Some(Readiness::Ready)
            }
            Sight::Live(seen) => Some(seen.readiness.clone()),
            Sight::Absent => Some(unready("it does not exist")),
            Sight::Unknown => None,
        }
    }

    /// `None` is an object that turned out to be absent.
    pub(super) fn learn(&mut self, id: &ObjectId, answer: Option<Answer>) {
        match (self.kinds.get(id.group_kind()), answer) {
            (Some(feed), Some(answer)) if answer.seen.is_labelled => {
                self.unlisted.remove(id);
                feed.learn(id, answer.version, answer.seen);
            }
            (feed, answer) => {
                feed.iter().for_each(|feed| feed.forget(id));
                self.unlisted
                    .insert(id.clone(), answer.map(|answer| answer.seen));
            }
        }
    }

    /// Forgets objects without our label that are no longer of interest.
    pub(super) fn retain_unlisted(&mut self, is_wanted: impl Fn(&ObjectId) -> bool) {
        self.unlisted.retain(|id, _| is_wanted(id));
        self.unlisted.shrink_to_fit();
    }

    /// Asks by name for each of `ids` that is unknown. One that cannot be read stays unknown.
    pub(super) async fn look_up(&mut self, ids: impl IntoIterator<Item = &ObjectId>) {
        let unknown = ids
            .into_iter()
            .filter(|id| matches!(self.sight(id), Sight::Unknown));
        let this = &*self;
        let answers = stream::iter(unknown).map(|id| async move {
            let json = match this.discovery.serving(id, None) {
                Serving::Served(resource) => this.cluster.get(&resource, id).await.ok()?,
                Serving::NotServed(_) if this.is_discovery_fresh => None,
                Serving::NotServed(_) | Serving::Unavailable => return None,
            };
            Some((id, json.map(|json| Answer::of(id, &json))))
        });
        for (id, answer) in answers
            .buffer_unordered(CONCURRENCY)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .flatten()
        {
            self.learn(id, answer);
        }
    }

    /// Finds out in bulk which of `ids` are absent, so that creating them takes one request each.
    pub(super) async fn rule_out(&mut self, ids: impl IntoIterator<Item = &ObjectId>) {
        let mut groups: BTreeMap<_, HashMap<&str, &ObjectId>> = BTreeMap::new();
        for id in ids
            .into_iter()
            .filter(|id| matches!(self.sight(id), Sight::Unknown))
        {
            groups
                .entry((id.group_kind(), id.namespace()))
                .or_default()
                .insert(id.name(), id);
        }
        let this = &*self;
        let lists = groups
            .into_iter()
            .filter(|((kind, _), names)| {
                names.len() >= WORTH_A_LIST && this.kinds.contains_key(*kind)
            })
            .map(|((kind, namespace), mut names)| async move {
                let query = Query::all(Arc::clone(this.discovery.preferred(kind)?));
                let query = Query {
                    namespace: namespace.into(),
                    metadata_only: true,
                    ..query
                };
                let found = |object: Value| {
                    names.remove(object["metadata"]["name"].as_str().unwrap_or_default());
                };
                this.cluster.list(&query, found).await.ok()?;
                Some(names.into_values())
            });
        let absent: Vec<_> = join_all(lists)
            .await
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        self.unlisted
            .extend(absent.into_iter().map(|id| (id.clone(), None)));
    }

    /// The objects of `query`, each reduced by `project`, kept current from the first call on.
    /// A change to a projection makes a pass due.
    pub(super) async fn follow(
        &mut self,
        key: &'static str,
        query: Query,
        project: fn(&Value) -> Value,
    ) -> Result<&Feed<Value>, cluster::Error> {
        let feed = match self.followed.remove(key) {
            Some(feed) => feed,
            None => {
                Feed::open(&self.cluster, query, self.watch(), move |_, object| {
                    project(object)
                })
                .await?
            }
        };
        Ok(self.followed.entry(key).or_insert(feed))
    }

    pub(super) fn unfollow(&mut self, key: &str) {
        self.followed.remove(key);
    }

    /// All, or those of some files.
    pub(super) fn records(&self, view: &Scope) -> Records {
        let Some(feed) = &self.records else {
            return Records::new();
        };
        let records = match view {
            Scope::All => feed.values(),
            Scope::Only(names) => names
                .iter()
                .filter_map(|name| feed.get(&Record::new(name, SourceKind::File).id()))
                .collect(),
        };
        let records = records.into_iter().filter_map(Arc::unwrap_or_clone);
        records
            .map(|record| (record.spec.addon.as_str().into(), record))
            .collect()
    }

    /// Looks for the records' CRD if there was none, and with `define` installs it.
    pub(super) async fn find_records(&mut self, define: bool) -> Result<(), cluster::Error> {
        if self.records.is_none() {
            if define {
                self.cluster.define_records().await?;
            }
            self.records = open_records(&self.cluster, self.watch()).await?;
        }
        Ok(())
    }

    pub(super) fn learn_record(&self, id: &ObjectId, record: Option<Arc<Record>>) {
        match (&self.records, record) {
            (Some(feed), Some(record)) => feed.learn(
                id,
                record.metadata.resource_version.parse().unwrap_or(0),
                Some(record).into(),
            ),
            (Some(feed), None) => feed.forget(id),
            (None, _) => {}
        }
    }

    pub(super) fn watches(&self) -> bool {
        self.watches
    }

    fn watch(&self) -> Option<Arc<Signal>> {
        self.watches.then(|| Arc::clone(&self.signal))
    }
}

async fn open_records(
    cluster: &Cluster,
    watch: Option<Arc<Signal>>,
) -> Result<Option<Feed<Option<Arc<Record>>>>, cluster::Error> {
    let query = Query::all(Resource::records().into());
    // A record under any other name is someone's copy.
    let is_genuine =
        |it: &Arc<Record>| it.metadata.name == record_name(&it.spec.addon, it.spec.source);
    match Feed::open(cluster, query, watch, move |_, object| {
        Deserialize::deserialize(object).ok().filter(is_genuine)
    })
    .await
    {
        Err(error) if error.code() == Some(404) => Ok(None),
        feed => feed.map(Some),
    }
}
