//! See `manifestd::fuzzing::fields`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| manifestd::fuzzing::fields(data));
