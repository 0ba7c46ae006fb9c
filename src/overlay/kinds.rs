//! What must be known of built-in kinds without a cluster: how their lists merge, and their scope.
//! `integration/commands/schema.rs` holds both tables against a server.

/// How a partial object changes a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ListMerge {
    Replace,
    /// Plain values are added.
    Union,
    /// Items are matched by `key`, and among equals by `second`, which has a default.
    ByKey {
        key: &'static str,
        second: Option<(&'static str, &'static str)>,
    },
}

const GROUPS_WITH_KEYED_LISTS: [&str; 5] = ["", "admissionregistration.k8s.io", "apps", "batch", "storage.k8s.io"];

/// `parent` is the field that holds the list, or whose items do; it is empty at the top of an object.
pub(super) fn list_merge(group: &str, parent: &str, list: &str) -> ListMerge {
    let by = |key| ListMerge::ByKey { key, second: None };
    let by_port = |key| ListMerge::ByKey { key, second: Some(("protocol", "TCP")) };
    let parent = if matches!(parent, "initContainers" | "ephemeralContainers") { "containers" } else { parent };
    match (parent, list) {
        ("metadata", "finalizers") => ListMerge::Union,
        ("metadata", "ownerReferences") => by("uid"),
        _ if !GROUPS_WITH_KEYED_LISTS.contains(&group) => ListMerge::Replace,
        ("", "secrets" | "webhooks") | ("webhooks", "matchConditions") | ("containers", "env") => by("name"),
        ("spec", "containers" | "initContainers" | "ephemeralContainers" | "volumes" | "imagePullSecrets") => {
            by("name")
        }
        ("spec", "resourceClaims" | "schedulingGates" | "matchConditions" | "variables" | "drivers") => by("name"),
        ("spec", "hostAliases") => by("ip"),
        ("spec", "podCIDRs") => ListMerge::Union,
        ("spec", "ports") => by_port("port"),
        ("spec", "topologySpreadConstraints") => {
            ListMerge::ByKey { key: "topologyKey", second: Some(("whenUnsatisfiable", "")) }
        }
        ("containers", "ports") => by_port("containerPort"),
        ("containers", "volumeMounts") => by("mountPath"),
        ("containers", "volumeDevices") => by("devicePath"),
        _ => ListMerge::Replace,
    }
}

/// False for a custom resource, whose scope only its definition tells.
pub(crate) fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    match group {
        "" => matches!(kind, "ComponentStatus" | "Namespace" | "Node" | "PersistentVolume"),
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "authentication.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "node.k8s.io" => true,
        "authorization.k8s.io" => kind != "LocalSubjectAccessReview",
        "certificates.k8s.io" => matches!(kind, "CertificateSigningRequest" | "ClusterTrustBundle"),
        "networking.k8s.io" => matches!(kind, "IngressClass" | "IPAddress" | "ServiceCIDR"),
        "policy" => kind == "PodSecurityPolicy",
        "rbac.authorization.k8s.io" => matches!(kind, "ClusterRole" | "ClusterRoleBinding"),
        "resource.k8s.io" => matches!(kind, "DeviceClass" | "DeviceTaintRule" | "ResourceSlice"),
        "scheduling.k8s.io" => kind == "PriorityClass",
        "storage.k8s.io" => kind != "CSIStorageCapacity",
        _ => false,
    }
}
