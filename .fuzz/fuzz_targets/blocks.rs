#![no_main]

use gpupgo_format::blocks::BlockMap;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for map in BlockMap::parse_all(bytes).unwrap_or_default() {
        let counters = Vec::from_iter(bytes.iter().map(|&byte| u64::from(byte) << (byte % 57)));
        for function in &map.functions {
            function.block_counts(&counters).ok();
        }
        assert_eq!(BlockMap::parse_all(&map.to_bytes()).unwrap(), [map]);
    }
});
