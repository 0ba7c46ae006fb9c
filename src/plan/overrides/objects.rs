//! The objects that the overrides are about.

use crate::object::ObjectId;

const NAMESPACE: &str = "kube-system";

pub(crate) fn config_map(name: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", NAMESPACE, name)
}

pub(crate) fn deployment(name: &str) -> ObjectId {
    ObjectId::new("apps", "Deployment", NAMESPACE, name)
}

/// Whether the overrides read this object, which ties a file that declares it to the bundled addons.
pub(crate) fn reads(id: &ObjectId) -> bool {
    id.group_kind() == "storage.k8s.io/StorageClass"
        || (id.namespace() == NAMESPACE
            && matches!(id.name(), "coredns" | "coredns-custom" | "kube-dns"))
}
