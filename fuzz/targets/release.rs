//! See `manifestd::fuzzing::release`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| manifestd::fuzzing::release(data));
