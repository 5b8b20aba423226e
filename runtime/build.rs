fn main() {
    // With a name, a preloaded runtime also stands for the one that a program was linked with.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libgpupgo_rt.so");
    // Lazy binding takes a lock of the dynamic loader, which `dlclose` may hold as it waits for us.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,now");
    // In the archive this symbol would clash with a program's own. GNU ld takes one version script
    // alone, and rustc has passed one.
    let exports = concat!(env!("CARGO_MANIFEST_DIR"), "/exports.map");
    for argument in [
        "-fuse-ld=lld",
        "-Wl,--defsym=__asan_default_options=__gpupgo_asan_options",
        &format!("-Wl,--version-script={exports}"),
    ] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
