//! An addon stands back from a cluster that has it already: a bundled addon before its first apply,
//! and a chart for as long as Helm or a Helm controller manages it.

use serde_json::Value;

use crate::model::{Addon, Facts};
use crate::object::{Manifest, ObjectId};
use crate::plan::observed::{ChartName, Observed};

/// Finding an object of one of these kinds shows that someone else provides a bundled addon.
const TELLING_KINDS: [&str; 5] = [
    "/ConfigMap",
    "/Service",
    "apps/DaemonSet",
    "apps/Deployment",
    "apps/StatefulSet",
];
/// The identity of the Service that kubelets send DNS queries to.
pub(crate) const DNS_SERVICE: &str = "/Service/kube-system/kube-dns";
const DEFAULT_CLASS_ANNOTATIONS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

/// The objects that must be read before the addon may be installed. None once it is ours.
pub(crate) fn telling_objects<'a>(addon: &'a Addon, observed: &Observed) -> Vec<&'a ObjectId> {
    if !is_to_be_installed(addon, observed) {
        return Vec::new();
    }
    let ids = addon.slots.iter().map(|slot| &slot.id);
    ids.filter(|id| TELLING_KINDS.contains(&id.group_kind()))
        .collect()
}

/// Why the addon must stand back, with what to do about it.
pub(crate) fn foreign_reason(addon: &Addon, observed: &Observed, facts: &Facts) -> Option<String> {
    if !is_to_be_installed(addon, observed) {
        return installed_by_helm(addon, observed);
    }
    shipped_by_distribution(addon, facts)
        .or_else(|| other_default_class(addon, observed))
        .or_else(|| existing_object(addon, observed))
        .or_else(|| other_dns_service(addon, observed))
}

/// Why `adopt` cannot take over a Helm release of one of the addon's charts.
pub(super) fn adoption_obstacle(addon: &Addon, observed: &Observed) -> Option<String> {
    ChartName::all_of(addon).iter().find_map(|chart| {
        let name = &chart.release;
        let release = observed.helm.release(name)?;
        if let Some(revision) = release.unfinished() {
            return Some(format!(
                "the Helm release {name} is {}; wait until Helm has finished, or if it was \
                 interrupted, delete {}",
                revision.status, revision.id
            ));
        }
        let cause = release.unreadable.as_ref()?;
        Some(format!(
            "the Helm release {name} cannot be read, so your edits cannot be told from its values: \
             {cause}; if you delete that object, `adopt` does without it"
        ))
    })
}

/// The StorageClasses that an addon declares to be the default.
pub(crate) fn default_classes(addon: &Addon) -> impl Iterator<Item = (&ObjectId, &Manifest)> {
    addon.owned().filter(|(id, manifest)| {
        id.group_kind() == "storage.k8s.io/StorageClass" && is_default_class(&manifest.value())
    })
}

pub(crate) fn is_default_class(class: &Value) -> bool {
    let annotations = &class["metadata"]["annotations"];
    DEFAULT_CLASS_ANNOTATIONS
        .iter()
        .any(|key| annotations[key] == "true")
}

fn is_to_be_installed(addon: &Addon, observed: &Observed) -> bool {
    let is_marked = |id: &ObjectId| {
        observed
            .live(id)
            .is_some_and(|seen| seen.owner.as_deref() == Some(&*addon.name))
    };
    addon.is_new
        && addon.origin.bundle().is_some()
        && !addon.slots.iter().any(|slot| is_marked(&slot.id))
}

fn installed_by_helm(addon: &Addon, observed: &Observed) -> Option<String> {
    let adopt = format!("`manifestd adopt {}`", addon.name);
    ChartName::all_of(addon).iter().find_map(|chart| {
        if let Some(helm_chart) = observed.helm.controlled_as(chart) {
            return Some(format!(
                "a Helm controller manages {helm_chart}; {adopt} takes the chart over without an \
                 uninstall, and keeps your edits"
            ));
        }
        observed.helm.release(&chart.release)?;
        Some(format!(
            "the Helm release {} exists; {adopt} takes it over, and keeps your edits",
            chart.release
        ))
    })
}

fn shipped_by_distribution(addon: &Addon, facts: &Facts) -> Option<String> {
    if !addon.origin.bundle()?.yields_to_distribution {
        return None;
    }
    let distribution = facts.distribution.as_deref()?;
    let name = &*addon.name;
    // Only k3s keeps its addons as plain manifests, and Traefik is a Helm chart even there.
    let remedy = if distribution == "k3s" && name != "traefik" {
        "take it over with `manifestd import k3s`".into()
    } else {
        format!(
            "to use this one instead, turn it off there and name {name} in the setting `enable`"
        )
    };
    Some(format!(
        "{distribution} ships its own {name}, which keeps running; {remedy}"
    ))
}

fn other_default_class(addon: &Addon, observed: &Observed) -> Option<String> {
    let (ours, _) = default_classes(addon).next()?;
    let mut classes = observed.storage_classes.iter();
    let (other, _) = classes.find(|(id, class)| id != ours && is_default_class(class))?;
    Some(format!(
        "{other} is the default class already; `manifestd adopt {}` installs {} beside it",
        addon.name,
        ours.name()
    ))
}

fn existing_object(addon: &Addon, observed: &Observed) -> Option<String> {
    let adopt = format!("`manifestd adopt {}`", addon.name);
    telling_objects(addon, observed).into_iter().find_map(|id| {
        let seen = observed.live(id).filter(|seen| seen.owner.is_none())?;
        Some(match seen.deployer {
            Some(deployer) => format!(
                "{} manages {id}; to take it over, {}, or run {adopt}",
                deployer.name, deployer.release
            ),
            None => {
                format!("{id} was there already; {adopt} takes it over and keeps every difference")
            }
        })
    })
}

/// A Service of another name has the address that ours would get, as on MicroShift.
fn other_dns_service(addon: &Addon, observed: &Observed) -> Option<String> {
    let (ours, manifest) = addon.owned().find(|(id, _)| id.as_str() == DNS_SERVICE)?;
    let spec = &manifest.value()["spec"];
    let wanted: Vec<&Value> = spec["clusterIPs"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&spec["clusterIP"]])
        .collect();
    observed
        .services
        .iter()
        .filter(|(id, _)| id != ours)
        .find_map(|(other, addresses)| {
            let address = addresses
                .as_array()?
                .iter()
                .find(|address| wanted.contains(address))?;
            Some(format!(
                "{other} has the DNS address {} already; to use this addon instead, delete that \
             Service or choose another address with the setting `dns.clusterIP`",
                address.as_str()?
            ))
        })
}
