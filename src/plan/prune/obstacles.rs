//! A dropped object that stands in the way of the change that drops it.

use serde_json::Value;

use super::deletion::Deletion;
use super::leftover::Fate;
use crate::object::ObjectId;
use crate::plan::outcome::{Failure, FailureKind};

/// Whether `dropped` could be why the write of `refused` failed, so that it is worth reading.
pub(crate) fn may_be_in_the_way(dropped: &ObjectId, refused: &ObjectId, failure: &Failure) -> bool {
    let is_neighbour = dropped.namespace() == refused.namespace();
    let is_same_kind = dropped.group_kind() == refused.group_kind();
    // As with a second default class, or a second Ingress for one host.
    let is_named_rival =
        is_same_kind && dropped.name() != refused.name() && failure.mentions(dropped.name());
    if failure.is_already_allocated() {
        return is_same_kind;
    }
    if failure.exceeds_quota() {
        let is_the_quota = dropped.kind() == "ResourceQuota" && failure.mentions(dropped.name());
        let has_pods = refused.kind() == "Pod" && matches!(dropped.group(), "apps" | "batch");
        return is_neighbour && (is_same_kind || is_the_quota || has_pods);
    }
    if failure.is_from_admission() {
        return dropped.group() == "admissionregistration.k8s.io" || is_named_rival;
    }
    let is_limit =
        is_neighbour && dropped.kind() == "LimitRange" && failure.words.contains(" usage per ");
    failure.kind == FailureKind::Forbidden && (is_limit || is_named_rival)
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
pub(crate) fn allocations(service: &Value) -> Vec<&Value> {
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

/// `wanted` without the ports and addresses that `holders` have. The server allocates before it
/// validates, so only a dry run of this shows whether making way would be of any use.
pub(crate) fn without_allocations_of(mut wanted: Value, holders: &[Value]) -> Value {
    let held: Vec<&Value> = holders.iter().flat_map(allocations).collect();
    let Some(spec) = wanted["spec"].as_object_mut() else {
        return wanted;
    };
    for port in spec
        .get_mut("ports")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        port.retain(|field, value| field != "nodePort" || !held.contains(&&*value));
    }
    spec.retain(|field, value| match field.as_str() {
        "clusterIP" | "healthCheckNodePort" => !held.contains(&&*value),
        "clusterIPs" => !held.contains(&&value[0]),
        _ => true,
    });
    wanted
}

/// The obstacles to delete. What a pod still needs goes only if nothing else can make way.
pub(crate) fn least_needed(mut obstacles: Vec<Deletion>) -> Vec<Deletion> {
    let is_unused = |deletion: &Deletion| !matches!(deletion.dropped.leftover.fate, Fate::InUse(_));
    if obstacles.iter().any(is_unused) {
        obstacles.retain(is_unused);
    }
    obstacles
}
