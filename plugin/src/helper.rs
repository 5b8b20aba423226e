//! The functions that stand for counting until `gpupgo-define` gives them bodies.

use inkwell::module::Module;
use inkwell::types::FunctionType;
use inkwell::values::{AnyValue, BasicValueEnum, FunctionValue, IntValue, PointerValue};
use inkwell::{AddressSpace, AtomicRMWBinOp};

use crate::error::Error;
use crate::llvm::{
    Call, CallGraph, Callee, Emit, FunctionExt, Functions, ONLY_INACCESSIBLE_MEMORY,
};
use crate::target::{GLOBAL_SPACE, Target};

/// Starts the names of the functions that hold a flush until `gpupgo-define` inlines them.
pub const FLUSH: &str = "__gpupgo_flush";

/// The attribute of [`let_carry`].
pub const CARRIED: &str = "gpupgo-carried";

/// The attribute of [`add_alone`].
const ALONE: &str = "gpupgo-alone";

/// 2^32 over the golden ratio, which spreads consecutive keys evenly.
pub const FIBONACCI: u64 = 0x9e37_79b9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// `(ptr cell, ptr uniform, i64 step)`: this lane adds `step` to the cell. The wave may add
    /// up its steps first. If the wave is full it adds to `uniform` too, unless that is null.
    Instrument,
    /// `() -> i32`: how many bytes past the first slot this wave's slot lies.
    Slot,
    /// `(ptr addrspace(1) bitmaps, i32 index)`: this lane sets a bit, for MC/DC.
    SetBit,
    /// `(ptr addrspace(1) site, i64 address, i32 slot_mask)`: this lane counts an indirect call.
    CountTarget,
    /// `(i64 address, i1 is_narrow, i64 inside, i1 is_inside) -> i32`: how far below this lane's address
    /// the nearest one of the lanes `inside` lies. With `is_narrow`, all are below 2^32.
    Gap,
    /// `(i32 unit, i32 banks, i64 phase, i1 is_inside, i1 shares_words, i1 fits) -> i1`: whether this
    /// lane counts one of the turns that its phase takes at the banks, other than the first. With
    /// `fits`, the numbers of a phase's lanes all differ modulo `banks`.
    Turn,
}

impl Helper {
    pub const ALL: [Self; 6] = [
        Self::Instrument,
        Self::Slot,
        Self::SetBit,
        Self::CountTarget,
        Self::Gap,
        Self::Turn,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Instrument => "__llvm_profile_instrument_gpu",
            Self::Slot => "__gpupgo_slot",
            Self::SetBit => "__gpupgo_set_bit",
            Self::CountTarget => "__gpupgo_count_target",
            Self::Gap => "__gpupgo_gap",
            Self::Turn => "__gpupgo_turn",
        }
    }

    fn ty<'ctx>(self, module: &Module<'ctx>) -> FunctionType<'ctx> {
        let context = module.get_context();
        let flat = context.ptr_type(AddressSpace::default()).into();
        let global = context.ptr_type(GLOBAL_SPACE.into()).into();
        let (i32, i64) = (context.i32_type().into(), context.i64_type().into());
        let i1 = context.bool_type().into();
        let parameters = match self {
            Self::Instrument => vec![flat, flat, i64],
            Self::Slot => return context.i32_type().fn_type(&[], false),
            Self::SetBit => vec![global, i32],
            Self::CountTarget => vec![global, i64, i32],
            Self::Gap => return context.i32_type().fn_type(&[i64, i1, i64, i1], false),
            Self::Turn => {
                return (context.bool_type()).fn_type(&[i32, i32, i64, i1, i1, i1], false);
            }
        };
        context.void_type().fn_type(&parameters, false)
    }

    /// The helper, if the module declares it and it still waits for a body.
    pub fn pending<'ctx>(self, module: &Module<'ctx>) -> Option<FunctionValue<'ctx>> {
        let function = module.get_function(self.name())?;
        (!function.has_body() && function.get_type() == self.ty(module)).then_some(function)
    }

    pub fn declare<'ctx>(self, module: &Module<'ctx>) -> Result<FunctionValue<'ctx>, Error> {
        let name = self.name();
        let function = match module.get_function(name) {
            Some(_) => self.pending(module).ok_or(Error::HelperTaken { name })?,
            None => module.add_function(name, self.ty(module), None),
        };
        // Not `convergent`: what a lane adds does not depend on the others, and it stops unrolling.
        make_unobtrusive(function);
        if matches!(self, Self::Gap | Self::Turn) {
            function.set_attribute("convergent", 0);
        }
        Ok(function)
    }
}

