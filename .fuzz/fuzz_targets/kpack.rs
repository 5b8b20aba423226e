#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    gpupgo_fuzz::read_with_magic(bytes, 0, b"KPAK\x01\0\0\0");
});
