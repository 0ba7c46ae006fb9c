//! The directories and the catalogue, read into addons of objects: start at [`Source::scan`].

mod assembly;
mod built_in;
pub(crate) mod catalogue;
mod check;
mod drop_ins;
mod explain;
mod fault;
mod file;
pub(crate) mod helm;
mod kustomize;
mod layout;
mod limits;
mod objects;
mod options;
mod pack;
mod program;
pub(crate) mod release;
mod render;
mod scan;
mod sealing;
mod sops;
#[cfg(test)]
mod tests;
mod validate;
mod vars;
mod walk;

pub(crate) use check::check;
pub(crate) use explain::{explain, explain_sealed};
pub(crate) use pack::pack;
pub(crate) use render::render_bundle;
pub(crate) use scan::{Depth, Source};
pub(crate) use sealing::seal;
pub(crate) use sops::Decryption;
