//! Typed settings. [`Loader::load`] reads them from files, variables and flags, in that order.

mod emptied;
mod file;
mod keys;
mod layer;
mod loader;
mod types;
mod values;

#[cfg(test)]
mod tests;

pub(crate) use layer::Error;
pub(crate) use loader::{Flags, Loader};
pub(crate) use types::{Automation, DnsProvider, Releases, Settings};
pub(crate) use values::is_image;
