//! The addon that serves DNS: a change of provider, and whether the Service reaches a pod.

use std::sync::Arc;

use serde_json::Value;

use super::objects::deployment;
use super::rules::Overrides;
use crate::health::Readiness;
use crate::model::{Addon, Memory};
use crate::object::{Selector, labels_of};
use crate::plan::observed::{Observed, Pods};
use crate::plan::resolve::Desired;
use crate::settings::{DnsProvider, Settings};

/// Each is the name of an addon and of its Deployment.
const PROVIDERS: [&str; 2] = ["coredns", "kube-dns"];

pub(crate) fn provider_name(settings: &Settings) -> Option<&'static str> {
    match settings.dns.provider {
        DnsProvider::CoreDns => Some("coredns"),
        DnsProvider::KubeDns => Some("kube-dns"),
        DnsProvider::None => None,
    }
}

/// The bundled addon that serves DNS, if it is being applied.
pub(crate) fn dns_addon<'a>(desired: &'a Desired, settings: &Settings) -> Option<&'a Addon> {
    let addon = desired.addons.get(provider_name(settings)?)?;
    (addon.is_active() && !addon.origin.is_file()).then_some(addon)
}

/// After a change of provider the old one serves until the new one is ready.
pub(super) fn keep_the_old_one(
    overrides: &mut Overrides,
    desired: &Desired,
    observed: &Observed,
    memory: &Memory,
    settings: &Settings,
) {
    let Some(new) = provider_name(settings).and_then(|name| desired.addons.get(name)) else {
        return;
    };
    let is_ready =
        new.is_active() && observed.readiness(&deployment(&new.name)) == Some(Readiness::Ready);
    if is_ready || new.is_dropped() {
        return;
    }
    for (id, tracked) in memory.objects.iter() {
        if PROVIDERS.contains(&&*tracked.owner) && tracked.owner != new.name {
            overrides.kept.insert(
                id.clone(),
                format!("it serves DNS until {} is ready", new.name),
            );
        }
    }
}

/// The live DNS Service and what may stand behind it. An absent object is `Null`.
#[derive(Debug)]
pub(crate) struct DnsService {
    pub(crate) service: Value,
    pub(crate) deployment: Value,
    /// The pods of kube-system. They are read only if the Deployment does not settle the matter.
    pub(crate) pods: Option<Pods>,
}

impl DnsService {
    /// Whether the provider's Deployment is rolled out, and still no proof that DNS is served.
    /// While that Deployment is not ready, the addon is unhealthy for that reason already.
    pub(crate) fn is_in_doubt(&self) -> bool {
        if self.service.is_null() || self.deployment.is_null() {
            return false;
        }
        let is_rolled_out =
            crate::health::readiness("apps/Deployment", &self.deployment) == Readiness::Ready;
        let has_pods = self.deployment["spec"]["replicas"].as_u64() != Some(0);
        let labels = labels_of(&self.deployment["spec"]["template"]);
        let is_selected = self
            .selector()
            .is_some_and(|selector| selector.matches(&labels));
        is_rolled_out && !(has_pods && is_selected)
    }

    pub(super) fn check(&self, overrides: &mut Overrides, desired: &Desired, settings: &Settings) {
        let (Some(addon), Some(pods)) = (dns_addon(desired, settings), &self.pods) else {
            return;
        };
        let is_served = self.selector().is_some_and(|selector| {
            pods.iter()
                .any(|(_, pod)| pod.is_ready && selector.matches(&pod.labels))
        });
        if is_served {
            return;
        }
        let cause = if self.deployment["spec"]["replicas"] == 0 {
            format!("{} is scaled to 0", deployment(&addon.name))
        } else {
            format!(
                "its selector does not match the pods of {}",
                deployment(&addon.name)
            )
        };
        let reason = format!("no ready pod answers for Service kube-system/kube-dns: {cause}");
        overrides.unhealthy.insert(Arc::clone(&addon.name), reason);
    }

    fn selector(&self) -> Option<Selector> {
        Selector::of(&self.service["spec"]["selector"])
    }
}
