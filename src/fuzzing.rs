//! What the targets in `fuzz/` call.
