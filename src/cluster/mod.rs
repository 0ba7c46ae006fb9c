//! The API server, and the only user of kube. [`Cluster::connect`] is the way in.
//!
//! Objects go in and out as raw JSON: typed or dynamic objects would drop misspelt fields silently.

mod cache;
mod client;
mod connect;
mod discovery;
mod error;
mod feed;
mod list;
mod objects;
mod records;
mod replace;
mod schemas;
mod transport;
mod watch;

pub(crate) use client::Cluster;
pub(crate) use error::Error;
pub(crate) use feed::Feed;
pub(crate) use list::Query;
pub(crate) use objects::Run;
pub(crate) use records::Event;
pub(crate) use schemas::Schemas;
pub(crate) use watch::Signal;
