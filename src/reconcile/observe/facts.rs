//! Gathers what templates may know of the cluster.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::cluster::{self, Run};
use crate::dns::address;
use crate::model::{Facts, Resource};
use crate::object::ObjectId;
use crate::plan::overrides::provider_name;
use crate::reconcile::session::Session;
use crate::settings::Settings;

pub(crate) async fn facts(
    session: &mut Session,
    settings: &Settings,
) -> Result<Facts, cluster::Error> {
    if let Some(facts) = &session.facts {
        return Ok(facts.clone());
    }
    let mut facts = facts_of_version(&session.version);
    let has_provider = provider_name(settings)
        .is_some_and(|name| !settings.disable.iter().any(|disabled| disabled == name));
    if has_provider || settings.dns.node_local {
        facts.dns_addresses = match dns_addresses(session).await {
            // An account that may not read Services can still apply its files.
            Err(error) if !error.is_passing() => Vec::new(),
            addresses => addresses?,
        };
    }
    Ok(session.facts.insert(facts).clone())
}

pub(crate) fn facts_of_version(git_version: &str) -> Facts {
    let release = git_version.trim_start_matches('v').split(['+', '-']).next();
    let distribution = ["k3s", "rke2", "k0s"]
        .into_iter()
        .find(|name| git_version.contains(name));
    Facts {
        kubernetes: release.and_then(|release| release.parse().ok()),
        distribution: distribution.map(Into::into),
        dns_addresses: Vec::new(),
    }
}

async fn dns_addresses(session: &Session) -> Result<Vec<IpAddr>, cluster::Error> {
    let existing = service_addresses(session, "kube-system", "kube-dns").await?;
    if !existing.is_empty() {
        return Ok(existing);
    }
    Ok(service_ranges(session)
        .await?
        .into_iter()
        .filter_map(address::tenth)
        .collect())
}

/// The primary range comes first.
async fn service_ranges(session: &Session) -> Result<Vec<IpNet>, cluster::Error> {
    let id = ObjectId::new("networking.k8s.io", "ServiceCIDR", "", "kubernetes");
    if let Some(resource) = session.discovery.preferred(id.group_kind()) {
        return Ok(address::service_ranges(
            &session.cluster.get_value(resource, &id).await?,
        ));
    }
    let is_ipv6_first = service_addresses(session, "default", "kubernetes")
        .await?
        .first()
        .is_some_and(IpAddr::is_ipv6);
    let mut ranges = Vec::new();
    for ipv6 in [is_ipv6_first, !is_ipv6_first] {
        let probe = address::out_of_range(ipv6).to_string().into();
        match session
            .cluster
            .create(&Resource::services(), "kube-system", probe, Run::Dry)
            .await
        {
            Err(error) if error.is_passing() => return Err(error),
            answer => ranges.extend(
                answer
                    .err()
                    .and_then(|refusal| address::range_in_refusal(&refusal.to_string())),
            ),
        }
    }
    Ok(ranges)
}

async fn service_addresses(
    session: &Session,
    namespace: &str,
    name: &str,
) -> Result<Vec<IpAddr>, cluster::Error> {
    let id = ObjectId::new("", "Service", namespace, name);
    Ok(address::of_service(
        &session
            .cluster
            .get_value(&Resource::services(), &id)
            .await?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_names_the_distribution() {
        for (version, distribution) in [
            ("v1.34.3+k3s1", Some("k3s")),
            ("v1.34.3+rke2r1", Some("rke2")),
            ("v1.34.3-eks-1", None),
        ] {
            let facts = facts_of_version(version);
            assert_eq!(
                (facts.kubernetes, facts.distribution.as_deref()),
                ("1.34.3".parse().ok(), distribution)
            );
        }
    }
}
