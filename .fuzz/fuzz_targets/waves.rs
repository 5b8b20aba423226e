#![no_main]

use gpupgo_format::waves;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(read) = waves::read(bytes) {
        read.branches().for_each(drop);
        assert_eq!(waves::read(&waves::write(&read)), Ok(read));
    }
});
