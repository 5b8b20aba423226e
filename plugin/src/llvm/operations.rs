//! What an instruction does, and where it was written.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use gpupgo_plan::cost::Operation;
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue, IntValue};
use llvm_sys::core::{LLVMGetNumOperands, LLVMGetOperand, LLVMIsAInstruction};

use super::{Location, have_uniform_operand, shim, values};

pub trait InstructionExt<'ctx>: Copy {
    /// All but what depends on its neighbours.
    fn operation(self) -> Operation<'ctx>;
    /// Whether it may be fused with another operation on floating-point numbers.
    fn may_contract(self) -> bool;
    /// Whether it matters even if its result is not used.
    fn has_effects(self) -> bool;
    /// One for each use.
    fn users(self) -> Vec<Self>;
    /// Those of its operands that are instructions.
    fn sources(self) -> Vec<Self>;
    /// Whether it closes a loop of the source that is being compiled, and not one of a library.
    fn closes_written_loop(self) -> bool;
}

fn read<'ctx>(instruction: InstructionValue<'ctx>) -> shim::Operation {
    let mut read = MaybeUninit::uninit();
    // SAFETY: the instruction is live, and the shim sets every field.
    unsafe {
        shim::gpupgo_read_operation(instruction.as_value_ref(), read.as_mut_ptr());
        read.assume_init()
    }
}

impl<'ctx> InstructionExt<'ctx> for InstructionValue<'ctx> {
    fn operation(self) -> Operation<'ctx> {
        let read = read(self);
        Operation {
            // SAFETY: LLVM's names of opcodes and intrinsics are constants.
            name: str::from_utf8(unsafe { read.name.bytes() }).unwrap_or_default(),
            bits: read.bits,
            elements: read.elements,
            is_float: read.is_float,
            is_approximate: read.is_approximate,
            constant: read.has_constant.then_some(read.constant),
            variables: read.variables,
            ..Operation::default()
        }
    }

    fn may_contract(self) -> bool {
        read(self).may_contract
    }

    fn has_effects(self) -> bool {
        read(self).has_effects
    }

    fn users(self) -> Vec<Self> {
        let users = values::users(self.as_value_ref()).into_iter();
        // SAFETY: only instructions use one.
        users.map(|user| unsafe { Self::new(user) }).collect()
    }

    fn sources(self) -> Vec<Self> {
        let raw = self.as_value_ref();
        // SAFETY: the indices are below the count, and only instructions are wrapped.
        unsafe {
            let operands = (0..LLVMGetNumOperands(raw)).map(|it| LLVMGetOperand(raw, it as u32));
            let instructions = operands.filter(|&it| !LLVMIsAInstruction(it).is_null());
            instructions.map(|it| Self::new(it)).collect()
        }
    }

    fn closes_written_loop(self) -> bool {
        // SAFETY: the instruction is live.
        unsafe { shim::gpupgo_is_written_loop(self.as_value_ref()) }
    }
}

/// The atomics whose lanes all name one address, and whose operands the back end will first reduce to one.
pub fn reduced_atomics(function: FunctionValue<'_>) -> HashSet<InstructionValue<'_>> {
    let all = function
        .get_basic_block_iter()
        .flat_map(|it| it.get_instructions());
    let atomics = Vec::from_iter(all.filter(|&it| read(it).is_reducible));
    if atomics.is_empty() {
        return HashSet::new();
    }
    let answers = have_uniform_operand(function, &atomics)
        .into_iter()
        .zip(atomics);
    answers.filter(|it| it.0).map(|it| it.1).collect()
}

/// The predicate and the constant, if the condition compares with one.
pub fn comparison(condition: IntValue<'_>) -> Option<(&str, f64)> {
    let (mut predicate, mut limit) = (MaybeUninit::uninit(), 0.0);
    // SAFETY: the value is live. The shim sets the predicate, to a constant text, if it succeeds.
    unsafe {
        shim::gpupgo_read_comparison(condition.as_value_ref(), predicate.as_mut_ptr(), &mut limit)
            .then_some(())?;
        Some((str::from_utf8(predicate.assume_init().bytes()).ok()?, limit))
    }
}

/// A debug location: a place in the source, within the calls that were inlined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame<'ctx>(NonNull<shim::Location>, PhantomData<&'ctx ()>);

impl<'ctx> Frame<'ctx> {
    pub fn of(instruction: InstructionValue<'ctx>) -> Option<Self> {
        // SAFETY: the instruction is live.
        Self::new(unsafe { shim::gpupgo_location(instruction.as_value_ref()) })
    }

    pub fn of_function(function: FunctionValue<'ctx>) -> Option<Self> {
        // SAFETY: the function is live.
        Self::new(unsafe { shim::gpupgo_location(function.as_value_ref()) })
    }

    fn new(raw: *mut shim::Location) -> Option<Self> {
        Some(Self(NonNull::new(raw)?, PhantomData))
    }

    /// Its place, whose line is 0 if the optimiser merged several, and the call that it was inlined at.
    pub fn read(self) -> (Location, Option<Self>) {
        let mut frame = MaybeUninit::uninit();
        // SAFETY: the context owns the location and its texts, and the shim sets every field.
        unsafe {
            shim::gpupgo_read_location(self.0.as_ptr(), frame.as_mut_ptr());
            let frame = frame.assume_init();
            let (directory, file) = (frame.directory.bytes(), frame.file.bytes());
            let location = Location::new(directory, file, frame.line, frame.column);
            (location, Self::new(frame.caller))
        }
    }
}
