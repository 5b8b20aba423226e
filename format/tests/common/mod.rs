use gpupgo_format::Error;
use gpupgo_format::module::{Image, Module};
use gpupgo_format::profile::Profile;

/// Where the stored tables were loaded.
pub const BASE: u64 = 0x7f00_0000_1000;

pub fn read_table(bytes: &[u8]) -> Result<Profile, Error> {
    let image = Image { base: BASE, bytes };
    let module = Module::read(&image, BASE)?;
    let mut profile = Profile::new(module.kind());
    module.add_to(&mut profile, &module.read_counts(&image)?)?;
    Ok(profile)
}
