//! The `corefile` module.
