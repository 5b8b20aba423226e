//! Inserts integer code and structured control flow before an instruction.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::ContextRef;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicTypeEnum, IntType};
use inkwell::values::{
    AnyValue, AsValueRef, BasicMetadataValueEnum, CallSiteValue, FunctionValue, InstructionValue,
    IntValue, PointerValue,
};
use inkwell::{AtomicOrdering, AtomicRMWBinOp, IntPredicate};
use llvm_sys::core::{LLVMGetSyncScopeID, LLVMSetAtomicSyncScopeID};

use super::{Call, FunctionExt, shim};

/// `memory(inaccessiblemem: readwrite)`: no load or store of the program's has to wait for a call.
pub const ONLY_INACCESSIBLE_MEMORY: u64 = 0b11 << 2;

/// The weights that `__builtin_expect` gives.
const RARELY: [u32; 2] = [1, 2000];

/// Emits into one function. [`Self::finish`] must be the last call.
pub struct Emit<'m, 'ctx> {
    pub module: &'m Module<'ctx>,
    pub context: ContextRef<'ctx>,
    builder: Builder<'ctx>,
    anchor: InstructionValue<'ctx>,
    variables: Vec<PointerValue<'ctx>>,
}

/// An integer that can be assigned. It ends up as SSA values, never in memory.
#[derive(Clone, Copy)]
pub struct Variable<'ctx> {
    address: PointerValue<'ctx>,
    pub ty: IntType<'ctx>,
}

fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("the builder is positioned and the operands fit")
}

fn function_of(instruction: InstructionValue) -> FunctionValue {
    let function = instruction.get_parent().and_then(BasicBlock::get_parent);
    function.expect("the instruction is in a function")
}

macro_rules! binary {
    ($($name:ident => $build:ident),*) => {$(
        pub fn $name(&self, a: IntValue<'ctx>, b: impl Operand<'ctx>) -> IntValue<'ctx> {
            built(self.builder.$build(a, b.like(a), ""))
        }
    )*};
}

/// A value, or a number that takes the other operand's type.
pub trait Operand<'ctx> {
    fn like(self, other: IntValue<'ctx>) -> IntValue<'ctx>;
}

impl<'ctx> Operand<'ctx> for IntValue<'ctx> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'ctx> Operand<'ctx> for u64 {
    fn like(self, other: IntValue<'ctx>) -> IntValue<'ctx> {
        let ty = other.get_type();
        ty.const_int(self & (u64::MAX >> (64 - ty.get_bit_width())), false)
    }
}

impl<'m, 'ctx> Emit<'m, 'ctx> {
    pub fn before(module: &'m Module<'ctx>, anchor: InstructionValue<'ctx>) -> Self {
        let context = module.get_context();
        let mut this = Self {
            module,
            context,
            builder: context.create_builder(),
            anchor,
            variables: Vec::new(),
        };
        this.move_before(anchor);
        this
    }

    /// Gives a declaration a body, and emits into it. If it has a result, that is 0 for a start.
    pub fn body_of(module: &'m Module<'ctx>, function: FunctionValue<'ctx>) -> Self {
        let context = module.get_context();
        let builder = context.create_builder();
        builder.position_at_end(context.append_basic_block(function, "entry"));
        let zero = (function.get_type().get_return_type()).map(BasicTypeEnum::const_zero);
        let end = built(builder.build_return(zero.as_ref().map(|zero| zero as _)));
        Self::before(module, end)
    }

    /// Sets the result of a [`Self::body_of`].
    pub fn give(self, result: IntValue<'ctx>) {
        self.anchor.set_operand(0, result);
        self.finish();
    }

    /// What is emitted next also takes the instruction's debug location.
    pub fn move_before(&mut self, anchor: InstructionValue<'ctx>) {
        self.anchor = anchor;
        self.builder.position_before(&anchor);
    }

    pub fn finish(self) {
        if let Some(first) = self
            .variables
            .first()
            .and_then(|first| first.as_instruction())
        {
            function_of(first).allocas_to_registers(&self.variables);
        }
    }

