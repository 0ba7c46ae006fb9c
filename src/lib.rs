//! manifestd is a program, not a library: `docs/architecture.md` is the map of these modules.

mod cli;
mod cluster;
mod control;
mod corefile;
mod daemon;
mod dns;
mod durable;
mod health;
mod import;
mod merge;
mod object;
mod overlay;
mod peers;
mod plan;
mod protocol;
mod reconcile;
mod record;
mod report;
mod settings;
mod source;
mod store;
mod suggest;
mod yaml;

#[cfg(fuzzing)]
pub mod fuzzing;

#[doc(hidden)]
pub use cli::main;
