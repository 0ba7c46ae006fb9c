//! Reads what the overrides of the DNS addons decide from.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster;
use crate::merge::Change;
use crate::model::Resource;
use crate::object::ObjectId;
use crate::plan::overrides::{
    CoreDns, DnsService, Outlook, Readings, config_map, coredns_addon, deployment, dns_addon,
};
use crate::plan::{self, ApplyMode, DNS_SERVICE, Outcome, View};
use crate::reconcile::prepare::{Reader, foresee};
use crate::reconcile::session::Session;

pub(crate) fn config_maps() -> Resource {
    Resource::new("v1", "ConfigMap", "configmaps", true)
}

fn deployments() -> Resource {
    Resource::new("apps/v1", "Deployment", "deployments", true)
}

pub(crate) async fn readings(session: &mut Session, view: View<'_>, reader: &Reader) -> Readings {
    let mut readings = Readings::default();
    if coredns_addon(view.desired, view.request).is_some() {
        let coredns = coredns(session, view, reader).await.map_err(|error| {
            let message = format!("its Corefile cannot be checked: {error}");
            if error.is_passing() {
                Outcome::pending(message)
            } else {
                Outcome::failed(message)
            }
        });
        readings.coredns = Some(coredns);
    }
    if let Some(addon) = dns_addon(view.desired, view.settings) {
        // What cannot be read makes no addon unhealthy.
        readings.dns_service = dns_service(session, &addon.name, view).await.ok();
    }
    readings
}

async fn coredns(
    session: &mut Session,
    view: View<'_>,
    reader: &Reader,
) -> Result<CoreDns, cluster::Error> {
    Ok(CoreDns {
        deployment: outlook(session, deployments(), &deployment("coredns"), view, reader).await?,
        config: outlook(session, config_maps(), &config_map("coredns"), view, reader).await?,
        custom: outlook(
            session,
            config_maps(),
            &config_map("coredns-custom"),
            view,
            reader,
        )
        .await?,
    })
}

async fn outlook(
    session: &mut Session,
    resource: Resource,
    id: &ObjectId,
    view: View<'_>,
    reader: &Reader,
) -> Result<Outlook, cluster::Error> {
    let declared = view
        .desired
        .declared(id)
        .filter(|(addon, _)| addon.is_active() && view.request.covers(&addon.name));
    let changes: Option<Vec<Change>> = match declared {
        None => None,
        Some((addon, manifest)) if plan::is_in_sync(addon, id, manifest, view) => Some(Vec::new()),
        Some((addon, manifest)) => {
            foresee(reader, plan::foresight(addon, id, manifest, view)).await
        }
    };
    let is_changing = changes.as_ref().is_some_and(|changes| !changes.is_empty());
    let live = session
        .others
        .read(resource, id, is_changing || view.request.is_immediate())
        .await?;

    let seen = view.observed.live(id);
    let is_ours = seen.is_some_and(|seen| {
        seen.is_marked() && seen.deployer.is_none() && seen.terminating.is_none()
    });
    if declared.is_some() && changes.is_none() && is_ours {
        return Err(cluster::Error::Transport(format!("{id} could not be read")));
    }
    let is_behind = changes.is_some()
        && declared.is_some_and(|(_, manifest)| {
            let hash = Some(manifest.hash);
            seen.is_some_and(|seen| seen.hash != hash)
                && view
                    .memory()
                    .tracked(id)
                    .is_none_or(|tracked| tracked.hash != hash)
        });
    Ok(Outlook {
        live,
        changes,
        is_behind,
    })
}

async fn dns_service(
    session: &mut Session,
    addon: &Arc<str>,
    view: View<'_>,
) -> Result<DnsService, cluster::Error> {
    let id = ObjectId::from(DNS_SERVICE.to_owned());
    let mut service = DnsService {
        service: session
            .others
            .read(Resource::services(), &id, false)
            .await?,
        deployment: session
            .others
            .read(deployments(), &deployment(addon), false)
            .await?,
        pods: None,
    };
    if service.is_in_doubt() {
        let mut wanted_by = BTreeSet::new();
        if view.request.mode == ApplyMode::Write {
            wanted_by.insert(Arc::clone(addon));
        }
        service.pods = Some(session.others.pods(id.namespace(), wanted_by).await?);
    }
    Ok(service)
}
