//! What has been read of the cluster, as plain data.

mod cluster;
mod pod;
mod seen;

pub(crate) use cluster::{Observed, Pods, Sight};
pub(crate) use pod::{Pod, Reload, Workload};
pub(crate) use seen::Seen;
