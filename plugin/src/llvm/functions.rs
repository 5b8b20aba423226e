//! Functions, their blocks and their calls.

use std::ffi::CStr;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::values::{
    AsValueRef, BasicValueEnum, CallSiteValue, FunctionValue, InstructionValue, IntValue,
    PointerValue,
};
use llvm_sys::LLVMTailCallKind;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

use super::{Opcode, has_opcode};
use super::{shim, values};

/// A `call` or an `invoke`.
#[derive(Clone, Copy, Debug)]
pub struct Call<'ctx>(pub InstructionValue<'ctx>);

pub enum Callee<'ctx> {
    Function(FunctionValue<'ctx>),
    Assembly(String),
    Unknown,
}

impl<'ctx> Call<'ctx> {
    /// # Safety
    ///
    /// The value must be live.
    unsafe fn from_raw(value: LLVMValueRef) -> Option<Self> {
        // SAFETY: the value is live, and is wrapped only if it is an instruction.
        unsafe {
            let is_call = !LLVMIsACallInst(value).is_null() || !LLVMIsAInvokeInst(value).is_null();
            is_call.then(|| Self(InstructionValue::new(value)))
        }
    }

    pub fn new(instruction: InstructionValue<'ctx>) -> Option<Self> {
        // SAFETY: the instruction is live.
        unsafe { Self::from_raw(instruction.as_value_ref()) }
    }

    pub fn block(self) -> BasicBlock<'ctx> {
        self.0.get_parent().expect("a call is in a block")
    }

    pub fn caller(self) -> FunctionValue<'ctx> {
        self.block().get_parent().expect("a block is in a function")
    }

    pub fn callee(self) -> Callee<'ctx> {
        // SAFETY: this is a call, and each kind of callee is checked before it is read.
        unsafe {
            let mut callee = LLVMGetCalledValue(self.0.as_value_ref());
            if !LLVMIsAInlineAsm(callee).is_null() {
                let mut size = 0;
                let text = LLVMGetInlineAsmAsmString(callee, &mut size);
                let text = std::slice::from_raw_parts(text.cast(), size);
                return Callee::Assembly(String::from_utf8_lossy(text).into_owned());
            }
            while !LLVMIsAGlobalAlias(callee).is_null() && !is_replaceable(callee) {
                callee = LLVMAliasGetAliasee(callee);
            }
            if LLVMIsAFunction(callee).is_null() {
                return Callee::Unknown;
            }
            FunctionValue::new(callee).map_or(Callee::Unknown, Callee::Function)
        }
    }

    pub fn calls(self, function: FunctionValue<'ctx>) -> bool {
        // SAFETY: this is a call.
        unsafe { LLVMGetCalledValue(self.0.as_value_ref()) == function.as_value_ref() }
    }

    pub fn argument(self, index: u32) -> BasicValueEnum<'ctx> {
        let operand = self
            .0
            .get_operand(index)
            .and_then(|operand| operand.value());
        operand.expect("the callee's type has this parameter")
    }

    /// `callee` must have the type of the present one.
    pub fn set_callee(self, callee: FunctionValue<'ctx>) {
        let last = self.0.get_num_operands() - 1;
        self.0
            .set_operand(last, callee.as_global_value().as_pointer_value());
    }

    fn tail_kind(self) -> Option<LLVMTailCallKind> {
        let raw = self.0.as_value_ref();
        // SAFETY: the kind is read only of a `call`.
        unsafe { (!LLVMIsACallInst(raw).is_null()).then(|| LLVMGetTailCallKind(raw)) }
    }

    /// Whether the back end may turn the call into a jump.
    pub fn is_tail(self) -> bool {
        self.tail_kind() == Some(LLVMTailCallKind::LLVMTailCallKindTail)
            && self.0.get_next_instruction().is_some_and(is_return)
            && matches!(self.callee(), Callee::Function(callee) if callee.has_body())
    }

    pub fn must_be_tail(self) -> bool {
        self.tail_kind() == Some(LLVMTailCallKind::LLVMTailCallKindMustTail)
    }

    /// Whether the call itself has one of LLVM's own attributes, or a string attribute.
    pub fn has_attribute(self, name: &str) -> bool {
        let site = self.site();
        let found = match Attribute::get_named_enum_kind_id(name) {
            0 => site.get_string_attribute(AttributeLoc::Function, name),
            kind => site.get_enum_attribute(AttributeLoc::Function, kind),
        };
        found.is_some()
    }

    /// Adds one of those. Only a string attribute takes the value.
    pub fn set_attribute(self, name: &str, value: &str) {
        let context = self.block().get_context();
        let attribute = match Attribute::get_named_enum_kind_id(name) {
            0 => context.create_string_attribute(name, value),
            kind => context.create_enum_attribute(kind, 0),
        };
        self.site().add_attribute(AttributeLoc::Function, attribute);
    }

    pub fn remove_attribute(self, name: &str) {
        match Attribute::get_named_enum_kind_id(name) {
            0 => (self.site()).remove_string_attribute(AttributeLoc::Function, name),
            kind => (self.site()).remove_enum_attribute(AttributeLoc::Function, kind),
        }
    }

    fn site(self) -> CallSiteValue<'ctx> {
        // SAFETY: this is a call.
        unsafe { CallSiteValue::new(self.0.as_value_ref()) }
    }

    /// Inlines the call where LLVM can. Either way, the handle is spent.
    pub fn inline(self) {
        // SAFETY: this is a call.
        unsafe { shim::gpupgo_inline(self.0.as_value_ref()) }
    }
}

