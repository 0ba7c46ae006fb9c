//! Helm charts, from a `HelmChart` in a file to that addon's objects.
//!
//! ```text
//! declare    the scan sets a file's HelmCharts apart, and `local` hashes the charts on disk
//! gather     finds who renders each chart, and its values in all files
//! render     pulls the chart, runs Helm, and keeps generated values; `store` holds the result
//! assemble   puts the result in place of the HelmChart, and applies the remaining drop-ins
//! ```
//!
//! `reconcile::charts` takes these steps beside a cluster, and [`render_offline`] without one.

mod archive;
mod assemble;
mod declare;
mod gather;
mod local;
mod offline;
mod output;
mod program;
mod pull;
mod render;
mod store;
mod template;

pub(super) use assemble::reopen;
pub(crate) use assemble::{Outcome, Part, assemble};
pub(super) use declare::{chart_file, split_drop_ins};
pub(crate) use gather::{ChartInput, Gatherer, located};
pub(super) use local::{Stamps, find_local_charts, take_chart_directories};
pub(crate) use offline::{pull_charts, render_offline};
pub(super) use offline::{render_lone_file, render_offline_with};
pub(crate) use output::{ClusterFacts, Header, Output};
pub(crate) use pull::obtain;
pub(crate) use render::{Aim, Job, Target};
pub(crate) use store::{Access, ChartStore};
