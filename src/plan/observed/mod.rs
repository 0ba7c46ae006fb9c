//! What has been read of the cluster, as plain data.

mod cluster;
mod helm;
mod helm_manifest;
mod pod;
mod seen;

pub(crate) use cluster::{Observed, Pods, Sight};
pub(crate) use helm::{ChartName, Helm, HelmRelease, UNINSTALL_FINALIZER, controlled_namespace};
pub(crate) use helm_manifest::helm_manifests;
pub(crate) use pod::{Pod, Reload, Workload};
pub(crate) use seen::Seen;
