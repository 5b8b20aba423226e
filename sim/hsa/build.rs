//! Gives the library ROCr's name and symbol version.

fn main() {
    let exports = concat!(env!("CARGO_MANIFEST_DIR"), "/exports.map");
    for argument in [
        // GNU ld refuses a named version beside the anonymous one that rustc always passes.
        "-fuse-ld=lld",
        &format!("-Wl,--version-script={exports}"),
        // The preloaded library has the name that programs link. OpenMP opens this one.
        "-Wl,-soname,libhsa-runtime64.so",
        // Our threads outlive any dlclose.
        "-Wl,-z,nodelete",
    ] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    println!("cargo::rerun-if-changed=exports.map");
}
