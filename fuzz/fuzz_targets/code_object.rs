#![no_main]

/// A thin archive and a reference to a kpack name other files, which are not the fuzzer's to open.
const NAMES_FILES: [&[u8]; 2] = [b"!<thin>", b"kpack_ref"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let holds = |mark: &[u8]| bytes.windows(mark.len()).any(|window| window == mark);
    if !NAMES_FILES.into_iter().any(holds) {
        gpupgo_cli::holds_gpu_code(bytes);
    }
});
