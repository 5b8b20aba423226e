//! Questions about any value, which inkwell only answers for the kinds that it knows.

use std::ffi::c_uint;

use inkwell::values::{AsValueRef, BasicValueEnum, InstructionValue};
use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

unsafe extern "C" {
    #[link_name = "LLVMGetInstructionOpcode"]
    fn opcode_number(instruction: LLVMValueRef) -> c_uint;
}

/// A later LLVM has opcodes that Rust's enumeration lacks, so this compares numbers.
pub fn has_opcode(instruction: InstructionValue, opcode: LLVMOpcode) -> bool {
    // SAFETY: the instruction is live.
    unsafe { opcode_number(instruction.as_value_ref()) == opcode as c_uint }
}

pub fn has_uses(value: impl AsValueRef) -> bool {
    // SAFETY: the value is live.
    !unsafe { LLVMGetFirstUse(value.as_value_ref()) }.is_null()
}

/// The user of each use of `value`.
pub(super) fn users(value: LLVMValueRef) -> Vec<LLVMValueRef> {
    let mut users = Vec::new();
    // SAFETY: the value is live, and nothing changes its uses during the walk.
    unsafe {
        let mut this = LLVMGetFirstUse(value);
        while !this.is_null() {
            users.push(LLVMGetUser(this));
            this = LLVMGetNextUse(this);
        }
    }
    users
}

/// The value, if it is a plain integer constant of at most 64 bits.
pub fn constant_u64(value: BasicValueEnum) -> Option<u64> {
    let raw = value.as_value_ref();
    let fits =
        matches!(value, BasicValueEnum::IntValue(int) if int.get_type().get_bit_width() <= 64);
    // SAFETY: the value is live, and is read only if it is a ConstantInt that fits.
    unsafe { (fits && !LLVMIsAConstantInt(raw).is_null()).then(|| LLVMConstIntGetZExtValue(raw)) }
}

/// The value, if it is a constant array of bytes that are not all zero.
pub fn constant_bytes(value: BasicValueEnum) -> Option<Vec<u8>> {
    let raw = value.as_value_ref();
    let mut size = 0;
    // SAFETY: the value is live and is checked to be a string, whose bytes its context owns.
    unsafe {
        if LLVMIsAConstantDataArray(raw).is_null() || LLVMIsConstantString(raw) == 0 {
            return None;
        }
        let bytes = LLVMGetAsString(raw, &mut size);
        Some(std::slice::from_raw_parts(bytes.cast(), size).to_vec())
    }
}

/// The elements of a constant array or structure. Any other value has none.
pub fn constant_elements(value: BasicValueEnum) -> Vec<BasicValueEnum> {
    if !value.is_array_value() && !value.is_struct_value() {
        return Vec::new();
    }
    let raw = value.as_value_ref();
    // SAFETY: elements are asked only of a constant, and past the last one LLVM returns null.
    let element = |index| unsafe {
        let element = (LLVMIsConstant(raw) != 0).then(|| LLVMGetAggregateElement(raw, index))?;
        (!element.is_null()).then(|| BasicValueEnum::new(element))
    };
    (0..).map_while(element).collect()
}
