//! Makes the library depend on its sibling `libgpupgo_sim.so`, and answer to ROCr's name.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));

    // Linking the simulator itself would record its SONAME, under which no file exists. An empty
    // stand-in records the file's name instead.
    let stand_in = out.join("libgpupgo_sim.so");
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let status = Command::new(&linker)
        .args(["-shared", "-nostdlib", "-Wl,-soname,libgpupgo_sim.so"])
        .args(["-x", "c", "/dev/null", "-o"])
        .arg(&stand_in)
        .status()
        .unwrap_or_else(|error| panic!("cannot run {linker}: {error}"));
    assert!(status.success(), "{linker} cannot make a shared library");

    // A program's own dependencies load before those of a preloaded library. One that links ROCr
    // directly would get the real one, unless this library already had its name and version.
    let versions = out.join("versions.map");
    fs::write(&versions, "ROCR_1 {};\n").expect("OUT_DIR is writable");

    for argument in [
        "-fuse-ld=lld",
        "-Wl,-soname,libhsa-runtime64.so.1",
        &format!("-Wl,--version-script={}", versions.display()),
        // The old tag, unlike the new, comes before LD_LIBRARY_PATH.
        "-Wl,-rpath,$ORIGIN,--disable-new-dtags",
        "-Wl,--no-as-needed",
        &stand_in.display().to_string(),
    ] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
