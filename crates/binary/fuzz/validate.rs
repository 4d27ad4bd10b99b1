//! Feeds arbitrary bytes to `validate`. The seeds decide which format a run explores.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = kp_binary::validate("fuzz", bytes);
});
