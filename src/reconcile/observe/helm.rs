//! Reads what Helm and a Helm controller have installed, while an addon has a chart or has had one.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::chart::CHART_KIND;
use crate::cluster::{self, Cluster, Query};
use crate::object::ObjectId;
use crate::plan::{self, ChartName, Desired, Helm, Observed, Operation, Request};
use crate::reconcile::blocking::joined;
use crate::reconcile::session::{Session, Topic};

/// Helm stores a release in Secrets, unless it is told to use ConfigMaps.
const STORAGE: [(Topic, &str); 2] = [
    (Topic::HelmSecrets, "/Secret"),
    (Topic::HelmConfigMaps, "/ConfigMap"),
];

pub(super) async fn observe_helm(
    session: &mut Session,
    desired: &Desired,
    observed: &Observed,
    request: &Request,
) -> Result<Helm, cluster::Error> {
    let charts: BTreeSet<ChartName> = desired
        .addons
        .values()
        .flat_map(ChartName::all_of)
        .collect();
    let mut live = observed.objects.values().filter_map(|sight| sight.live());
    if charts.is_empty() && live.all(|seen| seen.chart.is_none()) {
        if desired.scope.is_all() {
            unfollow_helm(session);
        }
        return Ok(Helm::default());
    }
    if request.operation != Operation::Adopt {
        return follow(session, Forbidden::CountsAsEmpty).await;
    }

    // A watch may lag behind a `helm` command that has just ended.
    unfollow_helm(session);
    let mut helm = follow(session, Forbidden::Fails).await?;
    for chart in desired.targets(request).flat_map(ChartName::all_of) {
        read_manifests(&session.cluster, observed, &chart, &mut helm).await?;
    }
    Ok(helm)
}

/// The next pass that needs them lists them anew.
pub(crate) fn unfollow_helm(session: &mut Session) {
    for topic in [Topic::HelmSecrets, Topic::HelmConfigMaps, Topic::HelmCharts] {
        session.others.unfollow(&topic);
    }
}

/// What becomes of a list that our account may not read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Forbidden {
    /// Helm's marks on each object still keep us from writing it.
    CountsAsEmpty,
    Fails,
}

async fn follow(session: &mut Session, forbidden: Forbidden) -> Result<Helm, cluster::Error> {
    let discovery = Arc::clone(&session.discovery);
    let mut list = async |topic, kind, labels: Option<&str>, project: fn(&Value) -> Value| {
        let Some(resource) = discovery.preferred(kind) else {
            session.others.unfollow(&topic);
            return Ok(Vec::new());
        };
        let query = Query {
            labels: labels.map(String::from),
            metadata_only: kind != CHART_KIND,
            ..Query::all(Arc::clone(resource))
        };
        match session.others.follow(topic, query, project).await {
            Err(error) if !error.is_passing() && forbidden == Forbidden::CountsAsEmpty => {
                Ok(Vec::new())
            }
            listed => listed,
        }
    };

    let mut helm = Helm::default();
    for (topic, kind) in STORAGE {
        let labels_of = |object: &Value| object["metadata"]["labels"].clone();
        for (id, labels) in list(topic, kind, Some("owner=helm"), labels_of).await? {
            helm.add_revision(id, &labels);
        }
    }
    let namespace_of = |object: &Value| plan::controlled_namespace(object).into();
    for (id, namespace) in list(Topic::HelmCharts, CHART_KIND, None, namespace_of).await? {
        if let Some(namespace) = namespace.as_str() {
            helm.controlled.insert(id, namespace.into());
        }
    }
    Ok(helm)
}

async fn read_manifests(
    cluster: &Cluster,
    observed: &Observed,
    chart: &ChartName,
    helm: &mut Helm,
) -> Result<(), cluster::Error> {
    let Some(release) = helm.release_mut(&chart.release) else {
        return Ok(());
    };
    let revisions = release.revisions_in_force().iter();
    let ids: Vec<ObjectId> = revisions.map(|revision| revision.id.clone()).collect();
    for id in ids {
        let Some(resource) = observed.discovery.preferred(id.group_kind()) else {
            continue;
        };
        let storage = cluster.get_value(resource, &id).await?;
        let decoding = tokio::task::spawn_blocking(move || {
            plan::helm_manifests(&id, &storage).map_err(|error| format!("{id}: {error}"))
        });
        match joined(decoding).await {
            Ok(manifests) => release.manifests.extend(manifests),
            Err(cause) => release.unreadable = Some(cause),
        }
    }
    Ok(())
}
