//! Keeps the passwords, certificates and other values that a chart makes up anew on each run.
//!
//! Two runs with the same input differ in just those values. [`Generated::find`] compares two such
//! samples, and [`Generated::keep`] puts the earlier values in their places.

mod field;
mod keep;
mod salted;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use keep::{Earlier, Generated};
pub(crate) use salted::passwords_in;
