//! Modules, their global variables, and constant addresses in them.

use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue, GlobalValue, IntValue, PointerValue};
use llvm_sys::core::*;

use super::{has_uses, shim};

pub trait ModuleExt<'ctx> {
    fn triple(&self) -> String;
    fn add_constructor(&self, function: FunctionValue<'ctx>, priority: u16);
    fn integer_flag(&self, name: &str) -> Option<u64>;
    /// What `pointer` is a constant offset from, and that offset in bytes.
    fn strip_offset(&self, pointer: PointerValue<'ctx>) -> (PointerValue<'ctx>, i64);
    /// The same, if that is a variable.
    fn locate(&self, pointer: PointerValue<'ctx>) -> Option<(GlobalValue<'ctx>, i64)>;
    /// A value that the integer never exceeds, as an unsigned number.
    fn upper_bound(&self, integer: IntValue<'ctx>) -> u64;
}

impl<'ctx> ModuleExt<'ctx> for Module<'ctx> {
    fn triple(&self) -> String {
        self.get_triple().as_str().to_string_lossy().into_owned()
    }

    fn add_constructor(&self, function: FunctionValue<'ctx>, priority: u16) {
        // SAFETY: the function is live.
        unsafe { shim::gpupgo_add_constructor(function.as_value_ref(), priority.into()) }
    }

    fn integer_flag(&self, name: &str) -> Option<u64> {
        let flag = self.get_flag(name)?;
        let mut value = std::ptr::null_mut();
        // SAFETY: the flag is live. LLVM counts a wrapped constant as a node of one operand, and
        // that is read only if it is an integer.
        unsafe {
            if LLVMIsAValueAsMetadata(flag.as_value_ref()).is_null() {
                return None;
            }
            LLVMGetMDNodeOperands(flag.as_value_ref(), &mut value);
            (!LLVMIsAConstantInt(value).is_null()).then(|| LLVMConstIntGetZExtValue(value))
        }
    }

    fn strip_offset(&self, pointer: PointerValue<'ctx>) -> (PointerValue<'ctx>, i64) {
        let (raw, mut offset) = (pointer.as_value_ref(), 0);
        // SAFETY: the pointer is live, and so is its base, which is a pointer too.
        let base = unsafe {
            PointerValue::new(shim::gpupgo_strip_offset(
                self.as_mut_ptr(),
                raw,
                &mut offset,
            ))
        };
        (base, offset)
    }

    fn locate(&self, pointer: PointerValue<'ctx>) -> Option<(GlobalValue<'ctx>, i64)> {
        let (base, offset) = self.strip_offset(pointer);
        let base = base.as_value_ref();
        // SAFETY: the base is live, and is wrapped only if it is a variable.
        unsafe {
            (!LLVMIsAGlobalVariable(base).is_null()).then(|| (GlobalValue::new(base), offset))
        }
    }

    fn upper_bound(&self, integer: IntValue<'ctx>) -> u64 {
        // SAFETY: the integer is live.
        unsafe { shim::gpupgo_upper_bound(self.as_mut_ptr(), integer.as_value_ref()) }
    }
}

pub trait GlobalExt<'ctx> {
    /// Keeps the global through every optimisation and link.
    fn keep(self);
    /// The constant address so many bytes into the global.
    fn at(self, bytes: u64) -> PointerValue<'ctx>;
    fn is_used(&self) -> bool;
    fn erase_if_unused(self);
    /// Erases the variable, the calls that take it, and the structures that point to it.
    fn erase_with_users(self);
    /// Erases the global, and points its users to `address`.
    fn replace_with(self, address: PointerValue<'ctx>);
}

impl<'ctx> GlobalExt<'ctx> for GlobalValue<'ctx> {
    fn keep(self) {
        // SAFETY: the global is live.
        unsafe { shim::gpupgo_keep(self.as_value_ref()) }
    }

    fn at(self, bytes: u64) -> PointerValue<'ctx> {
        let base = self.as_pointer_value();
        let context = base.get_type().get_context();
        let offset = context.i64_type().const_int(bytes, false);
        // SAFETY: one index suits any element type.
        unsafe { base.const_gep(context.i8_type(), &[offset]) }
    }

    fn is_used(&self) -> bool {
        // SAFETY: the global is live. Only constants that nothing uses are destroyed.
        unsafe { shim::gpupgo_drop_dead_users(self.as_value_ref()) };
        has_uses(*self)
    }

    fn erase_if_unused(self) {
        if !self.is_used() {
            // SAFETY: nothing in the module refers to it.
            unsafe { self.delete() }
        }
    }

    fn erase_with_users(self) {
        // SAFETY: the global is live, and is checked to be a variable.
        unsafe {
            assert!(!LLVMIsAGlobalVariable(self.as_value_ref()).is_null());
            shim::gpupgo_erase_with_users(self.as_value_ref());
        }
    }

    fn replace_with(self, address: PointerValue<'ctx>) {
        self.as_pointer_value().replace_all_uses_with(address);
        self.erase_if_unused();
    }
}
