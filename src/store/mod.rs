//! The state directory, and the only user of sled. [`Store::open`] is the way in.
//!
//! ```text
//! format     the version of this layout
//! db/        sled: the node's memory, revisions and saved values, as JSON
//! bodies/    values too large for sled to sync, compressed and named by hash
//! ```

mod bodies;
mod commit;
mod database;
mod directory;
mod error;
mod handle;
mod hidden;
mod history;
mod memory;

pub(crate) use commit::Intents;
pub(crate) use error::Error;
pub(crate) use handle::Store;
pub(crate) use history::Content;
