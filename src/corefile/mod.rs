//! CoreDNS's configuration: read without loss, merged, migrated and checked. No I/O.

mod check;
mod fragment;
mod identity;
mod merge;
mod migrate;
mod parse;
mod plugins;
mod retired;
mod tree;

#[cfg(test)]
mod properties;

pub(crate) use check::{Finding, Mounted, check, listens_on, outside_plugins};
pub(crate) use fragment::{apply_fragment, fragment_between};
pub(crate) use merge::merge;
pub(crate) use migrate::{Probe, migrate};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct Error {
    pub(crate) line: u32,
    /// The cause, then the mend.
    pub(crate) message: String,
}

impl Error {
    fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
