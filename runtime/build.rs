fn main() {
    // With a name, a preloaded runtime also stands for the one that a program was linked with.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libgpupgo_rt.so");
    // Lazy binding takes a lock of the dynamic loader, which `dlclose` may hold as it waits for us.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,now");
}
