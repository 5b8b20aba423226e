//! Under `memory`, counts the transactions that each load, store and atomic takes, and the fewest it could.
//!
//! ```text
//!                                  gap = __gpupgo_gap(4 * lane)     ; once, before the loop
//! loop:                     =>     loop:
//!     load x[k + lane]                 load x[k + lane]
//!                                      instrument_gpu(transactions, _, address % segment < gap)
//! ```
//!
//! A lane's *gap* is the distance from its address down to the nearest other lane's. The lane is the
//! first in its segment just if it lies closer than that to the segment's start. Only the gap takes
//! talk between lanes, and it depends only on how their addresses differ, which the compiler can tell
//! apart from what they share. So it is worked out once for all the accesses and iterations that have
//! the same *pattern*. The same goes for the conflicts in shared memory.

mod helpers;
mod measure;
mod patterns;
mod spaces;

use std::collections::{HashMap, HashSet};

use gpupgo_format::blocks::{self, Space};
use gpupgo_plan::options::Options;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionValue};

use crate::error::Error;
use crate::helper::Helper;
use crate::llvm::{Emit, FunctionExt, Loops, accesses};
use crate::passes::boundaries::Boundaries;
use crate::passes::places::Places;
use crate::passes::tallies::Tallies;
use crate::target::Target;
pub use helpers::{define_gap, define_turn};
use measure::Measurer;
use spaces::Spaces;

/// Asks for the mode from the command line, which `-Xclang -default-function-attr` can do.
const REQUEST: &str = "gpupgo-memory";

pub fn is_requested(module: &Module, options: Options) -> bool {
    options.memory || (module.get_functions()).any(|it| it.string_attribute(REQUEST).is_some())
}

/// Adds the counters to the open tally.
pub fn count<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    function: FunctionValue<'ctx>,
    boundaries: &Boundaries<'_, 'ctx>,
    reduced_atomics: &HashSet<InstructionValue<'ctx>>,
    tallies: &mut Tallies<'_, 'ctx>,
    places: &mut Places<'ctx>,
) -> Result<Vec<blocks::Access>, Error> {
    function.gather_allocas();
    let accesses = accesses(function, reduced_atomics);
    let patterns = patterns::find(function, &Loops::simplify(function), boundaries, accesses);
    let mut measurer = Measurer {
        spaces: Spaces {
            target,
            processor: target.processor(),
            gap: Helper::Gap.declare(module)?,
            turn: Helper::Turn.declare(module)?,
        },
        tallies,
        places,
        counters: HashMap::new(),
        stretches: HashMap::new(),
        described: Vec::new(),
    };
    for pattern in patterns {
        let mut emit = Emit::before(module, pattern.at);
        let model = pattern.uses[0].access;
        if let Some(space) = model.space {
            measurer.measure(&mut emit, &pattern, space, None);
            emit.finish();
            continue;
        }
        for space in [Space::Global, Space::Shared, Space::Scratch] {
            let is_inside = target.is_in(&emit, space, model.pointer);
            let inside = target.ballot_in_step(&emit, target.active_lanes(&emit), is_inside);
            let mut measure = |emit: &mut Emit<'_, 'ctx>| {
                measurer.measure(emit, &pattern, space, Some([is_inside, inside]));
            };
            match space {
                Space::Global => measure(&mut emit),
                _ => emit.rarely(emit.is_nonzero(inside), "gpupgo.flat", measure, |_| {}),
            }
        }
    }
    Ok(measurer.described)
}
