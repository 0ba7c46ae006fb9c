//! Keeps one feed's cache current.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::cache::Cache;
use super::client::{Cluster, DEADLINE, JSON, Request, escape};
use super::error::Error;
use super::list::Query;
use crate::back_off::BackOff;
use crate::object::{ObjectId, resource_version};

const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The server sends a bookmark each minute, so a watch that is silent for longer is opened again.
const SILENCE: Duration = Duration::from_secs(90);

/// Spaces out watches that end soon after they were opened.
const REOPENING: BackOff = BackOff {
    first: Duration::from_secs(1),
    longest: Duration::from_secs(10),
};

/// How watches tell their owner that something has happened.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    pub(crate) changed: Notify,
    /// The server may be another one by now, so the owner must connect and list everything again.
    broken: AtomicBool,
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

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct WatchEvent {
    r#type: EventType,
    object: Value,
}

pub(super) struct Watcher<T, P> {
    pub(super) cluster: Cluster,
    pub(super) query: Query,
    pub(super) cache: Arc<Mutex<Cache<T>>>,
    pub(super) signal: Arc<Signal>,
    pub(super) project: P,
}

impl<T: PartialEq, P: Fn(&ObjectId, &Value) -> T> Watcher<T, P> {
    pub(super) async fn run(self) {
        let mut attempt = 0;
        loop {
            let opened = Instant::now();
            let outcome = match self.watch().await {
                // The server no longer has the events that we missed.
                Err(error) if error.code() == Some(410) => self.list_again().await,
                outcome => outcome,
            };
            match outcome {
                Ok(()) => {}
                // A server that has just started says this until its cache is ready.
                Err(error) if error.code() == Some(429) => {
                    sleep(error.retry_after().unwrap_or_default().min(SILENCE)).await;
                }
                // This kind cannot be watched. The resync sees its changes.
                Err(error) if matches!(error.code(), Some(403 | 405)) => return,
                Err(_) => return self.signal.break_off(),
            }
            if opened.elapsed() > REOPENING.longest {
                attempt = 0;
            } else {
                sleep(REOPENING.delay(attempt)).await;
                attempt = attempt.saturating_add(1);
            }
        }
    }

    /// Follows events until the server ends the watch or goes silent.
    async fn watch(&self) -> Result<(), Error> {
        let version = escape(&lock(&self.cache).version);
        let parameters = format!("watch=true&allowWatchBookmarks=true&resourceVersion={version}");
        let request = Request {
            accept: if self.query.metadata_only {
                METADATA
            } else {
                JSON
            },
            ..Request::get(self.query.url(&parameters))
        };
        let mut body = timeout(DEADLINE, self.cluster.open(request))
            .await
            .unwrap_or(Err(Error::Timeout))?;
        let mut line = Vec::new();
        while let Ok(Some(frame)) = timeout(SILENCE, body.frame()).await {
            let frame = frame.map_err(|error| Error::transport(&error))?;
            let data = frame.into_data().unwrap_or_default();
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    self.handle(serde_json::from_slice(&std::mem::take(&mut line))?)?;
                }
            }
        }
        Ok(())
    }

    fn handle(&self, event: WatchEvent) -> Result<(), Error> {
        let object = &event.object;
        match event.r#type {
            EventType::Added | EventType::Modified => self.put(object),
            EventType::Deleted => self.remove(self.query.id(object), resource_version(object)),
            EventType::Bookmark => {}
            EventType::Error => return Err(Error::from_status(object)),
        }
        let version = object["metadata"]["resourceVersion"].as_str();
        lock(&self.cache).version = version.unwrap_or_default().into();
        Ok(())
    }

    /// Lists this kind, and reports the objects that have changed or gone as a watch would have.
    async fn list_again(&self) -> Result<(), Error> {
        let mut listed = HashSet::new();
        let found = |object: Value| {
            listed.insert(self.query.id(&object));
            self.put(&object);
        };
        let version = self.cluster.list(&self.query, found).await?;
        let number = parse_version(&version);
        if number < parse_version(&lock(&self.cache).version) {
            return Err(Error::Transport(
                "the cluster's resource version has decreased, as after a restore of etcd".into(),
            ));
        }
        let known: Vec<_> = lock(&self.cache).iter().map(|(id, _)| id.clone()).collect();
        for id in known {
            if !listed.contains(&id) {
                self.remove(id, number);
            }
        }
        lock(&self.cache).version = version;
        Ok(())
    }

    fn put(&self, object: &Value) {
        let id = self.query.id(object);
        let item = Arc::new((self.project)(&id, object));
        let mut cache = lock(&self.cache);
        if cache.put(&id, resource_version(object), item) {
            cache.note_change(id);
            self.signal.changed.notify_one();
        }
    }

    fn remove(&self, id: ObjectId, version: u64) {
        let mut cache = lock(&self.cache);
        if cache.remove(&id, version) {
            cache.note_change(id);
            self.signal.changed.notify_one();
        }
    }
}

pub(super) fn parse_version(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

pub(super) fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
