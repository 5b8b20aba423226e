//! What the compiler and the shim call. Nothing unwinds out of here.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gpupgo_format::table::SYMBOL_PREFIX;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use crate::llvm::shim;
use crate::passes::profile_use::steer;
use crate::pipeline::{self, Outcome, Pass};

/// LLVM declares this as returning a structure. On x86-64 that is taking and returning its address.
#[unsafe(no_mangle)]
unsafe extern "C" fn llvmGetPassPluginInfo(info: *mut c_void) -> *mut c_void {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0");
    // SAFETY: the shim was compiled for the LLVM whose structure this is.
    unsafe { shim::gpupgo_describe(info, version.as_ptr().cast()) };
    info
}

#[unsafe(no_mangle)]
extern "C" fn gpupgo_cleanup_pipeline() -> *const c_char {
    pipeline::CLEANUP.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpupgo_promotes_late(raw: LLVMModuleRef) -> bool {
    // SAFETY: the shim passes a module that the compiler goes on owning.
    pipeline::promotes_late(&ManuallyDrop::new(unsafe { Module::new(raw) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpupgo_is_table(name: *const u8, length: usize) -> bool {
    // SAFETY: the shim passes a name, which is not null, with its length.
    unsafe { std::slice::from_raw_parts(name, length) }.starts_with(SYMBOL_PREFIX.as_bytes())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpupgo_rare_share(function: LLVMValueRef) -> f64 {
    // SAFETY: the shim passes a live function.
    unsafe { FunctionValue::new(function) }.map_or(0.0, steer::rare_share)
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
        let pass = Pass::named_by_shim(name.to_bytes()).expect("the shim checks names");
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

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.cpp"));

/// All of `shim/` as one C++ file. The passes call only that and LLVM's C API, which every supported
/// version has in one form, so nothing else is compiled for an LLVM.
// The section is `gpupgo_format::llvm::SHIM_SECTION`.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".gpupgo_shim")]
static gpupgo_shim_source: [u8; SHIM.len()] = *SHIM.first_chunk().unwrap();
