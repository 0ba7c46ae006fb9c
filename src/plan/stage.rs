//! The order in which kinds are written. Pruning goes the other way.

use crate::object::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// What other objects live in.
    Definitions,
    /// What pods need before they start.
    Configuration,
    Workloads,
    /// Kinds whose CRD this very pass has created.
    NewKinds,
    /// What stands in the way of other requests until its pods are up.
    Interceptors,
}

impl Stage {
    pub(crate) fn of(id: &ObjectId) -> Self {
        match (id.group(), id.kind()) {
            ("", "Namespace") | ("apiextensions.k8s.io", _) => Self::Definitions,
            (
                "",
                "ConfigMap" | "Secret" | "ServiceAccount" | "LimitRange" | "ResourceQuota"
                | "Service",
            )
            | (
                "rbac.authorization.k8s.io"
                | "scheduling.k8s.io"
                | "storage.k8s.io"
                | "node.k8s.io",
                _,
            )
            | ("networking.k8s.io", "IngressClass") => Self::Configuration,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interceptors,
            _ => Self::Workloads,
        }
    }
}
