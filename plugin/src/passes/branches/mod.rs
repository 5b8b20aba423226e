//! Counts the waves and lanes that reach each branch, and the times that they diverge there.
//!
//! ```text
//!                 gpupgo-lower                       gpupgo-promote, or else gpupgo-define
//! br c, a, b  =>  __gpupgo_branch(arm, cells, 0)  =>  instrument_gpu(waves, _, this lane leads)
//!                 br c, a, b                         instrument_gpu(lanes, _, 1)
//!                                                    instrument_gpu(diverged, _, leads and arms differ)
//! ```
//!
//! The marker in between is convergent, so the optimiser keeps the lanes that reach it together,
//! even where the branch itself goes. It is also small, and so hardly disturbs inlining and
//! unrolling. What it becomes are ordinary increments, each true of one lane.
//!
//! An increment that has a `uniform` cell is treated as a marker too, so that its count of full waves
//! can wait in a register.

mod arms;
mod expand;
mod mark;
mod marked;

use gpupgo_plan::options::Options;
use inkwell::AddressSpace;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionValue, PointerValue};

pub use arms::Arms;
pub use expand::expand;
pub use mark::Branches;
pub use marked::Marked;

use crate::helper;
use crate::llvm::{Emit, FunctionExt};

/// Asks for wave data from the command line, which `-Xclang -default-function-attr` can do.
const REQUEST: &str = "gpupgo-divergence";

pub fn are_requested(module: &Module, options: Options) -> bool {
    options.divergence
        || (module.get_functions()).any(|function| function.string_attribute(REQUEST).is_some())
}

pub fn let_carry(module: &Module) {
    let markers = Marker::ALL.iter().filter_map(|marker| marker.find(module));
    markers.for_each(|marker| helper::let_carry(marker, false));
}

/// Has each wave that comes to this place add 1 to the cell.
pub fn count_waves<'ctx>(
    module: &Module<'ctx>,
    place: InstructionValue<'ctx>,
    cell: PointerValue<'ctx>,
) {
    let emit = Emit::before(module, place);
    let arguments = [emit.i1(true).into(), emit.in_space(cell, 0).into()];
    emit.call(Marker::Arm.declare(module), &arguments);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Marker {
    /// `(i32 arm, ptr cells, i32 arm_count)`: this lane takes that arm at the branch of these cells.
    Branch,
    /// The same at the head of a loop, where a convergent call would stop the loop's rotation.
    LoopTest,
    /// `(i1 takes, ptr cell)`: a wave counts once if any of its lanes takes this arm of a switch.
    Arm,
    /// `()`: holds the lanes together on each of the two edges that lead to a [`Self::LoopTest`].
    /// Copies of the test on those edges see the same lanes as the test itself.
    Together,
}

impl Marker {
    const ALL: [Self; 4] = [Self::Branch, Self::LoopTest, Self::Arm, Self::Together];

    fn name(self) -> &'static str {
        match self {
            Self::Branch => "__gpupgo_branch",
            Self::LoopTest => "__gpupgo_loop_test",
            Self::Arm => "__gpupgo_arm",
            Self::Together => "__gpupgo_together",
        }
    }

    fn find<'ctx>(self, module: &Module<'ctx>) -> Option<FunctionValue<'ctx>> {
        module.get_function(self.name())
    }

    fn declare<'ctx>(self, module: &Module<'ctx>) -> FunctionValue<'ctx> {
        self.find(module).unwrap_or_else(|| {
            let context = module.get_context();
            let number = context.i32_type().into();
            let cells = context.ptr_type(AddressSpace::default()).into();
            let parameters = match self {
                Self::Branch | Self::LoopTest => &[number, cells, number][..],
                Self::Arm => &[context.bool_type().into(), cells],
                Self::Together => &[],
            };
            let ty = context.void_type().fn_type(parameters, false);
            let function = module.add_function(self.name(), ty, None);
            helper::make_unobtrusive(function);
            if self != Self::LoopTest {
                function.set_attribute("convergent", 0);
            }
            function
        })
    }
}
