//! A change of DNS provider: the old one serves until the new one is ready.

use super::deployment;
use crate::health::Readiness;
use crate::reconcile::pass::Pass;
use crate::settings::{DnsProvider, Settings};

/// Each names an addon and its Deployment.
const PROVIDERS: [&str; 2] = ["coredns", "kube-dns"];

pub(super) fn addon(settings: &Settings) -> Option<&'static str> {
    match settings.dns.provider {
        DnsProvider::CoreDns => Some("coredns"),
        DnsProvider::KubeDns => Some("kube-dns"),
        DnsProvider::None => None,
    }
}

pub(super) fn keep_the_old_one(pass: &mut Pass<'_>) {
    let Some(new) = addon(pass.tools.settings).and_then(|name| pass.addons.get(name)) else {
        return;
    };
    let is_ready =
        new.is_active() && pass.session.readiness(&deployment(&new.name)) == Some(Readiness::Ready);
    if is_ready || new.is_dropped() {
        return;
    }
    let is_old = |owner: &str| PROVIDERS.contains(&owner) && *owner != *new.name;
    for (id, _) in pass
        .state
        .memory
        .objects
        .iter()
        .filter(|(_, tracked)| is_old(&tracked.owner))
    {
        pass.advice.kept.insert(
            id.clone(),
            format!("it serves DNS until {} is ready", new.name),
        );
    }
}
