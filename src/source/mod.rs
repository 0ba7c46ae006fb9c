//! The directories and the catalogue, read into addons of objects: start at [`Source::scan`].

pub(crate) mod catalogue;
mod check;
mod drop_ins;
mod explain;
mod fault;
mod file;
mod inputs;
mod kustomize;
mod layout;
mod limits;
mod names;
mod objects;
mod program;
mod render;
mod scan;
mod skips;
mod sops;
#[cfg(test)]
mod tests;
mod validate;
mod vars;
mod walk;

pub(crate) use check::check;
pub(crate) use drop_ins::DropIns;
pub(crate) use explain::{explain, explain_sealed};
pub(crate) use inputs::*;
pub(crate) use names::{drop_in_directory, is_always_ignored, is_input};
pub(crate) use render::{Sealed, render_bundle};
pub(crate) use scan::{Depth, Source};
pub(crate) use skips::Skips;
