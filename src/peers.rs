//! Which node's copy of an addon counts.
