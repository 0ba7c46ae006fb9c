//! See `manifestd::fuzzing::yaml`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| manifestd::fuzzing::yaml(data));
