//! What the dynamic loader knows about the process that loaded the plugin.

use std::ffi::{CStr, CString, OsStr, c_uint, c_void};
use std::mem::{MaybeUninit, transmute};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use gpupgo_format::llvm::Version;
use gpupgo_toolchain::Llvm;

use crate::{Entry, static_llvm};

type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);

/// The LLVM of this process, which runs `program`, if it exports its C API.
pub fn llvm(program: &Path) -> Option<Llvm> {
    // SAFETY: the name is a C string.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"LLVMGetVersion".as_ptr()) };
    // SAFETY: this is LLVMGetVersion's type, and null is None.
    let get_version = unsafe { transmute::<*mut c_void, Option<GetVersion>>(symbol) }?;
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: all three pointers are writable.
    unsafe { get_version(&mut major, &mut minor, &mut patch) };
    let library = file_with(symbol).filter(|file| file != program);
    Some(Llvm {
        version: Version { major, minor },
        file: library.unwrap_or_else(|| static_llvm::clang_beside(program)),
        has_c_api: true,
    })
}

/// This library's file, with links resolved so that its siblings are found.
pub fn own_path() -> Result<PathBuf> {
    file_with(own_path as *const c_void)
        .context("cannot tell which file libgpupgo.so was loaded from")
}

/// The library that holds the address, with links resolved.
pub fn file_with(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr fills `info` when it succeeds, with a name that lives as long as the library.
    let name = unsafe {
        if libc::dladdr(address, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

/// Loads a library of passes for good, and finds its entry point.
pub fn open_entry(path: &Path) -> Result<Entry> {
    let symbol = open_symbol(path, c"llvmGetPassPluginInfo")?;
    // SAFETY: the symbol has LLVM's plugin type, and is not null.
    Ok(unsafe { transmute::<*mut c_void, Entry>(symbol) })
}

/// Loads a library for good, and finds one of its symbols.
pub fn open_symbol(path: &Path, name: &CStr) -> Result<*mut c_void> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: both names are C strings.
    let symbol = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if library.is_null() {
            return Err(last_error());
        }
        libc::dlsym(library, name.as_ptr())
    };
    (!symbol.is_null()).then_some(symbol).ok_or_else(last_error)
}

fn last_error() -> anyhow::Error {
    // SAFETY: dlerror returns null, or a C string that lasts until this thread's next dl call.
    let text = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
    anyhow!("{}", text.unwrap_or_default().to_string_lossy())
}
