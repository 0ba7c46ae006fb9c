//! A dropped object that stands in the way of the change that drops it.

use serde_json::Value;

use crate::object::ObjectId;
use crate::plan::outcome::Failure;

/// Whether `dropped` could be why the write of `refused` failed, so that it is worth reading.
pub(crate) fn may_be_in_the_way(dropped: &ObjectId, refused: &ObjectId, failure: &Failure) -> bool {
    let is_neighbour = dropped.namespace() == refused.namespace();
    let is_same_kind = dropped.group_kind() == refused.group_kind();
    if failure.is_already_allocated() {
        return is_same_kind;
    }
    if failure.exceeds_quota() {
        let is_the_quota = dropped.kind() == "ResourceQuota" && failure.mentions(dropped.name());
        return is_neighbour && (is_same_kind || is_the_quota);
    }
    if failure.is_from_admission() {
        return dropped.group() == "admissionregistration.k8s.io"
            || (is_same_kind && failure.mentions(dropped.name()));
    }
    is_neighbour && dropped.kind() == "LimitRange" && failure.words.contains(" usage per ")
}

/// Whether it is, now that it has been read. `wanted` is the refused object.
pub(crate) fn is_in_the_way(
    dropped: &ObjectId,
    live: &Value,
    wanted: &Value,
    failure: &Failure,
) -> bool {
    if failure.is_already_allocated() {
        let held = allocations(live);
        return allocations(wanted)
            .iter()
            .any(|allocation| held.contains(allocation));
    }
    if dropped.group() == "admissionregistration.k8s.io" {
        let webhooks = live["webhooks"].as_array().into_iter().flatten();
        let mut names = webhooks
            .filter_map(|webhook| webhook["name"].as_str())
            .chain([dropped.name()]);
        return names.any(|name| failure.mentions(name));
    }
    true
}

/// The node ports and addresses of a Service, which no second Service can have.
fn allocations(service: &Value) -> Vec<&Value> {
    let spec = &service["spec"];
    let node_ports = spec["ports"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|port| &port["nodePort"]);
    let addresses = spec["clusterIPs"].as_array().into_iter().flatten();
    node_ports
        .chain(addresses)
        .chain([&spec["clusterIP"], &spec["healthCheckNodePort"]])
        .filter(|value| !value.is_null() && *value != "None")
        .collect()
}
