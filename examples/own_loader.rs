//! Writes a GPU profile from a buffer, as a program that loads GPU code without HSA would.
//!
//! The arguments are those of `own_loader.c`.

use std::error::Error;
use std::{env, fs};

use gpupgo_rt::Image;

fn main() -> Result<(), Box<dyn Error>> {
    write_profiles(&env::args().skip(1).collect::<Vec<_>>())
}

pub fn write_profiles(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let [image, base, table, targets @ ..] = arguments else {
        return Err("usage: own_loader IMAGE BASE TABLE TARGET...".into());
    };
    let address = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16);
    // A real loader may implement `gpupgo_rt::Memory`, and copy straight from the device.
    let module = Image {
        base: address(base)?,
        bytes: &fs::read(image)?,
    };
    for target in targets {
        gpupgo_rt::add_table(target, address(table)?, &module)?;
    }
    // The profiles would be written at exit anyway. This way, the program learns of a failure.
    Ok(gpupgo_rt::write()?)
}
