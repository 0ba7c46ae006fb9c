//! One connection to the cluster, with all that has been read through it. The daemon lists each
//! thing once and then watches it. A resync is a new session.

mod connection;
mod hook_runs;
mod objects;
mod others;
mod records;

pub(super) use connection::{Session, Watching};
pub(super) use objects::{CONCURRENCY, answer_of};
pub(super) use others::Topic;
