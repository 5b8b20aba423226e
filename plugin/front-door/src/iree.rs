//! Hands IREE over to the bridge. Its LLVM is a snapshot that no build of the passes fits.

use std::ffi::c_void;
use std::io::Write;
use std::mem::transmute;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::loader;

pub const NO_BRIDGE: &str =
    "IREE needs libgpupgo_bridge.so, which `make build` puts beside libgpupgo.so";

/// `iree-compile --load` calls nothing in a library but its constructors.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = attach_if_in_iree;

/// The address of a function that IREE's compiler exports, if the process has that compiler.
pub fn anchor() -> Option<*mut c_void> {
    // SAFETY: the names are C strings, and RTLD_NOLOAD loads nothing. Python loads the library
    // privately. Otherwise the handle is null, which stands for all the global symbols.
    let anchor = unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let library = libc::dlopen(c"libIREECompiler.so".as_ptr(), flags);
        libc::dlsym(library, c"ireeCompilerGlobalInitialize".as_ptr())
    };
    (!anchor.is_null()).then_some(anchor)
}

pub fn bridge() -> Result<PathBuf> {
    Ok(loader::own_path()?.with_file_name("libgpupgo_bridge.so"))
}

extern "C" fn attach_if_in_iree() {
    if let Some(Err(error)) = anchor().map(attach) {
        let _ = writeln!(std::io::stderr(), "gpupgo: error: {error:#}");
        // SAFETY: it has no conditions. A constructor has no other way to fail.
        unsafe { libc::_exit(1) };
    }
}

fn attach(anchor: *mut c_void) -> Result<()> {
    let attach = loader::open_symbol(&bridge()?, c"gpupgo_bridge_attach").context(NO_BRIDGE)?;
    // SAFETY: that is the function's type, and the symbol is not null.
    unsafe { transmute::<*mut c_void, extern "C" fn(*mut c_void)>(attach)(anchor) };
    Ok(())
}
