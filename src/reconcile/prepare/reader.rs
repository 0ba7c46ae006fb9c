//! All that the planner's questions about one plan are answered from.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OnceCell};

use super::lane::Lane;
use crate::cluster::{Cluster, Schemas, Signal};
use crate::model::{Discovery, SavedObject};
use crate::object::ObjectId;
use crate::plan::{ApplyMode, Census, Listing, State};
use crate::reconcile::environment::Environment;
use crate::reconcile::session::Session;
use crate::render::Bases;
use crate::store::{self, Store};

/// It borrows nothing, so that a slow unit can go on after its pass has ended.
pub(crate) struct Reader {
    pub(crate) mode: ApplyMode,
    pub(crate) cluster: Cluster,
    pub(crate) discovery: Arc<Discovery>,
    pub(crate) store: Store,
    pub(crate) schemas: Arc<Schemas>,
    pub(crate) lane: Lane,
    pub(super) signal: Arc<Signal>,
    pub(super) bases: Bases,
    /// Taken once, for all deletions of the plan.
    pub(super) census: OnceCell<Census>,
    /// The objects that have owners, by namespace. Each is listed once, for all re-creations in it.
    pub(super) listings: Mutex<HashMap<String, Listing>>,
    /// What has been saved of each addon's objects.
    saved: Mutex<HashMap<Arc<str>, Vec<SavedObject>>>,
}

impl Reader {
    pub(crate) fn new(
        environment: &Environment,
        session: &Session,
        state: &State,
        mode: ApplyMode,
    ) -> Self {
        let unstored = state
            .unstored
            .iter()
            .map(|revision| Arc::clone(&revision.rendered));
        Self {
            mode,
            cluster: session.cluster.clone(),
            discovery: Arc::clone(&session.discovery),
            store: environment.store.clone(),
            schemas: Arc::clone(&environment.schemas),
            lane: Lane::new(),
            signal: Arc::clone(&session.signal),
            bases: Bases::new(
                &environment.store,
                &environment.settings,
                &state.memory,
                unstored.collect(),
            ),
            census: OnceCell::new(),
            listings: Mutex::default(),
            saved: Mutex::default(),
        }
    }

    /// Oldest first.
    pub(super) async fn saved(
        &self,
        addon: &Arc<str>,
        id: &ObjectId,
    ) -> Result<Vec<SavedObject>, store::Error> {
        let mut by_addon = self.saved.lock().await;
        if !by_addon.contains_key(addon) {
            by_addon.insert(Arc::clone(addon), self.store.saved(addon).await?);
        }
        let saved = by_addon.get(addon).into_iter().flatten();
        Ok(saved.filter(|saved| saved.id == *id).cloned().collect())
    }
}
