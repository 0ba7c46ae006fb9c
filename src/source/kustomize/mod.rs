//! Kustomizations: [`Survey`] finds what one reads, and [`build()`] or [`build_sealed`] runs the real kustomize on it.

mod build;
mod sealed;
mod survey;

pub(super) use build::build;
pub(super) use sealed::{build_sealed, seal};
pub(super) use survey::{Survey, canonical};
