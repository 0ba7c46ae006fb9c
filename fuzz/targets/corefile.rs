//! See `manifestd::fuzzing::corefile`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| manifestd::fuzzing::corefile(data));
