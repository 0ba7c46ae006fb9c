//! What the charts need to know of the cluster and of its records.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::chart::{CHART_KIND, Renderer};
use crate::cluster::Cluster;
use crate::model::{Discovery, Facts, Memory};
use crate::object::ObjectId;
use crate::reconcile::observe;
use crate::reconcile::session::Session;
use crate::record::{ChartRecord, Entry, Record, Records};
use crate::source::helm::ClusterFacts;

pub(super) struct ClusterView<'a> {
    /// `None` while the cluster is away.
    pub(super) facts: Option<Arc<ClusterFacts>>,
    pub(super) distribution: Facts,
    pub(super) serves_charts: bool,
    records: Records,
    pub(super) memory: &'a Memory,
}

impl<'a> ClusterView<'a> {
    pub(super) fn new(session: Option<&Session>, memory: &'a Memory) -> Self {
        let Some(session) = session else {
            return Self {
                facts: None,
                distribution: memory.node.facts.clone(),
                serves_charts: false,
                records: Records::new(),
                memory,
            };
        };
        let facts = ClusterFacts {
            identity: session.identity.clone(),
            kubernetes: session.version.clone(),
            apis: session.discovery.apis(),
            down: session.discovery.stale.clone(),
        };
        Self {
            facts: Some(Arc::new(facts)),
            distribution: observe::facts_of_version(&session.version),
            serves_charts: session.discovery.preferred(CHART_KIND).is_some(),
            records: session.records.all(),
            memory,
        }
    }

    pub(super) fn identity(&self) -> Option<&str> {
        let of_session = self.facts.as_ref().map(|facts| facts.identity.as_str());
        of_session.or(self.memory.node.cluster.as_deref())
    }

    /// What the records say of a chart. Its file may have had another name before.
    pub(super) fn recorded(&self, addon: &str, chart: &ObjectId) -> Option<&ChartRecord> {
        let mut records = self
            .records
            .get(addon)
            .into_iter()
            .chain(self.records.values());
        records.find_map(|record| record.status.charts.get(chart))
    }

    pub(super) fn record(&self, addon: &str) -> Option<&Record> {
        self.records.get(addon).map(Arc::as_ref)
    }

    /// Who has rendered the chart so far, as far as the cluster and the inventory show.
    pub(super) fn renderer(&self, addon: &str, chart: &ObjectId) -> Option<Renderer> {
        if self.recorded(addon, chart).is_some() {
            return Some(Renderer::Manifestd);
        }
        let is_tracked = self
            .memory
            .tracked(chart)
            .is_some_and(|tracked| tracked.uid.is_some());
        let is_applied = is_tracked || self.applied_entries().any(|entry| entry.id == *chart);
        is_applied.then_some(Renderer::Controller)
    }

    pub(super) fn installed(&self) -> BTreeSet<ObjectId> {
        self.applied_entries()
            .map(|entry| entry.id.clone())
            .collect()
    }

    pub(super) fn knows_addon(&self, addon: &str) -> bool {
        self.memory.addon(addon).is_some() || self.records.contains_key(addon)
    }

    fn applied_entries(&self) -> impl Iterator<Item = &Entry> {
        let entries = self
            .records
            .values()
            .flat_map(|record| &record.status.inventory);
        entries.filter(|entry| entry.uid.is_some() && !entry.dropped)
    }
}

/// `None` if the object does not exist, or its kind is not served.
pub(super) async fn read(
    cluster: &Cluster,
    discovery: &Discovery,
    id: &ObjectId,
) -> Result<Option<Value>, String> {
    let Some(resource) = discovery.preferred(id.group_kind()) else {
        return Ok(None);
    };
    match cluster
        .get_value(resource, &id.scoped(resource.namespaced))
        .await
    {
        Ok(Value::Null) => Ok(None),
        Ok(object) => Ok(Some(object)),
        Err(error) => Err(error.to_string()),
    }
}
