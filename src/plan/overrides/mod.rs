//! The rules of particular bundled addons. They reach the rest of the planner as [`Overrides`], so
//! that general code knows no addon by name.

mod coredns;
mod default_class;
mod dns_provider;
mod node_hosts;
mod objects;
mod rules;

pub(crate) use coredns::{CoreDns, Outlook, coredns_addon};
pub(crate) use dns_provider::{DnsService, dns_addon, provider_name};
pub(crate) use node_hosts::node_hosts_to_update;
pub(crate) use objects::{config_map, deployment, reads};
pub(crate) use rules::Overrides;

use super::observed::Observed;
use super::request::Request;
use super::resolve::Desired;
use crate::model::Memory;
use crate::settings::Settings;

/// What has been read for the overrides alone, once the owners of the objects were known.
#[derive(Debug, Default)]
pub(crate) struct Readings {
    /// `None` if the bundled CoreDNS is not being applied. An error says why it could not be read.
    pub(crate) coredns: Option<Result<CoreDns, super::outcome::Outcome>>,
    pub(crate) dns_service: Option<DnsService>,
}

pub(crate) fn overrides(
    desired: &Desired,
    observed: &Observed,
    readings: &Readings,
    memory: &Memory,
    settings: &Settings,
    request: &Request,
) -> Overrides {
    let mut overrides = Overrides::default();
    if let Some(id) = node_hosts::node_hosts_target(desired) {
        overrides.outside.insert(id, node_hosts::node_hosts_paths());
    }
    dns_provider::keep_the_old_one(&mut overrides, desired, observed, memory, settings);
    if let Some(service) = &readings.dns_service {
        service.check(&mut overrides, desired, settings);
    }
    default_class::yield_to_other_defaults(&mut overrides, desired, observed, memory, request);
    match (&readings.coredns, coredns_addon(desired, request)) {
        (Some(Ok(coredns)), Some(addon)) => {
            coredns.guard(&mut overrides, addon, desired, memory, request)
        }
        (Some(Err(outcome)), Some(addon)) => {
            overrides
                .blocked
                .insert(addon.name.clone(), outcome.clone());
        }
        _ => {}
    }
    overrides
}
