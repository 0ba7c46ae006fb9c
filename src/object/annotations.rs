//! The labels and annotations that have a meaning for manifestd.

use serde_json::Value;

/// Labels and annotations that tools write about an object, ours among them. They are never an
/// edit. They are left out of an object's hash, so a new entry would change stored hashes.
pub(crate) const BOOKKEEPING: [&str; 8] = [
    "deployment.kubernetes.io/revision",
    "kubectl.kubernetes.io/last-applied-configuration",
    "manifestd.io/fields",
    "manifestd.io/hash",
    "manifestd.io/managed",
    "manifestd.io/owner",
    "manifestd.io/preexisting",
    "manifestd.io/unmerged",
];

/// Annotations that trigger an action once, or record one. An entry that ends in `/` is a prefix.
const TRANSIENT: [&str; 21] = [
    "argocd.argoproj.io/refresh",
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "cattle.io/timestamp",
    "control-plane.alpha.kubernetes.io/leader",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/",
    "field.cattle.io/publicEndpoints",
    "force-sync",
    "keel.sh/update-time",
    "kubernetes.io/change-cause",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "reconcile.fluxcd.io/forceAt",
    "reconcile.fluxcd.io/requestedAt",
    "reconcile.fluxcd.io/resetAt",
    "reloader.stakater.com/last-reloaded-from",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

/// Whether an annotation stands for something that happened once, and not for a lasting wish.
pub(crate) fn is_transient_annotation(key: &str) -> bool {
    // Many tools restart pods as kubectl does, each under a prefix of its own.
    let name = key.rsplit('/').next().unwrap_or_default();
    let is_restart = name.replace('-', "").eq_ignore_ascii_case("restartedAt");
    let is_listed =
        |entry: &&str| key == *entry || (entry.ends_with('/') && key.starts_with(entry));
    is_restart || TRANSIENT.iter().any(is_listed)
}

/// Whether the `annotations` of a declared or live object allow it to be pruned, if they say so.
/// Our own annotation counts before Helm's.
pub(crate) fn allows_pruning(annotations: &Value) -> Option<bool> {
    let ours = annotations["manifestd.io/prune"].as_str();
    if let Some(allowed) = ours.and_then(|value| value.parse().ok()) {
        return Some(allowed);
    }
    // Helm ignores case and surrounding spaces.
    let policy = annotations["helm.sh/resource-policy"].as_str()?;
    policy.trim().eq_ignore_ascii_case("keep").then_some(false)
}
