//! A list of objects, kept current by a watch. Only a projection of each object is held in memory.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::task::AbortHandle;

use super::cache::Cache;
use super::client::Cluster;
use super::error::Error;
use super::list::Query;
use super::watch::{Signal, Watcher, lock, parse_version};
use crate::object::{self, ObjectId};

pub(crate) struct Feed<T> {
    cache: Arc<Mutex<Cache<T>>>,
    watch: Option<AbortHandle>,
}

impl<T: PartialEq + Send + Sync + 'static> Feed<T> {
    /// Lists the objects. With a `signal` it also watches them, and notifies the signal when a projection changes.
    pub(crate) async fn open(
        cluster: &Cluster,
        query: Query,
        signal: Option<Arc<Signal>>,
        project: impl Fn(&ObjectId, &Value) -> T + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let mut cache = Cache::new();
        let found = |object: Value| {
            let id = query.id(&object);
            cache.put(
                &id,
                object::resource_version(&object),
                Arc::new(project(&id, &object)),
            );
        };
        cache.version = cluster.list(&query, found).await?;
        let cache = Arc::new(Mutex::new(cache));
        let watch = signal.map(|signal| {
            let watcher = Watcher {
                cluster: cluster.clone(),
                query,
                cache: Arc::clone(&cache),
                signal,
                project,
            };
            tokio::spawn(watcher.run()).abort_handle()
        });
        Ok(Self { cache, watch })
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<Arc<T>> {
        lock(&self.cache).get(id).cloned()
    }

    /// Returns every object, sorted by its identity.
    pub(crate) fn all(&self) -> Vec<(ObjectId, Arc<T>)> {
        let mut all: Vec<_> = lock(&self.cache)
            .iter()
            .map(|(id, item)| (id.clone(), Arc::clone(item)))
            .collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }

    /// Returns every object, in no particular order.
    pub(crate) fn values(&self) -> Vec<Arc<T>> {
        let cache = lock(&self.cache);
        cache.iter().map(|(_, item)| Arc::clone(item)).collect()
    }

    /// Returns the objects that the watch has changed or removed since the last call.
    pub(crate) fn take_changed(&self) -> HashSet<ObjectId> {
        std::mem::take(&mut lock(&self.cache).changed)
    }

    /// Stores the response to one of our own requests, unless the watch has already passed it.
    pub(crate) fn learn(&self, id: &ObjectId, resource_version: u64, item: Arc<T>) {
        let mut cache = lock(&self.cache);
        if resource_version > parse_version(&cache.version) {
            cache.put(id, resource_version, item);
        }
    }

    pub(crate) fn forget(&self, id: &ObjectId) {
        lock(&self.cache).remove(id, u64::MAX);
    }
}

impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        if let Some(watch) = &self.watch {
            watch.abort();
        }
    }
}