/// Whether the linker may put a different definition in the global's place.
///
/// # Safety
///
/// The value must be a live global.
unsafe fn is_replaceable(global: LLVMValueRef) -> bool {
    use llvm_sys::LLVMLinkage::{LLVMLinkOnceAnyLinkage, LLVMWeakAnyLinkage};
    // SAFETY: the caller's promise.
    let linkage = unsafe { LLVMGetLinkage(global) };
    matches!(linkage, LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage)
}

fn is_return(instruction: InstructionValue) -> bool {
    // SAFETY: the instruction is live.
    !unsafe { LLVMIsAReturnInst(instruction.as_value_ref()) }.is_null()
}

/// Makes the function of `only_return` take one more argument for each count, in place of its first
/// value, and return its second before the function's own result. Returns the new function that has
/// the body and the callers. The old one is left as a call of the new.
pub fn add_results<'ctx>(
    only_return: InstructionValue<'ctx>,
    counts: &[(IntValue<'ctx>, IntValue<'ctx>)],
) -> FunctionValue<'ctx> {
    let function = only_return.get_parent().and_then(BasicBlock::get_parent);
    assert!(is_return(only_return) && function.is_some_and(|f| f.can_add_results(u64::MAX)));
    assert!(
        counts
            .iter()
            .all(|(initial, _)| initial.as_instruction().is_some())
    );
    let raw = counts
        .iter()
        .map(|(initial, last)| (initial.as_value_ref(), last.as_value_ref()));
    let (initial, last): (Vec<_>, Vec<_>) = raw.unzip();
    let only_return = only_return.as_value_ref();
    // SAFETY: the values are live, and were just checked.
    let new = unsafe {
        FunctionValue::new(shim::gpupgo_add_results(
            only_return,
            initial.as_ptr(),
            last.as_ptr(),
            counts.len(),
        ))
    };
    new.expect("the shim makes a function")
}

/// If a count that [`add_results`] added is only added to an earlier value, has the callee do that.
pub fn add_in_callee(result: IntValue) {
    let raw = result.as_value_ref();
    // SAFETY: the value is live, and is checked to be an `extractvalue`.
    unsafe {
        assert!(!LLVMIsAExtractValueInst(raw).is_null());
        shim::gpupgo_add_in_callee(raw);
    }
}

/// The first instruction that code can be put before.
pub fn start_of(block: BasicBlock) -> InstructionValue {
    let leading = [Opcode::LLVMPHI, Opcode::LLVMAlloca, Opcode::LLVMLandingPad];
    let mut instructions = block.get_instructions();
    let first = instructions.find(|&this| !leading.iter().any(|&it| has_opcode(this, it)));
    first.expect("a block has a terminator")
}

/// Its instructions.
pub fn size_of_block(block: BasicBlock) -> usize {
    block.get_instructions().count()
}

pub fn successors(block: BasicBlock) -> Vec<BasicBlock> {
    let terminator = block.get_terminator().expect("a block has a terminator");
    let raw = terminator.as_value_ref();
    // SAFETY: this is a terminator, and the indices are below its count.
    unsafe {
        let indices = 0..LLVMGetNumSuccessors(raw);
        (indices.filter_map(|index| BasicBlock::new(LLVMGetSuccessor(raw, index)))).collect()
    }
}

