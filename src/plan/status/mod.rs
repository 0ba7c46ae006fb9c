//! From what became of each object to the status of each addon. [`status`] is the way in.

mod addon;
mod follow_up;
mod hooks;
mod marker;
mod masks;
mod node;
mod objects;
mod offline;
mod remember;
mod report;

pub(crate) use follow_up::{FollowUp, follow_up};
pub(crate) use node::{Assessment, status};
pub(crate) use offline::offline_status;
pub(crate) use remember::remember;
pub(crate) use report::{is_left_to_peers, left_to_peers_note, report};
