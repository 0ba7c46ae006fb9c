//! The first phase of a pass: from the inputs and the node's memory to addons. [`render`] is the
//! way in. It needs no cluster, so `status`, `render` and `images` can use it while that is away.

mod addons;
mod bundle;
mod cache;
mod declared;
mod revision;

pub(crate) use addons::{Sources, provides, render};
pub(crate) use cache::Cache;
pub(crate) use declared::declared;
pub(crate) use revision::{Bases, load_revision};
