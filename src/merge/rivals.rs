//! Fields that cannot stand side by side. An apply only adds ours, so the other must be removed.

use super::{Place, Step};

const ALTERNATIVES: [&[&str]; 3] = [
    &["value", "valueFrom"],
    &["exec", "grpc", "httpGet", "tcpSocket"],
    &["minAvailable", "maxUnavailable"],
];

/// Whether the server would refuse `parent` with both `ours` and `other` in it.
pub(super) fn exclude(parent: &Place<'_>, ours: &Place<'_>, other: &Place<'_>) -> bool {
    let (Some(desired), Some(live)) = (ours.desired, other.live) else {
        return false;
    };
    if ours.is_item() {
        // Two ports of one name.
        let is_port = parent.path.name() == "ports";
        return is_port
            && ours.live.is_none()
            && desired.get("name") == live.get("name")
            && is_named(parent, desired);
    }
    let (name, other_name) = (ours.path.name(), other.path.name());
    let list = parent.path.steps().iter().rev().nth(1).map(Step::name);
    let is_volume_source = parent.is_item() && list == Some("volumes") && name != "name";
    is_volume_source
        || (name == "type" && other_name == "rollingUpdate" && desired != "RollingUpdate")
        || ALTERNATIVES
            .iter()
            .any(|names| names.contains(&name) && names.contains(&other_name))
}

/// A container may have many ports without a name, and a Service only one.
fn is_named(ports: &Place<'_>, port: &serde_json::Value) -> bool {
    port.get("name").is_some() || ports.path.steps().len() == 2
}