    pub fn i1(&self, value: bool) -> IntValue<'ctx> {
        self.context.bool_type().const_int(value.into(), false)
    }

    pub fn i32(&self, value: u32) -> IntValue<'ctx> {
        self.context.i32_type().const_int(value.into(), false)
    }

    pub fn i64(&self, value: u64) -> IntValue<'ctx> {
        self.context.i64_type().const_int(value, false)
    }

    binary!(add => build_int_add, sub => build_int_sub, mul => build_int_mul, and => build_and,
        or => build_or, xor => build_xor, shl => build_left_shift);

    pub fn lshr(&self, a: IntValue<'ctx>, b: impl Operand<'ctx>) -> IntValue<'ctx> {
        built(self.builder.build_right_shift(a, b.like(a), false, ""))
    }

    pub fn not(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        built(self.builder.build_not(a, ""))
    }

    pub fn compare(
        &self,
        a: IntValue<'ctx>,
        predicate: IntPredicate,
        b: impl Operand<'ctx>,
    ) -> IntValue<'ctx> {
        built(self.builder.build_int_compare(predicate, a, b.like(a), ""))
    }

    pub fn is_nonzero(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        self.compare(a, IntPredicate::NE, 0)
    }

    pub fn select(
        &self,
        condition: IntValue<'ctx>,
        yes: IntValue<'ctx>,
        no: impl Operand<'ctx>,
    ) -> IntValue<'ctx> {
        built(self.builder.build_select(condition, yes, no.like(yes), "")).into_int_value()
    }

    /// Zero-extends or truncates.
    pub fn resize(&self, a: IntValue<'ctx>, ty: IntType<'ctx>) -> IntValue<'ctx> {
        built(self.builder.build_int_cast_sign_flag(a, ty, false, ""))
    }

    pub fn to_i32(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        self.resize(a, self.context.i32_type())
    }

    pub fn to_i64(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        self.resize(a, self.context.i64_type())
    }

    /// The bits set, as an `i32`.
    pub fn count_ones(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        self.to_i32(self.intrinsic("llvm.ctpop", &[a.get_type()], &[a]))
    }

    /// The number of the lowest bit that is set, as an `i32`. One must be.
    pub fn lowest_bit(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        self.to_i32(self.intrinsic("llvm.cttz", &[a.get_type()], &[a, self.i1(true)]))
    }

    /// The same for the highest, or -1 if none is set.
    pub fn highest_bit(&self, a: IntValue<'ctx>) -> IntValue<'ctx> {
        let zeros = self.intrinsic("llvm.ctlz", &[a.get_type()], &[a, self.i1(false)]);
        self.sub(
            self.i32(a.get_type().get_bit_width() - 1),
            self.to_i32(zeros),
        )
    }

    /// Unsigned.
    pub fn min(&self, a: IntValue<'ctx>, b: impl Operand<'ctx>) -> IntValue<'ctx> {
        self.intrinsic("llvm.umin", &[a.get_type()], &[a, b.like(a)])
    }

    /// Calls an intrinsic that tells something of a flat pointer.
    pub fn ask(&self, name: &str, pointer: PointerValue<'ctx>) -> IntValue<'ctx> {
        let call = self.call(self.declaration(name, &[]), &[pointer.into()]);
        call.0.as_any_value_enum().into_int_value()
    }

    /// Calls an intrinsic that takes and returns integers.
    pub fn intrinsic(
        &self,
        name: &str,
        overloads: &[IntType<'ctx>],
        arguments: &[IntValue<'ctx>],
    ) -> IntValue<'ctx> {
        let call = self.call_intrinsic(name, overloads, arguments);
        call.try_as_basic_value().unwrap_basic().into_int_value()
    }

    /// Calls one that returns nothing.
    pub fn perform(&self, name: &str, arguments: &[IntValue<'ctx>]) {
        self.call_intrinsic(name, &[], arguments);
    }

    fn call_intrinsic(
        &self,
        name: &str,
        overloads: &[IntType<'ctx>],
        arguments: &[IntValue<'ctx>],
    ) -> CallSiteValue<'ctx> {
        let arguments: Vec<_> = arguments.iter().map(|&value| value.into()).collect();
        built((self.builder).build_call(self.declaration(name, overloads), &arguments, ""))
    }

    /// Some intrinsics have overloads only in later versions of LLVM.
    fn declaration(&self, name: &str, overloads: &[IntType<'ctx>]) -> FunctionValue<'ctx> {
        let declare = |intrinsic: Intrinsic| {
            let overloads = overloads.iter().filter(|_| intrinsic.is_overloaded());
            let overloads: Vec<BasicTypeEnum> = overloads.map(|&ty| ty.into()).collect();
            intrinsic.get_declaration(self.module, &overloads)
        };
        (Intrinsic::find(name).and_then(declare)).unwrap_or_else(|| panic!("LLVM has no {name}"))
    }

    pub fn call(
        &self,
        function: FunctionValue<'ctx>,
        arguments: &[BasicMetadataValueEnum<'ctx>],
    ) -> Call<'ctx> {
        let call = built(self.builder.build_call(function, arguments, ""));
        // SAFETY: a call is an instruction.
        Call(unsafe { InstructionValue::new(call.as_value_ref()) })
    }

    /// An integer member of the structure that the call returns.
    pub fn result(&self, call: Call<'ctx>, index: u32) -> IntValue<'ctx> {
        let results = call.0.as_any_value_enum().into_struct_value();
        built(self.builder.build_extract_value(results, index, "")).into_int_value()
    }

    /// The value, passed through empty inline assembly, so that the compiler knows nothing of it.
    pub fn opaque(&self, value: IntValue<'ctx>, constraints: &str) -> IntValue<'ctx> {
        self.assembly("", constraints, &[value])
    }

    /// Inline assembly with no side effect, whose result has the type of its first operand.
    pub fn assembly(
        &self,
        text: &str,
        constraints: &str,
        operands: &[IntValue<'ctx>],
    ) -> IntValue<'ctx> {
        let pure = [("memory", 0), ("willreturn", 0)];
        let result = Some(operands[0].get_type());
        let call = self.call_assembly([text, constraints], result, operands, &pure);
        call.try_as_basic_value().unwrap_basic().into_int_value()
    }

    /// Inline assembly that writes only memory of our own.
    pub fn writing_assembly(&self, text: &str, constraints: &str, operands: &[IntValue<'ctx>]) {
        let writes = [("memory", ONLY_INACCESSIBLE_MEMORY), ("willreturn", 0)];
        self.call_assembly([text, constraints], None, operands, &writes);
    }

    /// Inline assembly whose result depends on which lanes run it.
    pub fn convergent_assembly(
        &self,
        text: &str,
        constraints: &str,
        result: IntType<'ctx>,
        operands: &[IntValue<'ctx>],
    ) -> IntValue<'ctx> {
        let talks = [("convergent", 0), ("memory", ONLY_INACCESSIBLE_MEMORY)];
        let call = self.call_assembly([text, constraints], Some(result), operands, &talks);
        call.try_as_basic_value().unwrap_basic().into_int_value()
    }

    fn call_assembly(
        &self,
        template: [&str; 2],
        result: Option<IntType<'ctx>>,
        operands: &[IntValue<'ctx>],
        attributes: &[(&str, u64)],
    ) -> CallSiteValue<'ctx> {
        let types = Vec::from_iter(operands.iter().map(|operand| operand.get_type().into()));
        let ty = match result {
            Some(result) => result.fn_type(&types, false),
            None => self.context.void_type().fn_type(&types, false),
        };
        let [text, constraints] = template.map(str::to_owned);
        let has_effects = !attributes.contains(&("memory", 0));
        let assembly = (self.context).create_inline_asm(
            ty,
            text,
            constraints,
            has_effects,
            false,
            None,
            false,
        );
        let operands = Vec::from_iter(operands.iter().map(|&operand| operand.into()));
        let call = built((self.builder).build_indirect_call(ty, assembly, &operands, ""));
        for &(name, value) in attributes.iter().chain(&[("nounwind", 0)]) {
            let kind = Attribute::get_named_enum_kind_id(name);
            let attribute = self.context.create_enum_attribute(kind, value);
            call.add_attribute(AttributeLoc::Function, attribute);
        }
        call
    }

    pub fn copy(&self, instruction: InstructionValue<'ctx>) -> InstructionValue<'ctx> {
        let copy = instruction.explicit_clone();
        self.builder.insert_instruction(&copy, None);
        copy
    }

    /// A narrower integer takes the low bits.
    pub fn address(&self, pointer: PointerValue<'ctx>, ty: IntType<'ctx>) -> IntValue<'ctx> {
        built(self.builder.build_ptr_to_int(pointer, ty, ""))
    }

    pub fn is_present(&self, weak: FunctionValue<'ctx>) -> IntValue<'ctx> {
        self.is_given(weak.as_global_value().as_pointer_value())
    }

    pub fn is_given(&self, address: PointerValue<'ctx>) -> IntValue<'ctx> {
        built(self.builder.build_is_not_null(address, ""))
    }

    pub fn in_space(&self, pointer: PointerValue<'ctx>, space: u16) -> PointerValue<'ctx> {
        let ty = self.context.ptr_type(space.into());
        built(self.builder.build_address_space_cast(pointer, ty, ""))
    }

    /// `bytes` is unsigned.
    pub fn offset(&self, pointer: PointerValue<'ctx>, bytes: IntValue<'ctx>) -> PointerValue<'ctx> {
        let (byte, index) = (self.context.i8_type(), self.to_i64(bytes));
        // SAFETY: one index suits any element type.
        built(unsafe { self.builder.build_gep(byte, pointer, &[index], "") })
    }

    pub fn load_i32(&self, pointer: PointerValue<'ctx>) -> IntValue<'ctx> {
        built(
            self.builder
                .build_load(self.context.i32_type(), pointer, ""),
        )
        .into_int_value()
    }

    /// Gives the function a frame of so many bytes.
    pub fn occupy_stack(&self, bytes: u32) {
        let words = self.context.i64_type().array_type(bytes.div_ceil(8));
        let frame = built(self.builder.build_alloca(words, ""));
        // Its address escapes, or the linker's optimiser would keep only the part that is written.
        let store = built(self.builder.build_store(frame, frame));
        store.set_volatile(true).expect("a store can be volatile");
    }

    /// A relaxed atomic update.
    pub fn atomic(
        &self,
        operation: AtomicRMWBinOp,
        pointer: PointerValue<'ctx>,
        value: IntValue<'ctx>,
        scope: &str,
    ) {
        let relaxed = AtomicOrdering::Monotonic;
        let atomic = built(
            self.builder
                .build_atomicrmw(operation, pointer, value, relaxed),
        );
        self.set_scope(atomic, scope);
    }

    /// A relaxed compare and swap. It returns what was there.
    pub fn set_if_zero(
        &self,
        pointer: PointerValue<'ctx>,
        value: IntValue<'ctx>,
        scope: &str,
    ) -> IntValue<'ctx> {
        let (zero, relaxed) = (value.get_type().const_zero(), AtomicOrdering::Monotonic);
        let pair = built(
            self.builder
                .build_cmpxchg(pointer, zero, value, relaxed, relaxed),
        );
        self.set_scope(pair, scope);
        built(self.builder.build_extract_value(pair, 0, "")).into_int_value()
    }

    /// Reads a word that other waves may write.
    pub fn load_shared_i64(&self, pointer: PointerValue<'ctx>) -> IntValue<'ctx> {
        let word = built(
            self.builder
                .build_load(self.context.i64_type(), pointer, ""),
        )
        .into_int_value();
        let load = word.as_instruction().expect("a load is not folded");
        load.set_volatile(true).expect("a load can be volatile");
        word
    }

    fn set_scope(&self, atomic: impl AsValueRef, scope: &str) {
        // SAFETY: the instruction is an atomic, and the name comes with its length.
        unsafe {
            let id = LLVMGetSyncScopeID(self.context.raw(), scope.as_ptr().cast(), scope.len());
            LLVMSetAtomicSyncScopeID(atomic.as_value_ref(), id);
        }
    }

    pub fn variable(&mut self, name: &str, initial: IntValue<'ctx>) -> Variable<'ctx> {
        let entry = function_of(self.anchor).get_first_basic_block();
        let first = entry.and_then(BasicBlock::get_first_instruction);
        self.builder
            .position_before(&first.expect("the function has a body"));
        let ty = initial.get_type();
        let address = built(self.builder.build_alloca(ty, name));
        self.variables.push(address);
        self.move_before(self.anchor);
        let variable = Variable { address, ty };
        self.set(variable, initial);
        variable
    }

    pub fn get(&self, variable: Variable<'ctx>) -> IntValue<'ctx> {
        built(self.builder.build_load(variable.ty, variable.address, "")).into_int_value()
    }

    pub fn set(&self, variable: Variable<'ctx>, value: IntValue<'ctx>) {
        built(self.builder.build_store(variable.address, value));
    }

    pub fn when(&mut self, condition: IntValue<'ctx>, name: &str, body: impl FnOnce(&mut Self)) {
        self.branch(condition, name, body, |_| {});
    }

    pub fn rarely(
        &mut self,
        condition: IntValue<'ctx>,
        name: &str,
        body: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let branch = self.branch(condition, name, body, otherwise);
        let label = self.context.metadata_string("branch_weights");
        let [yes, no] = RARELY.map(|weight| self.i32(weight).into());
        let weights = self.context.metadata_node(&[label.into(), yes, no]);
        let kind = self.context.get_kind_id("prof");
        (branch.set_metadata(weights, kind)).expect("the weights are a node");
    }

    /// Runs `body`, and again for as long as it returns true.
    pub fn repeat(&mut self, name: &str, body: impl FnOnce(&mut Self) -> IntValue<'ctx>) {
        let resume = self.anchor;
        let (first, rest) = self.open(name);
        built(self.builder.build_unconditional_branch(first));
        self.builder.position_at_end(first);
        let stand_in = self.i1(false);
        let latch = built(self.builder.build_conditional_branch(stand_in, first, rest));
        // SAFETY: the instruction is a branch.
        unsafe { shim::gpupgo_keep_rolled(latch.as_value_ref()) };
        self.move_before(latch);
        latch.set_operand(0, body(self));
        self.move_before(resume);
    }

    fn branch(
        &mut self,
        condition: IntValue<'ctx>,
        name: &str,
        body: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) -> InstructionValue<'ctx> {
        let resume = self.anchor;
        let (yes, rest) = self.open(name);
        let no = self.context.prepend_basic_block(rest, "");
        let branch = built(self.builder.build_conditional_branch(condition, yes, no));
        let [yes_end, no_end] = [yes, no].map(|block| {
            self.builder.position_at_end(block);
            built(self.builder.build_unconditional_branch(rest))
        });
        self.move_before(yes_end);
        body(self);
        self.move_before(no_end);
        otherwise(self);
        // Most branches have one side, and unoptimised code would keep the empty block.
        if no.get_first_instruction() == Some(no_end) {
            no.replace_all_uses_with(&rest);
            // SAFETY: nothing refers to the block any more.
            unsafe { no.delete() }.expect("the block is in a function");
        }
        self.move_before(resume);
        branch
    }

    /// Cuts the block at the anchor, and stands at the open end of its first half. Returns a new
    /// empty block, and the second half.
    fn open(&mut self, name: &str) -> (BasicBlock<'ctx>, BasicBlock<'ctx>) {
        let head = self.anchor.get_parent().expect("the anchor is in a block");
        // SAFETY: the anchor is in a block that has a terminator.
        let rest =
            unsafe { BasicBlock::new(shim::gpupgo_split_before(self.anchor.as_value_ref())) };
        let rest = rest.expect("splitting makes a block");
        let link = head.get_terminator().expect("splitting adds a branch");
        link.erase_from_basic_block();
        self.builder.position_at_end(head);
        (self.context.prepend_basic_block(rest, name), rest)
    }
}
