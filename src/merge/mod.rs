//! Desired + last applied + live → what to send, keep and save. [`merge`] is the way in. No I/O.
//!
//! Server-side apply reverts whatever it is sent, and nobody owns a field that someone removed.
//! So an edited field is left out of the apply, and the [`Ledger`] on the object remembers what we
//! declared: a field that we declared and no longer own has been edited.

mod aliases;
mod change;
mod declared;
mod edited;
mod find;
mod ledger;
pub(crate) mod lines;
mod order;
mod owners;
mod place;
mod repeated;
mod replacement;
#[cfg(test)]
mod tests;
mod text;
mod undeclared;
mod unions;
mod versions;
mod walk;

pub(crate) use change::{Change, Edit, Merged};
pub(crate) use declared::merge;
pub(crate) use edited::with_edits;
pub(crate) use find::find;
pub(crate) use ledger::{Ledger, leaves};
pub(crate) use owners::Owners;
pub(crate) use replacement::replacement;
pub(crate) use versions::{Authority, Versions};
