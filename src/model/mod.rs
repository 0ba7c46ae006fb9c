//! The plain data that `source` makes and that `plan` and `store` read. No I/O.

mod bundle;
mod drop_ins;
mod helm_hook;
mod inputs;
pub(crate) mod names;
mod rendered;
mod sealed;
mod skips;
mod text;
mod unknown;

pub(crate) use bundle::{Bundle, Facts};
pub(crate) use drop_ins::{DropInDocument, DropIns};
pub(crate) use helm_hook::left_out_hook;
pub(crate) use inputs::{Input, Inputs, Root};
pub(crate) use names::{drop_in_directory, is_always_ignored, is_input};
pub(crate) use rendered::Rendered;
pub(crate) use sealed::{Encoding, Sealed, SealedFile, SealedKustomization};
pub(crate) use skips::Skips;
pub(crate) use text::Text;
pub(crate) use unknown::{ObjectNames, Unknown};
