//! What the compiler and the shim call. Nothing unwinds out of here.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use inkwell::module::Module;
use llvm_sys::prelude::LLVMModuleRef;

use super::shim;
use crate::pipeline::{self, Pass};

/// `llvm::PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: Option<unsafe extern "C" fn()>,
}

/// What a pass did to the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub enum Outcome {
    Unchanged,
    Changed,
    /// Changed, in ways that the optimiser should look at again.
    NeedsCleanup,
}

#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: 2,
        name: c"gpupgo".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: shim::gpupgo_register,
        before_code_generation: None,
    }
}

#[unsafe(no_mangle)]
extern "C" fn gpupgo_cleanup_pipeline() -> *const c_char {
    pipeline::CLEANUP.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpupgo_is_pass(name: *const c_char) -> bool {
    // SAFETY: the shim passes a C string.
    Pass::named(unsafe { CStr::from_ptr(name) }.to_bytes()).is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpupgo_run(
    raw: LLVMModuleRef,
    name: *const c_char,
    parameters: *const c_char,
) -> Outcome {
    // SAFETY: the shim passes C strings, and a module that the compiler goes on owning.
    let (module, name, parameters) = unsafe {
        let module = ManuallyDrop::new(Module::new(raw));
        (module, CStr::from_ptr(name), CStr::from_ptr(parameters))
    };
    let run = || {
        let pass = Pass::named(name.to_bytes()).expect("the shim checks names");
        pipeline::run(&module, pass, &parameters.to_string_lossy())
    };
    let message = match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(outcome)) => return outcome,
        Ok(Err(error)) => format!("gpupgo: {error}"),
        Err(_) => "gpupgo: internal error; please report it with the message above".to_owned(),
    };
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // SAFETY: the module is live and the message is a C string.
    unsafe { shim::gpupgo_error(raw, message.as_ptr()) };
    Outcome::Changed
}
