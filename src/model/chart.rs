//! The Helm charts among the inputs, before and after Helm has rendered them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::drop_ins::DropIns;
use super::sealed::Sealed;
use super::unknown::Unknown;
use crate::chart::{Spec, Values};
use crate::object::{Hash, Manifest, ObjectId, Problem};
use crate::record::ChartRecord;

/// What a file with a `HelmChart` or a `HelmChartConfig` has beside its objects.
#[derive(Clone, Debug)]
pub(crate) struct ChartFile {
    pub(crate) charts: Vec<DeclaredChart>,
    /// The values of each `HelmChartConfig`.
    pub(crate) configs: Vec<(Manifest, Result<Values, Problem>)>,
    /// The drop-ins that are for none of the file's own objects, and so for those of a chart.
    pub(crate) drop_ins: DropIns,
    /// What is stored of the addon if any of a chart's values are encrypted.
    pub(crate) inputs: Sealed,
}

#[derive(Clone, Debug)]
pub(crate) struct DeclaredChart {
    /// With the namespace that it has on a cluster.
    pub(crate) id: ObjectId,
    pub(crate) manifest: Manifest,
    /// A fault here matters only if manifestd renders the chart.
    pub(crate) spec: Result<Arc<Spec>, Problem>,
    /// It has the annotation that stops the Helm controller of k3s.
    pub(crate) is_unmanaged: bool,
}

/// The charts on this node's disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct LocalCharts {
    /// By the addon and the `HelmChart` that name them.
    pub(crate) named: BTreeMap<(String, ObjectId), Result<LocalChart, Arc<Unknown>>>,
    /// The relative name of each directory that has a `Chart.yaml`.
    pub(crate) directories: Vec<String>,
}

/// A directory or an archive.
#[derive(Clone, Debug)]
pub(crate) struct LocalChart {
    pub(crate) path: PathBuf,
    pub(crate) content: Hash,
}

/// What an addon's rendered charts add to its record.
#[derive(Clone, Debug)]
pub(crate) struct RenderedCharts {
    /// Hash of all that the operator has given. Unlike the objects, it is the same on every node
    /// that has the same files, and a new version of Kubernetes does not change it.
    pub(crate) operator_input: Hash,
    pub(crate) charts: BTreeMap<ObjectId, ChartRecord>,
}

impl LocalCharts {
    /// The chart directory that the file `name` is in.
    pub(crate) fn directory_of(&self, name: &str) -> Option<&str> {
        let mut directories = self.directories.iter().map(String::as_str);
        directories.find(|directory| super::names::ancestors(name).any(|above| above == *directory))
    }
}
