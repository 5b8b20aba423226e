//! NVPTX's launch bounds up to LLVM 20, which has them in metadata. Later, both of these do nothing.

use std::ffi::CStr;

use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue};

use super::shim;

/// Gives kernels the calling convention and the attributes that a later LLVM would.
pub fn read_annotations(module: &Module) {
    // SAFETY: the module is live.
    unsafe { shim::gpupgo_read_annotations(module.as_mut_ptr()) }
}

/// Another function may take the kernel's place in the module, so its handle is no longer valid.
pub fn annotate(kernel: FunctionValue, key: &CStr, number: u32) {
    // SAFETY: the function is live, and the key is a C string.
    unsafe { shim::gpupgo_annotate(kernel.as_value_ref(), key.as_ptr(), number) }
}