pub fn parameter(helper: FunctionValue, index: u32) -> BasicValueEnum {
    (helper.get_nth_param(index)).expect("the helper has this parameter")
}

pub fn is_ours(name: &str) -> bool {
    name == Helper::Instrument.name() || name.starts_with("__gpupgo_")
}

/// The `helpers`, and every function that may come to call one.
pub fn reaching<'ctx>(module: &Module<'ctx>, helpers: &[FunctionValue<'ctx>]) -> Functions<'ctx> {
    let calls_blindly = |function: &FunctionValue| {
        let mut calls = function.calls().into_iter();
        calls.any(|call| matches!(call.callee(), Callee::Unknown))
    };
    let roots = (module.get_functions().filter(calls_blindly)).chain(helpers.iter().copied());
    CallGraph::new(module).with_callers(roots)
}

/// Gives a declaration the attributes of a call that only counts.
pub fn make_unobtrusive(function: FunctionValue) {
    // `nomerge` keeps each call's cell a constant.
    for attribute in [
        "nounwind",
        "willreturn",
        "nocallback",
        "nofree",
        "nosync",
        "nomerge",
    ] {
        function.set_attribute(attribute, 0);
    }
    function.set_attribute("memory", ONLY_INACCESSIBLE_MEMORY);
    function.set_string_attribute("call-inline-cost", "0");
}

/// Lets the shim hide calls of the declaration from the optimiser's cost models, until promotion.
/// It may also move those that add a step.
pub fn let_carry(function: FunctionValue, adds_step: bool) {
    function.set_string_attribute(CARRIED, if adds_step { "step" } else { "" });
}

/// Emits a call of [`Helper::Slot`].
pub fn slot_offset<'ctx>(emit: &Emit<'_, 'ctx>, helper: FunctionValue<'ctx>) -> IntValue<'ctx> {
    (emit.call(helper, &[]).0.as_any_value_enum()).into_int_value()
}

/// This lane adds `amount`, with an atomic of its own. `offset` includes the slot's.
pub fn add_to_cell<'ctx>(
    emit: &Emit<'_, 'ctx>,
    target: &dyn Target,
    cell: PointerValue<'ctx>,
    offset: IntValue<'ctx>,
    amount: IntValue<'ctx>,
) {
    let (address, amount) = (emit.offset(cell, offset), emit.to_i64(amount));
    target.accumulate(emit, AtomicRMWBinOp::Add, address, amount);
}

/// Emits a call of [`Helper::Instrument`].
pub fn instrument<'ctx>(
    emit: &Emit<'_, 'ctx>,
    helper: FunctionValue<'ctx>,
    cell: PointerValue<'ctx>,
    step: IntValue<'ctx>,
) -> Call<'ctx> {
    let cell = emit.in_space(cell, 0);
    let no_wave_data = cell.get_type().const_null();
    emit.call(helper, &[cell.into(), no_wave_data.into(), step.into()])
}

/// Tells promotion that an increment is too rare to be worth a register.
pub fn keep_in_memory(increment: Call) {
    increment.set_attribute("cold", "");
}

/// The same for one that a single lane runs, which has no steps to sum over its wave.
pub fn add_alone(increment: Call) {
    keep_in_memory(increment);
    increment.set_attribute(ALONE, "");
}

pub fn is_kept_in_memory(increment: Call) -> bool {
    increment.has_attribute("cold")
}

pub fn adds_alone(increment: Call) -> bool {
    increment.has_attribute(ALONE)
}
