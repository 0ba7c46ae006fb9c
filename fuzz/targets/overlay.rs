//! See `manifestd::fuzzing::overlay`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| manifestd::fuzzing::overlay(data));
