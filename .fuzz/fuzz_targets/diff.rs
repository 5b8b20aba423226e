#![no_main]

libfuzzer_sys::fuzz_target!(|diff: &[u8]| {
    gpupgo_cli::count_added_lines(diff);
});
