//! What every test stands on: a [`Cluster`] to talk to, a [`Node`] to run manifestd on, and [`eventually`].

mod admission;
mod api;
mod audit;
mod cluster;
mod control_plane;
mod controller_manager;
mod daemon;
mod etcd;
pub(crate) mod fixtures;
mod kubelet;
mod node;
mod objects;
mod pki;
mod pod_status;
mod process;
mod self_test;
mod wait;
mod watch;

pub(crate) use admission::serve_admission;
pub(crate) use api::TOKEN;
pub(crate) use audit::Audit;

pub(crate) use cluster::Cluster;
pub(crate) use control_plane::{Options, Version};
pub(crate) use daemon::Daemon;
pub(crate) use node::Node;
pub(crate) use pki::pki;
pub(crate) use pod_status::Behaviour;
pub(crate) use process::{
    Output, Process, corpus, free_port, run, run_with_input, scratch, tool, words,
};
pub(crate) use wait::{eventually, eventually_some, throughout};
