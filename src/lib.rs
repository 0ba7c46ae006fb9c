//! manifestd is a program, not a library: `docs/architecture.md` is the map of these modules.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod back_off;
mod chart;
mod cli;
mod cluster;
mod control;
mod corefile;
mod daemon;
mod dns;
mod durable;
mod health;
mod import;
#[cfg(test)]
mod imports;
mod merge;
mod model;
mod object;
mod overlay;
mod peers;
mod plan;
mod protocol;
mod reconcile;
mod record;
mod release;
mod render;
mod report;
mod settings;
mod source;
mod store;
mod suggest;
mod yaml;

// Cargo.toml names these only to set their features.
use {k8s_openapi as _, log as _};

#[cfg(fuzzing)]
pub mod fuzzing;

#[doc(hidden)]
pub use cli::main;
