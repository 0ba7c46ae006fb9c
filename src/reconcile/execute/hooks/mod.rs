//! Runs Helm hooks. [`advance`] is the way in.

mod objects;
mod run;
mod runner;

pub(super) use runner::advance;
