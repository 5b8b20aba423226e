#![no_main]

use gpupgo_format::module::{Image, Module};
use gpupgo_format::profile::Profile;
use gpupgo_format::{profraw, waves};

/// Where the stored table lies, so that it serves as a seed.
const BASE: u64 = 0x7f00_0000_1000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let image = Image { base: BASE, bytes };
    let Ok(module) = Module::read(&image, BASE) else {
        return;
    };
    // Counters that no cell feeds cost the input nothing, and would only slow the search.
    if module.table().counter_count > 1 << 16 {
        return;
    }
    if let Ok(counts) = module.read_counts(&image) {
        let mut profile = Profile::new(module.kind());
        module.add_to(&mut profile, &counts).unwrap();
        let branches = std::mem::take(&mut profile.waves);
        assert_eq!(waves::read(&waves::write(&branches)), Ok(branches));
        assert_eq!(profraw::read(&profraw::write(&profile)), Ok(profile));
    }
});
