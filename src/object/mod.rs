//! What an object is: its identity, its hash, and the paths of its fields. No I/O.

mod hash;
mod id;
mod manifest;

pub(crate) use hash::{Digest, Hash};
pub(crate) use id::ObjectId;
pub(crate) use manifest::{Manifest, Origin, Provenance};
