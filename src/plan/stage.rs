//! The order in which the steps of a plan are carried out.

use crate::object::{ObjectId, is_built_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    /// Namespaces and CRDs, which other objects live in.
    Definitions,
    /// What pods need before they start.
    Configuration,
    Workloads,
    Restarts,
    /// Custom resources whose CRD the same plan writes.
    NewKinds,
    /// Webhooks and APIServices, which stand in the way of other requests until their pods are up.
    Interceptors,
    PruneInterceptors,
    PruneCustomResources,
    PruneWorkloads,
    PruneConfiguration,
    PruneDefinitions,
    /// Last, so that no other unit waits for them. What must follow a hook is left to a later pass.
    Hooks,
}

impl Stage {
    /// The stage in which an object is written.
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

    /// The stage in which an object is deleted.
    pub(crate) fn of_pruning(id: &ObjectId) -> Self {
        match Self::of(id) {
            Self::Interceptors => Self::PruneInterceptors,
            Self::Configuration => Self::PruneConfiguration,
            Self::Definitions => Self::PruneDefinitions,
            _ if is_built_in(id.group()) => Self::PruneWorkloads,
            _ => Self::PruneCustomResources,
        }
    }
}
