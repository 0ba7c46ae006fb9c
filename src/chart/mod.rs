//! The decisions about a Helm chart: what its `HelmChart` says, who renders it, what it asks of a
//! cluster, and which of its values are generated. No I/O: `source::helm` runs Helm.

mod document;
mod generated;
mod marks;
mod renderer;
mod spec;
mod traits;

pub(crate) use document::Document;
pub(crate) use generated::{Earlier, Generated, passwords_in};
pub(crate) use marks::Marks;
pub(crate) use renderer::{Circumstances, Renderer, UNMANAGED, renderer};
pub(crate) use spec::{
    CHART_KIND, CONFIG_KIND, Remote, Setting, Source, Spec, SpecError, Values, ValuesSecret,
};
pub(crate) use traits::{Questions, Traits};
