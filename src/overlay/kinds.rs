//! How the lists of built-in kinds merge. `integration/commands/schema.rs` holds this table against a server.

/// How a partial object changes a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ListMerge {
    Replace,
    /// Plain values are added.
    Union,
    /// Items are matched by `key`. Those with the same key are told apart by `second`, which is the
    /// name of a field and its default.
    ByKey {
        key: &'static str,
        second: Option<(&'static str, &'static str)>,
    },
}

const GROUPS_WITH_KEYED_LISTS: [&str; 5] = [
    "",
    "admissionregistration.k8s.io",
    "apps",
    "batch",
    "storage.k8s.io",
];

/// How the field `list` merges. `parent` is the nearest field above it, and is empty at the top of
/// an object.
pub(super) fn list_merge(group: &str, parent: &str, list: &str) -> ListMerge {
    let by = |key| ListMerge::ByKey { key, second: None };
    let by_port = |key| ListMerge::ByKey {
        key,
        second: Some(("protocol", "TCP")),
    };
    let parent = if matches!(parent, "initContainers" | "ephemeralContainers") {
        "containers"
    } else {
        parent
    };
    match (parent, list) {
        ("metadata", "finalizers") => ListMerge::Union,
        ("metadata", "ownerReferences") => by("uid"),
        _ if !GROUPS_WITH_KEYED_LISTS.contains(&group) => ListMerge::Replace,
        ("", "secrets" | "webhooks") | ("webhooks", "matchConditions") | ("containers", "env") => {
            by("name")
        }
        (
            "spec",
            "containers"
            | "initContainers"
            | "ephemeralContainers"
            | "volumes"
            | "imagePullSecrets",
        ) => by("name"),
        (
            "spec",
            "resourceClaims" | "schedulingGates" | "matchConditions" | "variables" | "drivers",
        ) => by("name"),
        ("spec", "hostAliases") => by("ip"),
        ("spec", "podCIDRs") => ListMerge::Union,
        ("spec", "ports") => by_port("port"),
        ("spec", "topologySpreadConstraints") => ListMerge::ByKey {
            key: "topologyKey",
            second: Some(("whenUnsatisfiable", "")),
        },
        ("containers", "ports") => by_port("containerPort"),
        ("containers", "volumeMounts") => by("mountPath"),
        ("containers", "volumeDevices") => by("devicePath"),
        _ => ListMerge::Replace,
    }
}
