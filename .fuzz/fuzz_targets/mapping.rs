#![no_main]

libfuzzer_sys::fuzz_target!(|input: (&[u8], &[u8], Vec<u64>)| {
    let (mapping, source, counters) = input;
    gpupgo_cli::count_lines(mapping, source, counters);
});
