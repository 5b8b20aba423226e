//! IREE's own LLVM, as far as the bridge calls it.
//!
//! There are no headers for its LLVM. So the bridge calls functions whose mangled names fix their
//! parameters, and checks or measures each layout that it relies on. All of it assumes x86-64 and
//! libstdc++, which those names show too.

mod module;
mod symbols;

use std::ffi::c_void;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::error::Error;
pub use module::IreeModule;
pub use symbols::{Library, Symbol};

pub static LIBRARY: OnceLock<Library> = OnceLock::new();

pub fn library() -> Result<&'static Library, Error> {
    (LIBRARY.get()).ok_or_else(|| Error::Iree("it did not load libgpupgo.so".into()))
}

pub fn warn(message: &str) {
    // Unlike eprintln, this cannot panic into the compiler.
    let _ = writeln!(std::io::stderr(), "gpupgo: warning: {message}");
}

/// This library's file, with links resolved so that its siblings are found.
pub fn own_path() -> Result<PathBuf, Error> {
    let (path, _) = symbols::file_at(own_path as *const c_void).unwrap_or_default();
    (path.canonicalize()).map_err(Error::io("cannot find libgpupgo_bridge.so"))
}
