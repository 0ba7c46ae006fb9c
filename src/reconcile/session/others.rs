//! Objects that are not ours, and that a decision depends on. Each is watched only while it does.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use crate::cluster::{self, Cluster, Feed, Query, Signal};
use crate::model::{Resource, Scope};
use crate::object::ObjectId;
use crate::plan::{Pod, Pods};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Definitions,
    Namespaces,
    BindingModes,
    StorageClasses,
    Services,
    Nodes,
    /// The revisions of Helm releases.
    HelmSecrets,
    HelmConfigMaps,
    HelmCharts,
    Object(ObjectId),
}

pub(crate) struct Others {
    cluster: Cluster,
    watch: Option<Arc<Signal>>,
    feeds: HashMap<Topic, Feed<Value>>,
    /// By namespace.
    pods: HashMap<String, PodFeed>,
}

struct PodFeed {
    feed: Feed<Pod>,
    /// The addons that a change to these pods concerns.
    addons: BTreeSet<Arc<str>>,
}

impl Others {
    pub(super) fn new(cluster: &Cluster, watch: Option<Arc<Signal>>) -> Self {
        Self {
            cluster: cluster.clone(),
            watch,
            feeds: HashMap::new(),
            pods: HashMap::new(),
        }
    }

    /// The objects of `query`, each reduced by `project`. A change to a projection makes a pass due.
    pub(crate) async fn follow(
        &mut self,
        topic: Topic,
        query: Query,
        project: fn(&Value) -> Value,
    ) -> Result<Vec<(ObjectId, Arc<Value>)>, cluster::Error> {
        if let Some(feed) = self.feeds.get(&topic) {
            return Ok(feed.all());
        }
        let feed = Feed::open(
            &self.cluster,
            query,
            self.watch.clone(),
            move |_, object| project(object),
        )
        .await?;
        let objects = feed.all();
        if self.watch.is_some() {
            self.feeds.insert(topic, feed);
        }
        Ok(objects)
    }

    pub(crate) fn unfollow(&mut self, topic: &Topic) {
        self.feeds.remove(topic);
    }

    /// One object, or `Null` if it is absent. A watch may lag, so `is_fresh` asks the server as well.
    pub(crate) async fn read(
        &mut self,
        resource: Resource,
        id: &ObjectId,
        is_fresh: bool,
    ) -> Result<Value, cluster::Error> {
        let resource = Arc::new(resource);
        if self.watch.is_some() {
            let query = Query {
                namespace: id.namespace().into(),
                name: Some(id.name().into()),
                ..Query::all(Arc::clone(&resource))
            };
            let watched = self
                .follow(Topic::Object(id.clone()), query, Value::clone)
                .await?;
            if !is_fresh {
                return Ok(watched
                    .first()
                    .map(|(_, object)| Value::clone(object))
                    .unwrap_or_default());
            }
        }
        self.cluster.get_value(&resource, id).await
    }

    /// The pods of a namespace. The daemon goes on watching them for as long as `addons` want them.
    pub(crate) async fn pods(
        &mut self,
        namespace: &str,
        addons: BTreeSet<Arc<str>>,
    ) -> Result<Pods, cluster::Error> {
        if let Some(pods) = self.pods.get_mut(namespace) {
            pods.addons.extend(addons);
            return Ok(pods.feed.all());
        }
        let query = Query {
            namespace: namespace.into(),
            ..Query::all(Resource::new("v1", "Pod", "pods", true).into())
        };
        let watch = if addons.is_empty() {
            None
        } else {
            self.watch.clone()
        };
        let is_watched = watch.is_some();
        let feed = Feed::open(&self.cluster, query, watch, Pod::of).await?;
        let pods = feed.all();
        if is_watched {
            self.pods.insert(namespace.into(), PodFeed { feed, addons });
        }
        Ok(pods)
    }

    /// Has the addons in `scope` say anew which pods they want.
    pub(crate) fn release_pods(&mut self, scope: &Scope) {
        for pods in self.pods.values_mut() {
            pods.addons.retain(|addon| !scope.covers(addon));
        }
    }

    pub(crate) fn drop_unwanted_pods(&mut self) {
        self.pods.retain(|_, pods| !pods.addons.is_empty());
    }

    pub(super) fn take_changed(&self) -> Vec<&Topic> {
        let changed = self
            .feeds
            .iter()
            .filter(|(_, feed)| !feed.take_changed().is_empty());
        changed.map(|(topic, _)| topic).collect()
    }

    pub(super) fn take_pod_changes(&self) -> Vec<Arc<str>> {
        let changed = self
            .pods
            .values()
            .filter(|pods| !pods.feed.take_changed().is_empty());
        changed
            .flat_map(|pods| pods.addons.iter().cloned())
            .collect()
    }
}
