#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    kp_fuzz::ttir(bytes);
});
