#![no_main]

use gpupgo_format::fatbin;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = fatbin::size(bytes);
    for entry in fatbin::read(bytes).into_iter().flatten() {
        let _ = entry.code();
    }
});
