//! What an object is: its identity, its hash, the paths of its fields, and its schema. No I/O.

mod defaults;
mod field_set;
mod hash;
mod id;
mod manifest;
mod path;
mod quantity;
mod rejection;
mod schema;

pub(crate) use defaults::without_defaults;
pub(crate) use field_set::FieldSet;
pub(crate) use hash::{Digest, Hash};
pub(crate) use id::ObjectId;
pub(crate) use manifest::{BOOKKEEPING, Manifest, Origin, Provenance, clean};
pub(crate) use path::{Path, Step};
pub(crate) use rejection::Rejection;
pub(crate) use schema::{OpenApi, Schema, Shape};
