//! `libgpupgo.so`, the plugin that every compiler is given.
//!
//! Code that calls LLVM fits one version of it, and fails to load into any other with a cryptic
//! "undefined symbol". This library has no undefined LLVM symbol. It asks which LLVM loaded it,
//! and hands over to the passes for that one, which it builds if there are none, or to the bridge
//! under IREE. Otherwise it says what is missing.
//!
//! `loader` asks the dynamic loader for LLVM's version and opens the passes. `static_llvm` finds
//! the version of a compiler that is linked statically, and `iree` recognises IREE.

mod iree;
mod loader;
mod static_llvm;

use std::env;
use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gpupgo_toolchain::{Llvm, PASSES, PRINT_VARIABLE, Shim, cache};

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

fn find_passes() -> Result<Entry> {
    if iree::anchor().is_some() {
        return loader::open_entry(&iree::bridge()?).context(iree::NO_BRIDGE);
    }
    let program = env::current_exe()?;
    let llvm = (loader::llvm(&program).or_else(|| static_llvm::llvm(&program))).context(
        "this compiler does not export LLVM's C API, and is not clang, opt or lld, which could be \
         asked for their version. Use one of those, and try it with `gpupgo doctor CXX`",
    )?;
    if let Some(refusal) = llvm.version.refusal() {
        bail!(refusal);
    }
    let (library, entry) = open_library(&llvm, &program)?;
    if env::var_os(PRINT_VARIABLE).is_some() {
        io::stdout().write_all(&[library.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    }
    Ok(entry)
}

/// A shim that lies beside this library does not load if it is for another build of LLVM or gpupgo.
/// One that an upgrade left behind may hold passes of its own.
fn open_library(llvm: &Llvm, program: &Path) -> Result<(PathBuf, Entry)> {
    let own = loader::own_path()?;
    let beside = own.with_file_name(llvm.library()?);
    let passes = own.with_file_name(PASSES);
    if let Ok(entry) = loader::open_entry(&beside)
        && loader::file_with(entry as *const c_void) == passes.canonicalize().ok()
    {
        return Ok((beside, entry));
    }
    let shim = Shim::of(passes).context("keep gpupgo's libraries together")?;
    let built = cache::library(&shim, llvm, program)?;
    let entry = loader::open_entry(&built).with_context(|| {
        format!(
            "the plugin that was built for LLVM {} does not load. Delete {} if the headers were \
             not this compiler's, or run `gpupgo build-plugin PATH/TO/llvm-config`",
            llvm.version,
            built.display(),
        )
    })?;
    Ok((built, entry))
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
            // Unlike eprintln, this cannot panic into the compiler.
            let _ = writeln!(io::stderr(), "gpupgo: error: {error:#}");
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
