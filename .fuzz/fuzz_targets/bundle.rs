#![no_main]

use gpupgo_format::{bundle, offload_binary};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = bundle::read(bytes);
    let images = offload_binary::read(bytes).unwrap_or_default();
    assert!(images.concat().len() <= bytes.len());
});
