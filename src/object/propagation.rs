//! How a deletion reaches an object's dependents.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Propagation {
    /// The object goes at once, and its dependents after it.
    Background,
    /// The object is terminating until its dependents are gone.
    Foreground,
}
