//! A list of objects, kept current by a watch. Only a projection of each is held in memory.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::page::Page;
use super::{Cluster, Error, JSON, Request, Resource, escape};
use crate::object::ObjectId;

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The server sends a bookmark each minute, so a watch that is silent for longer is opened again.
const SILENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(crate) resource: Arc<Resource>,
    /// Empty for all.
    pub(crate) namespace: String,
    pub(crate) name: Option<String>,
    pub(crate) labels: Option<String>,
    pub(crate) metadata_only: bool,
}

/// How watches tell their owner that something has happened.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    pub(crate) changed: Notify,
    /// A watch has missed events, and everything must be listed again.
    broken: AtomicBool,
}

pub(crate) struct Feed<T> {
    items: Arc<Mutex<Items<T>>>,
    watch: Option<AbortHandle>,
}

struct Items<T> {
    by_id: HashMap<ObjectId, (u64, Arc<T>)>,
    /// How far the list and the watch have come.
    version: String,
    changes: u64,
    /// What the watch has changed, and nobody has asked for yet.
    changed: HashSet<ObjectId>,
}

impl Query {
    /// Every object of a kind, whole.
    pub(crate) fn all(resource: Arc<Resource>) -> Self {
        Self {
            resource,
            namespace: String::new(),
            name: None,
            labels: None,
            metadata_only: false,
        }
    }

    fn url(&self, parameters: &str) -> String {
        let labels = self
            .labels
            .iter()
            .map(|labels| format!("&labelSelector={}", escape(labels)));
        let name = self
            .name
            .iter()
            .map(|name| format!("&fieldSelector=metadata.name%3D{}", escape(name)));
        format!(
            "{}?{parameters}{}",
            self.resource.collection_url(&self.namespace),
            labels.chain(name).collect::<String>()
        )
    }

    fn id(&self, object: &Value) -> ObjectId {
        let [namespace, name] =
            ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or_default());
        ObjectId::new(self.resource.group(), &self.resource.kind, namespace, name)
    }
}

impl Signal {
    pub(crate) fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }

    pub(crate) fn break_off(&self) {
        self.broken.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }
}

impl<T: PartialEq + Send + Sync + 'static> Feed<T> {
    /// Lists, and with a `signal` goes on watching. It is raised when a projection changes.
    pub(crate) async fn open(
        cluster: &Cluster,
        query: Query,
        signal: Option<Arc<Signal>>,
        project: impl Fn(&ObjectId, &Value) -> T + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let mut by_id = HashMap::new();
        let found = |object: Value| {
            let id = query.id(&object);
            by_id.insert(
                id.clone(),
                (version_of(&object), Arc::new(project(&id, &object))),
            );
        };
        let version = cluster.list(&query, found).await?;
        let items = Arc::new(Mutex::new(Items {
            by_id,
            version,
            changes: 0,
            changed: HashSet::new(),
        }));
        let watch = signal.map(|signal| {
            let watcher = Watcher {
                cluster: cluster.clone(),
                query,
                items: Arc::clone(&items),
                signal,
                project,
            };
            tokio::spawn(watcher.run()).abort_handle()
        });
        Ok(Self { items, watch })
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<Arc<T>> {
        lock(&self.items)
            .by_id
            .get(id)
            .map(|(_, item)| Arc::clone(item))
    }

    /// In the order of their identities.
    pub(crate) fn all(&self) -> Vec<(ObjectId, Arc<T>)> {
        let mut all: Vec<_> = lock(&self.items)
            .by_id
            .iter()
            .map(|(id, (_, item))| (id.clone(), Arc::clone(item)))
            .collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }

    /// In no order.
    pub(crate) fn values(&self) -> Vec<Arc<T>> {
        lock(&self.items)
            .by_id
            .values()
            .map(|(_, item)| Arc::clone(item))
            .collect()
    }

    /// The objects that the watch has changed since the last call.
    pub(crate) fn take_changed(&self) -> HashSet<ObjectId> {
        std::mem::take(&mut lock(&self.items).changed)
    }

    /// How often the watch has changed anything.
    pub(crate) fn changes(&self) -> u64 {
        lock(&self.items).changes
    }

    /// Takes in the answer to a request of ours, unless the watch knows better already.
    pub(crate) fn learn(&self, id: &ObjectId, resource_version: u64, item: Arc<T>) {
        let mut items = lock(&self.items);
        if resource_version > items.version.parse().unwrap_or(0) {
            items.put(id, resource_version, item);
        }
    }

    pub(crate) fn forget(&self, id: &ObjectId) {
        lock(&self.items).by_id.remove(id);
    }
}

impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        self.watch.iter().for_each(AbortHandle::abort);
    }
}

impl<T: PartialEq> Items<T> {
    /// Whether that changed anything.
    fn put(&mut self, id: &ObjectId, version: u64, item: Arc<T>) -> bool {
        let old = self.by_id.get(id);
        let is_news = old.is_none_or(|(known, old)| *known <= version && *old != item);
        if old.is_none_or(|(known, _)| *known <= version) {
            self.by_id.insert(id.clone(), (version, item));
        }
        is_news
    }
}

struct Watcher<T, P> {
    cluster: Cluster,
    query: Query,
    items: Arc<Mutex<Items<T>>>,
    signal: Arc<Signal>,
    project: P,
}

impl<T: PartialEq, P: Fn(&ObjectId, &Value) -> T> Watcher<T, P> {
    async fn run(self) {
        loop {
            let pause = tokio::time::sleep(Duration::from_secs(1));
            match self.follow().await {
                Ok(()) => pause.await,
                // A server that has just started says this until its cache is ready.
                Err(error) if error.code() == Some(429) => {
                    tokio::time::sleep(error.retry_after().unwrap_or_default().min(SILENCE)).await;
                    pause.await;
                }
                // This kind cannot be watched; the resync sees its changes.
                Err(error) if matches!(error.code(), Some(403 | 405)) => return,
                Err(_) => return self.signal.break_off(),
            }
        }
    }

    /// Until the server ends the watch, or it goes silent.
    async fn follow(&self) -> Result<(), Error> {
        let parameters = format!(
            "watch=true&allowWatchBookmarks=true&resourceVersion={}",
            escape(&lock(&self.items).version)
        );
        let accept = if self.query.metadata_only {
            METADATA
        } else {
            JSON
        };
        let opening = self.cluster.open(Request {
            accept,
            ..Request::get(self.query.url(&parameters))
        });
        let mut body = tokio::time::timeout(super::DEADLINE, opening)
            .await
            .unwrap_or(Err(Error::Timeout))?;
        let mut line = Vec::new();
        while let Ok(Some(frame)) = tokio::time::timeout(SILENCE, body.frame()).await {
            let data = frame
                .map_err(|error| Error::transport(&error))?
                .into_data()
                .unwrap_or_default();
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    self.take_in(&serde_json::from_slice(&std::mem::take(&mut line))?)?;
                }
            }
        }
        Ok(())
    }

    fn take_in(&self, event: &Value) -> Result<(), Error> {
        let object = &event["object"];
        let (id, version) = (self.query.id(object), version_of(object));
        let mut items = lock(&self.items);
        let is_news = match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => {
                items.put(&id, version, Arc::new((self.project)(&id, object)))
            }
            Some("DELETED") => {
                items
                    .by_id
                    .get(&id)
                    .is_some_and(|(known, _)| *known <= version)
                    && items.by_id.remove(&id).is_some()
            }
            Some("BOOKMARK") => false,
            _ => return Err(Error::Transport("the watch has expired".into())),
        };
        items.version = object["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
            .into();
        if is_news {
            items.changes += 1;
            items.changed.insert(id);
            self.signal.changed.notify_one();
        }
        Ok(())
    }
}

impl Cluster {
    /// Calls `found` with each object as it arrives, and returns the list's resource version.
    pub(crate) async fn list(
        &self,
        query: &Query,
        mut found: impl FnMut(Value),
    ) -> Result<String, Error> {
        let (accept, limit) = if query.metadata_only {
            (METADATA_LIST, 2000)
        } else {
            (JSON, 500)
        };
        let mut next = String::new();
        loop {
            let url = query.url(&format!("limit={limit}&continue={}", escape(&next)));
            let mut page = Page::default();
            self.stream(
                Request {
                    accept,
                    ..Request::get(url)
                },
                |part| Ok(page.take_in(part, &mut found)?),
            )
            .await?;
            let metadata = page.metadata()?;
            next = metadata["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                return Ok(metadata["resourceVersion"]
                    .as_str()
                    .unwrap_or_default()
                    .into());
            }
        }
    }
}

/// Resource versions of one kind are integers that only grow.
pub(crate) fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .and_then(|version| version.parse().ok())
        .unwrap_or(0)
}

fn lock<T>(items: &Mutex<T>) -> MutexGuard<'_, T> {
    items.lock().unwrap_or_else(PoisonError::into_inner)
}
