//! What an object is: its identity, its hash, the paths of its fields, and its schema. No I/O.

mod annotations;
mod defaults;
mod env;
mod field_set;
mod hash;
mod id;
mod image;
mod kinds;
mod list;
mod manifest;
mod nulls;
mod openapi;
mod path;
mod problem;
mod propagation;
mod quantity;
mod rejection;
mod schema;
mod selector;

pub(crate) use annotations::{BOOKKEEPING, allows_pruning, is_transient_annotation};
pub(crate) use field_set::{FieldSet, MANAGER};
pub(crate) use hash::{Digest, Hash};
pub(crate) use id::ObjectId;
pub(crate) use image::ImageName;
pub(crate) use kinds::is_built_in;
pub(crate) use list::items;
pub(crate) use manifest::{
    Manifest, Origin, Provenance, clean, fold_string_data, resource_version,
};
pub(crate) use nulls::drop_unstored_nulls;
pub(crate) use openapi::OpenApi;
pub(crate) use path::{Path, Step};
pub(crate) use problem::{Problem, TextError};
pub(crate) use propagation::Propagation;
pub(crate) use rejection::Rejection;
pub(crate) use schema::{Schema, Shape};
pub(crate) use selector::{Labels, Selector, labels_of};
