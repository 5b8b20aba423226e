#![no_main]

use gpupgo_format::unfinished::Process;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(process) = Process::decode(bytes) {
        assert_eq!(Process::decode(&process.encode()), Some(process));
    }
});
