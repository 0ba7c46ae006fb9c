//! What the matrix's bundle declares. Nearly every value changes with each release.

use serde_json::{Value, json};

use super::EDITED_RELEASE;
use crate::support::fixtures::{self, crd, custom, with};

pub(super) fn workload(name: &str, release: u32) -> Value {
    let app = json!({
        "name": "app", "image": format!("app:{release}"), "args": [format!("--release={release}")],
        "env": [{"name": "LEVEL", "value": format!("level-{release}")}, {"name": "MODE", "value": format!("mode-{release}")}],
        "resources": {"limits": {"memory": format!("10{release}Mi")}},
    });
    let pod = json!({
        "containers": [app, {"name": "helper", "image": format!("helper:{release}")}],
        "tolerations": [{"key": format!("taint-{release}"), "operator": "Exists"}],
        "terminationGracePeriodSeconds": 10 + release,
        "hostPID": true,
        // One upgrade drops it, and the next brings it back.
        "automountServiceAccountToken": (release != EDITED_RELEASE + 1).then_some(true),
    });
    let changes = json!({
        "metadata": {"labels": {"tier": format!("tier-{release}")}, "annotations": {"note": format!("note-{release}")}},
        "spec": {"replicas": release, "minReadySeconds": release, "template": {"spec": pod}},
    });
    with(fixtures::deployment(name, ""), changes)
}

/// Its upgrades declare what a person had added before them.
pub(super) fn growing_workload(name: &str, release: u32) -> Value {
    let mut object = workload(name, release);
    if release > EDITED_RELEASE {
        let value = format!("bundle-{release}");
        object["metadata"]["labels"]["team"] = json!(value);
        object["metadata"]["annotations"]["contact"] = json!(value);
        let containers = object["spec"]["template"]["spec"]["containers"]
            .as_array_mut()
            .unwrap();
        containers[0]["env"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "EXTRA", "value": value}));
        containers.push(json!({"name": "debug", "image": value}));
    }
    object
}

pub(super) fn settings(name: &str, release: u32) -> Value {
    fixtures::config_map(
        name,
        json!({"colour": format!("colour-{release}"), "release": release.to_string()}),
    )
}

pub(super) fn growing_settings(name: &str, release: u32) -> Value {
    let extra = (release > EDITED_RELEASE).then(|| format!("bundle-{release}"));
    with(settings(name, release), json!({"data": {"extra": extra}}))
}

pub(super) fn text(first_line: &str, release: u32) -> String {
    format!("{first_line}\ntwo\nthree\nfour\nfive\nsix\nseven\nrelease {release}\n")
}

pub(super) fn document(name: &str, release: u32) -> Value {
    with(
        settings(name, release),
        json!({"data": {"text": text("one", release)}}),
    )
}

pub(super) fn secret(name: &str, release: u32) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
        "stringData": {"password": format!("default-{release}"), "release": release.to_string()},
    })
}

pub(super) fn autoscaler(name: &str, release: u32) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": 50 + release});
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "elsewhere"},
            "maxReplicas": 10 + release,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        },
    })
}

pub(super) fn widget(name: &str, release: u32) -> Value {
    let parts = json!([{"name": "wheel", "size": release}, {"name": "axle", "size": release}]);
    custom(
        "Widget",
        name,
        json!({"release": release, "colours": [format!("colour-{release}")], "parts": parts}),
    )
}

/// `colours` is a list that is replaced whole, and `parts` one that merges by name.
pub(super) fn widget_definition() -> Value {
    let fields = json!({"name": {"type": "string"}, "size": {"type": "integer"}});
    let spec = json!({"type": "object", "properties": {
        "release": {"type": "integer"},
        "colours": {"type": "array", "items": {"type": "string"}},
        "parts": {
            "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
            "items": {"type": "object", "required": ["name"], "properties": fields},
        },
    }});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    with(crd("Widget"), json!({"spec": {"versions": [version]}}))
}
