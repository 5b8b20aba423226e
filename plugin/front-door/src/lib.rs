//! `libgpupgo.so`, the plugin that every compiler is given.
//!
//! Code that calls LLVM fits one version of it, and fails to load into any other with a cryptic
//! "undefined symbol". This library has no undefined LLVM symbol. It asks which LLVM loaded it,
//! and hands over to the passes beside it that were built for that one, or to the bridge
//! under IREE, or says what is missing.

mod iree;
mod loader;
mod static_host;

use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};

use gpupgo_format::llvm::{self, Version};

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
    #[error(
        "this compiler does not export LLVM's C API, and is not clang, opt or lld, which could be \
         asked for their version. Use one of those, and try it with `gpupgo doctor CXX`"
    )]
    NoCApi,
    #[error("cannot tell which file libgpupgo.so was loaded from")]
    NoOwnPath,
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "this compiler has LLVM {version}, and the passes here were built for {built}: {} does \
         not exist. Run {remedy}",
        path.display()
    )]
    NoPasses {
        version: Version,
        built: String,
        path: PathBuf,
        remedy: String,
    },
    #[error(
        "the passes for LLVM {version} were built for another compiler or another gpupgo \
         ({reason}). Run {remedy}"
    )]
    Load {
        version: Version,
        remedy: String,
        reason: String,
    },
    #[error("IREE needs libgpupgo_bridge.so, which `make build` puts beside libgpupgo.so: {0}")]
    Bridge(String),
}

fn find_passes() -> Result<Entry, Error> {
    if iree::anchor().is_some() {
        return loader::open_entry(&iree::bridge()?).map_err(Error::Bridge);
    }
    let version = loader::llvm_version().or_else(static_host::version);
    let version = version.ok_or(Error::NoCApi)?;
    if let Some(refusal) = version.refusal() {
        return Err(Error::Unsupported(refusal));
    }
    let own = loader::own_path().ok_or(Error::NoOwnPath)?;
    let path = own.with_file_name(version.library());
    if !path.exists() {
        return Err(Error::NoPasses {
            version,
            built: versions_beside(&own),
            path,
            remedy: remedy(version),
        });
    }
    loader::open_entry(&path).map_err(|reason| Error::Load {
        version,
        reason,
        remedy: remedy(version),
    })
}

fn versions_beside(own: &Path) -> String {
    let versions = llvm::SUPPORTED.flat_map(|major| [0, 1].map(|minor| Version { major, minor }));
    let built = versions.filter(|version| own.with_file_name(version.library()).exists());
    let names: Vec<_> = built.map(|version| version.to_string()).collect();
    if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(", ")
    }
}

/// Names the compiler's own `llvm-config`, if it has one beside it.
fn remedy(version: Version) -> String {
    let beside = std::env::current_exe().map(|compiler| compiler.with_file_name("llvm-config"));
    let config = beside.ok().filter(|config| config.exists());
    version.remedy(config.as_deref().and_then(Path::to_str))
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
