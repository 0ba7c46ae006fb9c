//! Opens a session, and tells what has changed in it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use futures::future::try_join3;

use super::hook_runs::HookRunFeed;
use super::objects::OurObjects;
use super::others::{Others, Topic};
use super::records::RecordFeed;
use crate::cluster::{self, Cluster, Signal};
use crate::model::{Discovery, Facts, Scope};
use crate::plan::Ties;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watching {
    Yes,
    /// A command without a daemon lists what it needs, and ends.
    No,
}

pub(crate) struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) discovery: Arc<Discovery>,
    /// Nothing has been written since `discovery` was read, and no pass has ended.
    pub(crate) is_discovery_fresh: bool,
    /// The server's `gitVersion`.
    pub(crate) version: String,
    /// The uid of the namespace kube-system.
    pub(crate) identity: String,
    pub(crate) opened: Instant,
    pub(crate) signal: Arc<Signal>,
    pub(crate) watching: Watching,
    /// Gathered once a session.
    pub(crate) facts: Option<Facts>,
    pub(crate) objects: OurObjects,
    pub(crate) records: RecordFeed,
    pub(crate) hook_runs: HookRunFeed,
    pub(crate) others: Others,
}

/// What the watches have brought.
pub(crate) struct News {
    pub(crate) changed: Scope,
    /// A CRD or a Namespace has arrived.
    pub(crate) has_arrivals: bool,
}

impl Session {
    /// Lists our objects of `kinds` at once, while the records are still on their way.
    pub(crate) async fn open(
        settings: &Settings,
        watching: Watching,
        kinds: BTreeSet<&str>,
    ) -> Result<Self, cluster::Error> {
        let cluster = Cluster::connect(&settings.kubeconfigs).await?;
        let signal = Arc::<Signal>::default();
        let watch = (watching == Watching::Yes).then(|| Arc::clone(&signal));
        let mut objects = OurObjects::new(&cluster, watch.clone());
        let mut records = RecordFeed::new(&cluster, watch.clone());

        let server = async {
            let (identity, version, discovery) =
                try_join3(cluster.identity(), cluster.version(), cluster.discover()).await?;
            objects.list(kinds, &discovery).await;
            Ok((identity, version, discovery))
        };
        let hook_runs = HookRunFeed::open(&cluster, watch.clone());
        let ((identity, version, discovery), (), hook_runs) =
            try_join3(server, records.open(), hook_runs).await?;
        Ok(Self {
            others: Others::new(&cluster, watch),
            cluster,
            discovery: Arc::new(discovery),
            is_discovery_fresh: true,
            version,
            identity,
            opened: Instant::now(),
            signal,
            watching,
            facts: None,
            objects,
            records,
            hook_runs,
        })
    }

    pub(crate) async fn rediscover(&mut self) -> Result<(), cluster::Error> {
        self.discovery = Arc::new(self.cluster.discover().await?);
        self.is_discovery_fresh = true;
        Ok(())
    }

    /// What has changed since the last call.
    pub(crate) fn take_news(&self, ties: &Ties) -> News {
        let mut news = News {
            changed: self.records.take_changed(),
            has_arrivals: false,
        };
        news.changed.include(self.hook_runs.take_changed());
        for id in self.objects.take_changed() {
            news.changed.add(ties.addons_of(&id));
        }
        news.changed.add(self.others.take_pod_changes());
        for topic in self.others.take_changed() {
            match topic {
                Topic::Definitions | Topic::Namespaces => news.has_arrivals = true,
                Topic::BindingModes
                | Topic::HelmSecrets
                | Topic::HelmConfigMaps
                | Topic::HelmCharts => news.changed = Scope::All,
                Topic::StorageClasses | Topic::Services | Topic::Nodes | Topic::Object(_) => {
                    news.changed.add(ties.addons_with_overrides());
                }
            }
        }
        news
    }
}
