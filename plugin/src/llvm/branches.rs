//! Branches, their places in the source, and what LLVM proves about their conditions.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue, IntValue};
use llvm_sys::core::*;

use super::{Call, Frame, FunctionExt, shim, successors};

/// A conditional `br`, or a `switch`.
#[derive(Clone, Copy)]
pub struct Fork<'ctx> {
    pub terminator: InstructionValue<'ctx>,
    pub condition: IntValue<'ctx>,
}

impl<'ctx> Fork<'ctx> {
    pub fn ending(block: BasicBlock<'ctx>) -> Option<Self> {
        let terminator = block.get_terminator()?;
        if successors(block).len() < 2 || Call::new(terminator).is_some() {
            return None;
        }
        let condition = terminator.get_operand(0)?.value()?.try_into().ok()?;
        Some(Self {
            terminator,
            condition,
        })
    }

    /// The successor that just those lanes take whose `step` is 1, while it is 0 in the others.
    pub fn arm_where(self, step: IntValue<'ctx>) -> Option<usize> {
        // SAFETY: both values are live, and the second is a terminator with a condition.
        unsafe { shim::gpupgo_arm_where(step.as_value_ref(), self.terminator.as_value_ref()) }
            .try_into()
            .ok()
    }

    /// For a switch, the value that leads to each successor but the first, which is the default.
    pub fn cases(self) -> Option<Vec<IntValue<'ctx>>> {
        let raw = self.terminator.as_value_ref();
        // SAFETY: the instruction is checked to be a switch, and the indices are those of its cases.
        unsafe {
            let value = |case| IntValue::new(shim::gpupgo_case_value(raw, case));
            let cases = || (0..LLVMGetNumSuccessors(raw) - 1).map(value).collect();
            (!LLVMIsASwitchInst(raw).is_null()).then(cases)
        }
    }
}

#[derive(Default)]
pub struct Location {
    pub file: Vec<u8>,
    pub line: u32,
    pub column: u32,
}

impl Location {
    pub(super) fn new(directory: &[u8], name: &[u8], line: u32, column: u32) -> Self {
        let file = if directory.is_empty() || name.starts_with(b"/") {
            name.to_vec()
        } else {
            let name = name.strip_prefix(b"./").unwrap_or(name);
            [directory.strip_suffix(b"/").unwrap_or(directory), name].join(&b'/')
        };
        Self { file, line, column }
    }

    /// Where the instruction was written, which for inlined code is in the callee.
    pub fn of(instruction: InstructionValue) -> Option<Self> {
        Some(Frame::of(instruction)?.read().0).filter(|it| it.line != 0)
    }
}

pub fn forbid_peeling(function: FunctionValue) {
    assert!(function.has_body());
    // SAFETY: the function has a body.
    unsafe { shim::gpupgo_forbid_peeling(function.as_value_ref()) }
}

/// For each instruction of `function` in `users`, whether LLVM proves that the lanes that run it
/// together agree on its first operand.
pub fn have_uniform_operand<'ctx>(
    function: FunctionValue<'ctx>,
    users: &[InstructionValue<'ctx>],
) -> Vec<bool> {
    assert!(function.has_body());
    let raw = Vec::from_iter(users.iter().map(AsValueRef::as_value_ref));
    let mut uniform = vec![false; raw.len()];
    let function = function.as_value_ref();
    // SAFETY: the values are live, and both arrays have this length.
    unsafe { shim::gpupgo_find_uniform(function, raw.as_ptr(), raw.len(), uniform.as_mut_ptr()) };
    uniform
}
