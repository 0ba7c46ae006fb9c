//! Tests of addons.
