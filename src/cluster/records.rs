//! `Addon` records, their CRD, and the Events about them.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Cluster, Request};
use super::error::Error;
use super::objects::Run;
use crate::back_off::BackOff;
use crate::model::Resource;
use crate::object::{MANAGER, ObjectId, Propagation};
use crate::record::Record;

/// A cluster with several API servers takes five seconds to establish a CRD.
const ESTABLISHING: Duration = Duration::from_secs(10);
const POLLING: BackOff = BackOff {
    first: Duration::from_millis(5),
    longest: Duration::from_millis(500),
};

static DEFINITION: LazyLock<Value> = LazyLock::new(|| {
    let documents = crate::yaml::read(include_bytes!("addon-crd.yaml"));
    documents
        .into_iter()
        .flatten()
        .next()
        .map(|document| document.value)
        .unwrap_or_default()
});

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub(crate) reason: &'static str,
    pub(crate) is_warning: bool,
    pub(crate) message: String,
}

impl Resource {
    pub(crate) fn records() -> Self {
        Self::new("manifestd.io/v1", "Addon", "addons", false)
    }
}

impl Cluster {
    /// Installs the CRD, and waits until it is served.
    pub(crate) async fn define_records(&self) -> Result<(), Error> {
        let definitions = Resource::definitions();
        let id = ObjectId::new(
            definitions.group(),
            &definitions.kind,
            "",
            "addons.manifestd.io",
        );
        self.apply(
            &definitions,
            &id,
            MANAGER,
            DEFINITION.to_string().into(),
            Run::Real,
        )
        .await?;
        let served = async {
            let url = Resource::records().collection_url("") + "?limit=1";
            let mut attempt = 0;
            loop {
                match self.send(Request::get(url.clone())).await {
                    Err(error) if error.code() == Some(404) || error.is_passing() => {}
                    answer => return answer.map(drop),
                }
                tokio::time::sleep(POLLING.delay(attempt)).await;
                attempt += 1;
            }
        };
        tokio::time::timeout(ESTABLISHING, served)
            .await
            .unwrap_or(Err(Error::Timeout))
    }

    pub(crate) async fn get_record(&self, id: &ObjectId) -> Result<Option<Record>, Error> {
        Ok(self
            .get(&Resource::records(), id)
            .await?
            .map(|json| serde_json::from_slice(&json))
            .transpose()?)
    }

    /// Fails with a conflict unless the cluster still has the version that `record` was made from.
    /// This is an apply, because the server delays a POST by two seconds while a CRD is new.
    pub(crate) async fn put_record(&self, record: &Record) -> Result<Record, Error> {
        let Record {
            metadata,
            spec,
            status,
        } = record;
        let body = json!({"apiVersion": "manifestd.io/v1", "kind": "Addon", "metadata": metadata, "spec": spec, "status": status});
        let answer = self
            .apply(
                &Resource::records(),
                &record.id(),
                MANAGER,
                body.to_string().into(),
                Run::Real,
            )
            .await?;
        Ok(serde_json::from_slice(&answer)?)
    }

    pub(crate) async fn delete_record(&self, record: &Record) -> Result<(), Error> {
        self.delete(
            &Resource::records(),
            &record.id(),
            &json!(record.metadata),
            Propagation::Background,
        )
        .await
    }

    /// Events about cluster-scoped objects belong in the namespace `default`.
    pub(crate) async fn announce(
        &self,
        record: &Record,
        node: &str,
        event: &Event,
        now: &str,
    ) -> Result<(), Error> {
        let name = &record.metadata.name;
        let body = json!({
            "metadata": {"generateName": format!("{name}.event-")},
            "involvedObject": {"apiVersion": "manifestd.io/v1", "kind": "Addon", "name": name, "uid": record.metadata.uid},
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": event.message.chars().take(1000).collect::<String>(),
            "source": {"component": MANAGER, "host": node},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let events = Resource::new("v1", "Event", "events", true);
        self.create(&events, "default", body.to_string().into(), Run::Real)
            .await
            .map(drop)
    }
}
