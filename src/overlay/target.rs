//! What drop-ins are laid over.

use serde_json::Value;

use crate::object::{Origin, Provenance};

/// An object that drop-ins may change.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) value: Value,
    pub(crate) origin: Origin,
    pub(crate) provenance: Provenance,
}
