//! Carries plans out. [`Executor`] is the way in. These are the only writes to objects.

mod definitions;
mod delete;
mod executor;
mod hooks;
mod node_hosts;
mod restart;
mod retire;
mod turns;
mod unit;
mod write;
mod writer;

pub(super) use executor::Executor;
pub(super) use node_hosts::update_node_hosts;
pub(super) use retire::retire_helm_releases;
