//! What an object is: its identity, its hash, the paths of its fields, and its schema. No I/O.

mod defaults;
mod field_set;
mod hash;
mod id;
mod image;
mod kinds;
mod manifest;
mod path;
mod problem;
mod quantity;
mod rejection;
mod schema;

pub(crate) use defaults::without_defaults;
pub(crate) use field_set::{FieldSet, MANAGER};
pub(crate) use hash::{Digest, Hash};
pub(crate) use id::ObjectId;
pub(crate) use image::ImageName;
pub(crate) use kinds::is_built_in;
pub(crate) use manifest::{BOOKKEEPING, Manifest, Origin, Provenance, clean};
pub(crate) use path::{Path, Step};
pub(crate) use problem::{Problem, TextError};
pub(crate) use rejection::Rejection;
pub(crate) use schema::{OpenApi, Schema, Shape};
