//! What the units of one plan write with.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::definitions::Definitions;
use crate::model::{SavedObject, Sealed, Tracked};
use crate::object::ObjectId;
use crate::plan::SharedRecord;
use crate::reconcile::blocking::joined;
use crate::reconcile::clock;
use crate::reconcile::prepare::{Fault, Reader};
use crate::source;

pub(super) struct Writer {
    /// After a conflict an object is prepared again.
    pub(super) reader: Reader,
    pub(super) definitions: Definitions,
    /// The objects that the plan has brought in sync so far.
    applied: Mutex<HashSet<ObjectId>>,
}

impl Writer {
    pub(super) fn new(reader: Reader) -> Self {
        Self {
            definitions: Definitions::new(Arc::clone(&reader.discovery)),
            reader,
            applied: Mutex::default(),
        }
    }

    pub(super) fn note_applied(&self, id: &ObjectId) {
        self.applied
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id.clone());
    }

    pub(super) fn has_applied(&self, id: &ObjectId) -> bool {
        self.applied
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .contains(id)
    }

    /// Another node claims before it writes. So if the record is unchanged now that we have read
    /// the objects, what we read is not that node's newer work.
    pub(super) async fn confirm_claim(&self, shared: Option<&SharedRecord>) -> Result<(), Fault> {
        let Some(shared) = shared else {
            return Ok(());
        };
        match self.reader.cluster.get_record(&shared.id).await? {
            Some(record) if record.spec.claims == shared.claims => Ok(()),
            _ => Err(Fault::Overtaken),
        }
    }

    /// Durable once it returns. `intent` is what must be known of an object if we are stopped right after.
    pub(super) async fn save(
        &self,
        addon: &str,
        mut objects: Vec<SavedObject>,
        intent: Option<(ObjectId, Tracked)>,
    ) -> Result<(), Fault> {
        let timestamp = clock::timestamp();
        for object in &mut objects {
            object.saved.time.clone_from(&timestamp);
        }
        Ok(self.reader.store.save(addon, objects, intent).await?)
    }

    /// Saves an object that someone else has written. It is encrypted if the addon is `sealed`, since
    /// it may repeat the addon's secret values.
    pub(super) async fn save_whole(
        &self,
        addon: &str,
        mut object: SavedObject,
        sealed: Option<Arc<Sealed>>,
    ) -> Result<(), Fault> {
        if let Some(sealed) = sealed
            && let Some(body) = object.saved.body.take()
        {
            let sealing = tokio::task::spawn_blocking(move || source::seal(&body, &sealed));
            object.saved.body = Some(joined(sealing).await.map_err(Fault::Encryption)?);
        }
        self.save(addon, vec![object], None).await
    }
}
