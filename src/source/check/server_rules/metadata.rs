//! Names, labels and annotations, which objects of every kind have.

use super::node::Node;
use super::syntax::Syntax;
use crate::object::{ObjectId, is_built_in};
use crate::source::fault::Findings;

const ANNOTATION_BYTES: usize = 256 << 10;

pub(super) fn check(root: &Node<'_>, id: &ObjectId, findings: &mut Findings) {
    let metadata = root.get("metadata");
    if let Some(syntax) = name_syntax(id) {
        metadata.get("name").check_syntax(syntax, findings);
    }
    // A cluster-scoped object loses its namespace, and the scope of a custom kind is not known here.
    if is_built_in(id.group()) && !id.scoped_offline().namespace().is_empty() {
        metadata
            .get("namespace")
            .check_syntax(Syntax::DnsLabel, findings);
    }
    labels_and_annotations(&metadata, findings);
}

/// Other kinds, such as those of RBAC, take nearly any name.
fn name_syntax(id: &ObjectId) -> Option<Syntax> {
    match id.group_kind() {
        "/Namespace" | "/Service" => Some(Syntax::DnsLabel),
        "/ConfigMap"
        | "/Secret"
        | "/ServiceAccount"
        | "/Pod"
        | "/PersistentVolume"
        | "/PersistentVolumeClaim"
        | "apps/Deployment"
        | "apps/DaemonSet"
        | "apps/StatefulSet"
        | "apps/ReplicaSet"
        | "batch/Job"
        | "batch/CronJob"
        | "networking.k8s.io/Ingress"
        | "networking.k8s.io/NetworkPolicy"
        | "storage.k8s.io/StorageClass" => Some(Syntax::DnsSubdomain),
        _ => None,
    }
}

pub(super) fn labels_and_annotations(metadata: &Node<'_>, findings: &mut Findings) {
    labels(&metadata.get("labels"), findings);
    let annotations = metadata.get("annotations");
    annotations.check_keys(Syntax::AnnotationKey, findings);
    let sizes = annotations
        .entries()
        .into_iter()
        .map(|(key, entry)| key.len() + entry.text().map_or(0, str::len));
    if sizes.sum::<usize>() > ANNOTATION_BYTES {
        findings.add(annotations.fault("are past the limit of 256 KiB in all; shorten them"));
    }
}

pub(super) fn labels(labels: &Node<'_>, findings: &mut Findings) {
    labels.check_type("object", findings);
    labels.check_keys(Syntax::LabelKey, findings);
    for (_, value) in labels.entries() {
        value.check_syntax(Syntax::LabelValue, findings);
    }
}
