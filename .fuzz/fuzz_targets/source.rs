#![no_main]

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    gpupgo_cli::count_uncompiled_lines(source);
    gpupgo_format::coverage::unit::Unit::in_note(&[b"gpupgo.unit", source].concat());
});
