//! Decides when a pass runs and over what, and answers commands. [`Engine::open`] is the way in.

mod history;
mod names;
mod operations;
mod passes;
mod release_rollback;
mod releases;
mod requests;
mod scanner;
mod schedule;
mod state;
mod summary;
mod switch;

pub(crate) use state::{Engine, Role};
pub(crate) use summary::Summary;