pub trait FunctionExt<'ctx>: Copy {
    fn name(self) -> String;
    fn has_body(self) -> bool;
    /// Whether the body that runs may be one that this module does not have.
    fn may_be_replaced(self) -> bool;
    fn is_intrinsic(self) -> bool;
    /// The calls in the function, in the order of its text.
    fn calls(self) -> Vec<Call<'ctx>>;
    /// The calls of the function.
    fn call_sites(self) -> Vec<Call<'ctx>>;
    fn has_address_taken(self) -> bool;
    /// Whether [`add_results`] can take it, and its own result has at most so many bytes.
    fn can_add_results(self, most_bytes: u64) -> bool;
    /// The most 32-bit words that its values take at one time, perhaps but for those that all lanes share.
    fn live_words(self, divergent_only: bool) -> u32;
    fn has_attribute(self, name: &str) -> bool;
    /// The value of one of LLVM's own attributes.
    fn number_attribute(self, name: &str) -> Option<u64>;
    fn string_attribute(self, name: &str) -> Option<String>;
    /// Adds one of LLVM's own attributes.
    fn set_attribute(self, name: &str, value: u64);
    fn set_string_attribute(self, name: &str, value: &str);
    /// Removes one of LLVM's own attributes, or a string attribute.
    fn remove_attribute(self, name: &str);
    fn take_processor_of(self, other: FunctionValue);
    /// The blocks that end in `ret`.
    fn returning_blocks(self) -> Vec<BasicBlock<'ctx>>;
    /// Moves the static allocas to the very top, since one past a split would become dynamic.
    fn gather_allocas(self);
    /// Turns allocas that are only loaded and stored into SSA values.
    fn allocas_to_registers(self, allocas: &[PointerValue<'ctx>]);
    fn erase_if_unused(self);
}

impl<'ctx> FunctionExt<'ctx> for FunctionValue<'ctx> {
    fn name(self) -> String {
        self.get_name().to_string_lossy().into_owned()
    }

    fn has_body(self) -> bool {
        self.get_first_basic_block().is_some()
    }

    fn may_be_replaced(self) -> bool {
        // SAFETY: a function is a global.
        !self.has_body() || unsafe { is_replaceable(self.as_value_ref()) }
    }

    fn is_intrinsic(self) -> bool {
        self.get_name().to_bytes().starts_with(b"llvm.")
    }

    fn calls(self) -> Vec<Call<'ctx>> {
        let blocks = self.get_basic_block_iter();
        let instructions = blocks.flat_map(BasicBlock::get_instructions);
        instructions.filter_map(Call::new).collect()
    }

    fn call_sites(self) -> Vec<Call<'ctx>> {
        let users = values::users(self.as_value_ref()).into_iter();
        // SAFETY: the users of a live value are live.
        let calls = users.filter_map(|user| unsafe { Call::from_raw(user) });
        calls.filter(|call| call.calls(self)).collect()
    }

    fn has_address_taken(self) -> bool {
        values::users(self.as_value_ref()).len() != self.call_sites().len()
    }

    fn can_add_results(self, most_bytes: u64) -> bool {
        // SAFETY: the function is live.
        unsafe { shim::gpupgo_can_add_results(self.as_value_ref(), most_bytes) }
    }

    fn live_words(self, divergent_only: bool) -> u32 {
        assert!(self.has_body());
        // SAFETY: the function has a body.
        unsafe { shim::gpupgo_live_words(self.as_value_ref(), divergent_only) }
    }

    fn has_attribute(self, name: &str) -> bool {
        let kind = Attribute::get_named_enum_kind_id(name);
        (self.get_enum_attribute(AttributeLoc::Function, kind)).is_some()
    }

    fn number_attribute(self, name: &str) -> Option<u64> {
        let kind = Attribute::get_named_enum_kind_id(name);
        Some(
            self.get_enum_attribute(AttributeLoc::Function, kind)?
                .get_enum_value(),
        )
    }

    fn string_attribute(self, name: &str) -> Option<String> {
        let attribute = self.get_string_attribute(AttributeLoc::Function, name)?;
        let value: &CStr = attribute.get_string_value();
        Some(value.to_string_lossy().into_owned())
    }

    fn set_attribute(self, name: &str, value: u64) {
        let kind = Attribute::get_named_enum_kind_id(name);
        let attribute = (self.get_type().get_context()).create_enum_attribute(kind, value);
        self.add_attribute(AttributeLoc::Function, attribute);
    }

    fn set_string_attribute(self, name: &str, value: &str) {
        let attribute = (self.get_type().get_context()).create_string_attribute(name, value);
        self.add_attribute(AttributeLoc::Function, attribute);
    }

    fn remove_attribute(self, name: &str) {
        match Attribute::get_named_enum_kind_id(name) {
            0 => self.remove_string_attribute(AttributeLoc::Function, name),
            kind => self.remove_enum_attribute(AttributeLoc::Function, kind),
        }
    }

    fn take_processor_of(self, other: FunctionValue) {
        for name in ["target-cpu", "target-features"] {
            if let Some(value) = other.string_attribute(name) {
                self.set_string_attribute(name, &value);
            }
        }
    }

    fn returning_blocks(self) -> Vec<BasicBlock<'ctx>> {
        let blocks = self.get_basic_block_iter();
        (blocks.filter(|block| block.get_terminator().is_some_and(is_return))).collect()
    }

    fn gather_allocas(self) {
        assert!(self.has_body());
        // SAFETY: the function has an entry block.
        unsafe { shim::gpupgo_gather_allocas(self.as_value_ref()) }
    }

    fn allocas_to_registers(self, allocas: &[PointerValue<'ctx>]) {
        let raw: Vec<_> = allocas.iter().map(AsValueRef::as_value_ref).collect();
        // SAFETY: the values are live, and are checked to be allocas.
        unsafe {
            assert!(raw.iter().all(|&value| !LLVMIsAAllocaInst(value).is_null()));
            shim::gpupgo_allocas_to_registers(self.as_value_ref(), raw.as_ptr(), raw.len());
        }
    }

    fn erase_if_unused(self) {
        if !values::has_uses(self) {
            // SAFETY: nothing in the module refers to it.
            unsafe { self.delete() }
        }
    }
}
