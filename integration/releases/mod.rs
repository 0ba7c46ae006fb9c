//! A release is one file, and is applied whole or not at all.

mod packing;
mod rollback;
mod several_nodes;
pub(crate) mod site;
mod switching;
mod trust;
