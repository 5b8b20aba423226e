//! What IREE and the front door call. Nothing unwinds out of here.

mod pipeline;

use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use crate::error::Error;
use crate::iree::{LIBRARY, Library, Symbol, library, warn};

const REMEDY: &str = "gpupgo serves the wheels of IREE 2.9 to 3.14, which have LLVM 20 to 24: \
    pip install iree-base-compiler==3.14.0";

/// `llvm::PassPluginLibraryInfo`, in every IREE that loads pass plugins.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut usize),
}

/// Has the bridge see every pipeline that IREE builds for AMDGPU. `--load` calls nothing, so the
/// front door calls this as it is loaded, with the address of `ireeCompilerGlobalInitialize`.
#[unsafe(no_mangle)]
pub extern "C" fn gpupgo_bridge_attach(anchor: *const c_void) {
    catch_failure(|| {
        if LIBRARY.set(Library::around(anchor)?).is_ok() {
            pipeline::intercept_builders(true)?;
            // SAFETY: the library is never unloaded.
            unsafe { on_exit(warn_if_idle, null_mut()) };
        }
        Ok(())
    });
}

/// With `--iree-hip-pass-plugin-path`, IREE says which pipelines are meant.
#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    catch_failure(|| pipeline::intercept_builders(false));
    PluginInfo {
        api_version: 1,
        name: c"gpupgo".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: pipeline::register,
    }
}

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn warn_if_idle(status: c_int, _: *mut c_void) {
    if status == 0 && !pipeline::has_run() {
        warn("IREE compiled no AMDGPU machine code, so gpupgo did nothing");
    }
}

/// Ends the compiler on an error, as LLVM does when IREE has given it no handler.
fn catch_failure(work: impl FnOnce() -> Result<(), Error>) {
    let message = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return,
        Ok(Err(error)) if error.blames_iree() => {
            let version = LIBRARY.get().and_then(Library::llvm_version);
            let version = version.as_deref().unwrap_or("of an unknown version");
            format!("cannot work in this IREE, with LLVM {version}: {error}\n{REMEDY}")
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "internal error; please report it with the message above".to_owned(),
    };
    let _ = writeln!(std::io::stderr(), "gpupgo: error: {message}");
    // SAFETY: the function takes nothing. Other threads still compile, so no destructor may run.
    unsafe {
        let remove =
            library().and_then(|iree| iree.function::<extern "C" fn()>(Symbol::RemoveOutputs));
        if let Ok(remove_unfinished_outputs) = remove {
            remove_unfinished_outputs();
        }
        libc::_exit(1)
    }
}
