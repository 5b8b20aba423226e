//! Atomic instructions that LLVM has made.

use inkwell::values::{AsValueRef, InstructionValue, IntValue, PointerValue};
use llvm_sys::LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd;
use llvm_sys::core::{LLVMGetAtomicRMWBinOp, LLVMIsAAtomicRMWInst};

use super::has_uses;

/// An `atomicrmw add` of 64 bits whose result is not used.
pub struct AtomicAddition<'ctx> {
    pub instruction: InstructionValue<'ctx>,
    pub address: PointerValue<'ctx>,
    pub step: IntValue<'ctx>,
}

impl<'ctx> AtomicAddition<'ctx> {
    pub fn new(instruction: InstructionValue<'ctx>) -> Option<Self> {
        let raw = instruction.as_value_ref();
        // SAFETY: the instruction is live, and its operation is read only if it has one.
        let adds = unsafe {
            !LLVMIsAAtomicRMWInst(raw).is_null()
                && LLVMGetAtomicRMWBinOp(raw) == LLVMAtomicRMWBinOpAdd
        };
        let operand = |index| instruction.get_operand(index)?.value();
        let step: IntValue = (adds && !has_uses(instruction))
            .then(|| operand(1))??
            .try_into()
            .ok()?;
        (step.get_type().get_bit_width() == 64).then_some(Self {
            instruction,
            address: operand(0)?.try_into().ok()?,
            step,
        })
    }
}
