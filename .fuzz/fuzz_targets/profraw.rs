#![no_main]

use gpupgo_format::profraw;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(profile) = profraw::read(bytes) {
        assert_eq!(profraw::read(&profraw::write(&profile)), Ok(profile));
    }
});
