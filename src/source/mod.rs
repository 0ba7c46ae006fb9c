//! The directory and the catalogue, read into addons of objects.

pub(crate) mod catalogue;
mod inputs;

pub(crate) use inputs::*;

/// An addon's drop-ins, parsed, in the order in which they apply.
#[derive(Clone, Debug, Default)]
pub(crate) struct DropIns;

/// The encrypted inputs of an addon, from which its objects can be rendered again.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Sealed;

/// The `.skip` markers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Skips;
