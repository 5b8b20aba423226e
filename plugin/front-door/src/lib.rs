//! `libgpupgo.so`, the plugin that every compiler is given.
//!
//! Code that calls LLVM fits one version of it, and fails to load into any other with a cryptic
//! "undefined symbol". This library has no undefined LLVM symbol. It asks which LLVM loaded it,
//! and hands over to the passes beside it that were built for that one, or says what is missing.

mod loader;

use std::ffi::{c_char, c_void};
use std::path::PathBuf;

/// The members that `PassPluginLibraryInfo` has in every version of LLVM. Later versions have
/// more, so the caller's object is only ever written through its own pointer.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: *const c_void,
}

type Entry = unsafe extern "C" fn(*mut PluginInfo) -> *mut PluginInfo;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("this compiler does not export LLVM's C API, which the passes need")]
    NoCApi,
    #[error("cannot tell which file libgpupgo.so was loaded from")]
    NoOwnPath,
    #[error(
        "this compiler has LLVM {major}, and there are no passes for that version: {} does not \
         exist. Use clang 22, and keep libgpupgo_llvm22.so beside libgpupgo.so",
        path.display()
    )]
    NoPasses { major: u32, path: PathBuf },
    #[error("cannot load the passes for LLVM {major}: {reason}")]
    Load { major: u32, reason: String },
}

fn find_passes() -> Result<Entry, Error> {
    let major = loader::llvm_major().ok_or(Error::NoCApi)?;
    let own = loader::own_path().ok_or(Error::NoOwnPath)?;
    let path = own.with_file_name(format!("libgpupgo_llvm{major}.so"));
    if !path.exists() {
        return Err(Error::NoPasses { major, path });
    }
    loader::open_entry(&path).map_err(|reason| Error::Load { major, reason })
}

#[cfg(not(target_arch = "x86_64"))]
compile_error!("the entry point below spells out how x86-64 returns a structure");

/// Fills `info` as the passes do. On failure it gives an API version that every LLVM refuses.
///
/// LLVM declares this as returning the structure, whose size depends on the version. On x86-64
/// that is the same as taking and returning its address.
///
/// # Safety
///
/// `info` must be writable and as large as the calling LLVM's `PassPluginLibraryInfo`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn llvmGetPassPluginInfo(info: *mut PluginInfo) -> *mut PluginInfo {
    match find_passes() {
        // SAFETY: the passes were built for the calling LLVM, so they fill an object of its size.
        Ok(entry) => unsafe { entry(info) },
        Err(error) => {
            use std::io::Write;
            // Unlike eprintln, this cannot panic into the compiler.
            let _ = writeln!(std::io::stderr(), "gpupgo: error: {error}");
            let refusal = PluginInfo {
                api_version: 0,
                name: c"gpupgo".as_ptr(),
                version: c"".as_ptr(),
                register: std::ptr::null(),
            };
            // SAFETY: the caller's object starts with these members.
            unsafe { info.write(refusal) };
            info
        }
    }
}
