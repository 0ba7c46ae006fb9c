//! The Secrets that say how far each chart's hooks have got.

use std::sync::Arc;

use serde_json::Value;

use crate::cluster::{self, Cluster, Feed, Query, Signal};
use crate::model::{HookRun, HookRuns, Resource, Scope};
use crate::object::ObjectId;
use crate::plan::HookResult;

/// An item is `None` if its Secret holds no run. The error is why the Secrets may not be listed,
/// which matters only to an addon with hooks.
pub(crate) struct HookRunFeed(Result<Feed<Option<Arc<HookRun>>>, String>);

impl HookRunFeed {
    pub(super) async fn open(
        cluster: &Cluster,
        watch: Option<Arc<Signal>>,
    ) -> Result<Self, cluster::Error> {
        let query = Query {
            namespace: HookRun::NAMESPACE.into(),
            labels: Some(HookRun::LABEL.into()),
            ..Query::all(Resource::secrets().into())
        };
        let project = |_: &ObjectId, secret: &Value| HookRun::from_secret(secret).map(Arc::new);
        match Feed::open(cluster, query, watch, project).await {
            Err(error) if error.is_passing() => Err(error),
            feed => Ok(Self(feed.map_err(|error| error.to_string()))),
        }
    }

    pub(crate) fn all(&self) -> HookRuns {
        let items = self.0.iter().flat_map(Feed::all);
        items
            .filter_map(|(id, run)| Some((id, Arc::unwrap_or_clone(run)?)))
            .collect()
    }

    pub(crate) fn refusal(&self) -> Option<String> {
        self.0.as_ref().err().cloned()
    }

    /// Takes in what a unit's requests have shown.
    pub(crate) fn learn(&self, result: &HookResult) {
        let Ok(feed) = &self.0 else { return };
        if let Some(run) = &result.after {
            let version = run.resource_version.parse().unwrap_or(0);
            feed.learn(&result.id, version, Arc::new(Some(Arc::clone(run))));
        } else if feed.get(&result.id).as_deref() == Some(&result.before) {
            feed.forget(&result.id);
        }
    }

    /// The addons whose runs have changed. Of a deleted run it is not known whose it was.
    pub(super) fn take_changed(&self) -> Scope {
        let mut changed = Scope::none();
        let Ok(feed) = &self.0 else { return changed };
        for id in feed.take_changed() {
            match feed.get(&id).as_deref() {
                Some(Some(run)) => changed.add([Arc::clone(&run.addon)]),
                _ => changed = Scope::All,
            }
        }
        changed
    }
}
