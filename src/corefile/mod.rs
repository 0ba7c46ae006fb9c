//! CoreDNS's configuration: read without loss, merged, migrated and checked. No I/O.

mod check;
mod fragment;
mod identity;
mod merge;
mod migrate;
mod parse;
mod plugins;
mod probe;
mod retired;
mod tree;

#[cfg(test)]
mod properties;

pub(crate) use check::{Finding, Mounted, check, listens_on, outside_plugins};
pub(crate) use fragment::{apply_fragment, fragment_between};
pub(crate) use merge::merge;
pub(crate) use migrate::migrate;
pub(crate) use probe::Probe;

pub(crate) use crate::object::TextError as Error;
