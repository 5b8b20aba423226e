//! The functions that stand for counting until `gpupgo-define` gives them bodies.

use inkwell::AddressSpace;
use inkwell::module::Module;
use inkwell::types::FunctionType;
use inkwell::values::{FunctionValue, IntValue, PointerValue};

use crate::error::Error;
use crate::llvm::{Call, Emit, FunctionExt};
use crate::target::GLOBAL_SPACE;

/// `memory(inaccessiblemem: readwrite)`: no load or store of the program's has to wait for a call.
const ONLY_INACCESSIBLE_MEMORY: u64 = 0b11 << 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// `(ptr cell, ptr uniform, i64 step)`: this lane adds `step` to the cell. The wave may add
    /// up its steps first.
    Instrument,
    /// `(ptr addrspace(1) cells, i32 index, i64 amount)`: this lane adds `amount` to
    /// `cells[index]` with an atomic of its own.
    AddLane,
    /// `(ptr addrspace(1) bitmaps, i32 index)`: this lane sets a bit, for MC/DC.
    SetBit,
}

impl Helper {
    pub const ALL: [Self; 3] = [Self::Instrument, Self::AddLane, Self::SetBit];

    pub fn name(self) -> &'static str {
        match self {
            Self::Instrument => "__llvm_profile_instrument_gpu",
            Self::AddLane => "__gpupgo_add_lane",
            Self::SetBit => "__gpupgo_set_bit",
        }
    }

    fn ty<'ctx>(self, module: &Module<'ctx>) -> FunctionType<'ctx> {
        let context = module.get_context();
        let flat = context.ptr_type(AddressSpace::default()).into();
        let global = context.ptr_type(GLOBAL_SPACE.into()).into();
        let (i32, i64) = (context.i32_type().into(), context.i64_type().into());
        let parameters = match self {
            Self::Instrument => vec![flat, flat, i64],
            Self::AddLane => vec![global, i32, i64],
            Self::SetBit => vec![global, i32],
        };
        context.void_type().fn_type(&parameters, false)
    }

    /// The helper, if the module declares it and it still waits for a body.
    pub fn pending<'ctx>(self, module: &Module<'ctx>) -> Option<FunctionValue<'ctx>> {
        let function = module.get_function(self.name())?;
        (!function.has_body() && function.get_type() == self.ty(module)).then_some(function)
    }

    /// Declares the helper so that the optimiser treats a caller nearly as it would without it.
    pub fn declare<'ctx>(self, module: &Module<'ctx>) -> Result<FunctionValue<'ctx>, Error> {
        let name = self.name();
        let function = match module.get_function(name) {
            Some(_) => self.pending(module).ok_or(Error::HelperTaken { name })?,
            None => module.add_function(name, self.ty(module), None),
        };
        // Not `convergent`: what a lane adds does not depend on the others, and it stops unrolling.
        make_unobtrusive(function);
        Ok(function)
    }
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
