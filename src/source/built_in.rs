//! The API versions of common built-in kinds, and the message for a kind that is not served.

use super::fault::{Fault, Field};
use crate::object::Manifest;
use crate::suggest::slip_for;

/// The groups that kinds have left, which discovery cannot connect with their new ones.
const MOVED: [(&str, &str); 5] = [
    ("extensions/DaemonSet", "apps/v1"),
    ("extensions/Deployment", "apps/v1"),
    ("extensions/ReplicaSet", "apps/v1"),
    ("extensions/Ingress", "networking.k8s.io/v1"),
    ("extensions/NetworkPolicy", "networking.k8s.io/v1"),
];

/// Common built-in kinds and those of charts, to catch a slip in the kind or a forgotten group.
const BUILT_IN: [(&str, &[&str]); 8] = [
    (
        "v1",
        &[
            "ConfigMap",
            "Namespace",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "Pod",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
    ),
    (
        "apps/v1",
        &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
    ),
    ("batch/v1", &["CronJob", "Job"]),
    ("helm.cattle.io/v1", &["HelmChart", "HelmChartConfig"]),
    (
        "networking.k8s.io/v1",
        &["Ingress", "IngressClass", "NetworkPolicy"],
    ),
    ("policy/v1", &["PodDisruptionBudget"]),
    (
        "rbac.authorization.k8s.io/v1",
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
    ),
    ("storage.k8s.io/v1", &["StorageClass"]),
];

fn advice_without_helm_controller(object: &Manifest) -> Option<&'static str> {
    match object.id.group_kind() {
        "helm.cattle.io/HelmChart" => Some(
            "it needs the Helm controller of k3s or rke2; to have manifestd render the chart, annotate it \
            manifestd.io/helm: render",
        ),
        "helm.cattle.io/HelmChartConfig" => Some(
            "manifestd renders no HelmChart of that name and namespace, and there is no Helm \
            controller; give it the name and the namespace of its HelmChart",
        ),
        _ => None,
    }
}

/// The fault of an object whose kind the cluster serves only in the API versions `served`, if in any.
pub(super) fn not_served(object: &Manifest, served: &[String]) -> Fault {
    let kind = object.id.kind();
    let advice = if let Some(successor) = served.first().map(String::as_str).or(moved_to(object)) {
        use_instead(successor)
    } else if let Some(advice) = advice_without_helm_controller(object) {
        advice.into()
    } else if let Some(meant) = Meant::by(object) {
        meant.question()
    } else if kind == "PodSecurityPolicy" {
        NO_POD_SECURITY_POLICY.into()
    } else {
        "put its CustomResourceDefinition in any file, or check the spelling; it is applied once that exists".into()
    };
    Field::named("apiVersion").fault(format!(
        "this cluster does not serve {kind} in {}; {advice}",
        object.api_version
    ))
}

/// The fault of an object whose API version is misspelt, or was removed by Kubernetes 1.25.
pub(super) fn never_served(object: &Manifest) -> Option<Fault> {
    let kind = object.id.kind();
    let api_version = &*object.api_version;
    let advice = if let Some(successor) = moved_to(object).or(successor_in_group(object)) {
        use_instead(successor)
    } else if object.id.group_kind() == "policy/PodSecurityPolicy" {
        NO_POD_SECURITY_POLICY.into()
    } else {
        let meant = Meant::by(object)?;
        if meant.api_version == api_version && meant.kind == kind {
            return None;
        }
        meant.question()
    };
    Some(Field::named("apiVersion").fault(format!(
        "Kubernetes does not serve {kind} in {api_version}; {advice}"
    )))
}

const NO_POD_SECURITY_POLICY: &str =
    "it was removed in Kubernetes 1.25; use the pod-security.kubernetes.io labels on the Namespace";

fn use_instead(successor: &str) -> String {
    format!("use apiVersion: {successor}, and check the fields that changed with it")
}

fn moved_to(object: &Manifest) -> Option<&'static str> {
    let moved = MOVED.iter().find(|(old, _)| *old == object.id.group_kind());
    moved.map(|(_, new)| *new)
}

/// The one API version of a common kind, if `object` has the right group and another version.
fn successor_in_group(object: &Manifest) -> Option<&'static str> {
    let (current, _) = BUILT_IN
        .iter()
        .find(|(_, kinds)| kinds.contains(&object.id.kind()))?;
    let group = current.split_once('/').map_or("", |(group, _)| group);
    (group == object.id.group() && *current != &*object.api_version).then_some(current)
}

/// The built-in kind that an object is, or is probably meant to be.
struct Meant {
    api_version: &'static str,
    kind: &'static str,
}

impl Meant {
    fn by(object: &Manifest) -> Option<Self> {
        let is_listed = BUILT_IN
            .iter()
            .any(|(api_version, _)| *api_version == &*object.api_version);
        // The group of a custom kind has a dot.
        if object.id.group().contains('.') && !is_listed {
            return None;
        }
        let kind = slip_for(
            object.id.kind(),
            BUILT_IN.iter().flat_map(|(_, kinds)| kinds.iter().copied()),
        )?;
        let (api_version, _) = BUILT_IN.iter().find(|(_, kinds)| kinds.contains(&kind))?;
        Some(Self { api_version, kind })
    }

    fn question(&self) -> String {
        format!(
            "did you mean apiVersion: {}, kind: {}?",
            self.api_version, self.kind
        )
    }
}
