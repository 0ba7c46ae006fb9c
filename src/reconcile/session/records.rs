//! The `Addon` records.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{self, Cluster, Feed, Query, Signal};
use crate::model::{Resource, Scope};
use crate::object::ObjectId;
use crate::record::{Purpose, Record, Records};

pub(crate) struct RecordFeed {
    cluster: Cluster,
    watch: Option<Arc<Signal>>,
    /// `None` while there is no CRD for the records. An item is `None` if it is not a record of ours.
    feed: Option<Feed<Option<Item>>>,
}

/// A record with its purpose, which takes a hash to work out.
type Item = (Purpose, Arc<Record>);

impl RecordFeed {
    pub(super) fn new(cluster: &Cluster, watch: Option<Arc<Signal>>) -> Self {
        Self {
            cluster: cluster.clone(),
            watch,
            feed: None,
        }
    }

    /// Lists the records, unless that has been done or they have no CRD yet.
    pub(crate) async fn open(&mut self) -> Result<(), cluster::Error> {
        if self.feed.is_some() {
            return Ok(());
        }
        let query = Query::all(Resource::records().into());
        match Feed::open(&self.cluster, query, self.watch.clone(), genuine_record).await {
            Ok(feed) => self.feed = Some(feed),
            Err(error) if error.code() == Some(404) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Installs the CRD of the records if there is none.
    pub(crate) async fn define(&mut self) -> Result<(), cluster::Error> {
        if self.feed.is_none() {
            self.cluster.define_records().await?;
        }
        self.open().await
    }

    /// The record of each addon.
    pub(crate) fn all(&self) -> Records {
        self.with_purpose(Purpose::Addon)
    }

    pub(crate) fn with_purpose(&self, purpose: Purpose) -> Records {
        let items = self.feed.iter().flat_map(Feed::values);
        let records = items.filter_map(Arc::unwrap_or_clone);
        records
            .filter(|(its_purpose, _)| *its_purpose == purpose)
            .map(|(_, record)| (record.spec.addon.as_str().into(), record))
            .collect()
    }

    /// Takes in the answer to a request of ours. `None` is a record that does not exist.
    pub(crate) fn learn(&self, id: &ObjectId, record: Option<Arc<Record>>) {
        let Some(feed) = &self.feed else { return };
        match record {
            Some(record) => {
                let version = record.metadata.resource_version.parse().unwrap_or(0);
                let item = record.purpose().map(|purpose| (purpose, record));
                feed.learn(id, version, Arc::new(item));
            }
            None => feed.forget(id),
        }
    }

    /// The addons whose records have changed. Of a deleted record it is not known whose it was.
    pub(super) fn take_changed(&self) -> Scope {
        let mut changed = Scope::none();
        let Some(feed) = &self.feed else {
            return changed;
        };
        for id in feed.take_changed() {
            match feed.get(&id).as_deref() {
                Some(Some((_, record))) => changed.add([record.spec.addon.as_str().into()]),
                Some(None) => {}
                None => changed = Scope::All,
            }
        }
        changed
    }
}

/// A record under any other name than its addon's is someone's copy.
fn genuine_record(_: &ObjectId, object: &Value) -> Option<Item> {
    let record = Record::deserialize(object).ok()?;
    Some((record.purpose()?, Arc::new(record)))
}
