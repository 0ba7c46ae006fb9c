//! The `dns` module.
