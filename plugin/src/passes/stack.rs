//! Keeps a recursion that fits the stack without counters within it.
//!
//! Counting can make a frame larger. HIP gives a recursion 1 KiB, or the most that the back end can
//! see a chain of calls take. So a recursive function gets a call that never runs, with a large frame.

use inkwell::module::{Linkage, Module};
use inkwell::values::FunctionValue;

use crate::llvm::{CallGraph, Emit, FunctionExt, Functions, start_of};
use crate::target::Target;

const RESERVE: &str = "__gpupgo_reserve_stack";

/// Three times the default, as a frame of 16 bytes has been seen to become one of 48.
const RESERVED_BYTES: u32 = 3 << 10;

pub fn reserve<'ctx>(module: &Module<'ctx>, target: &dyn Target, counting: &Functions<'ctx>) {
    if !target.sizes_stack_by_calls() {
        return;
    }
    let mut recursive = CallGraph::new(module).recursive();
    recursive.retain(|function| counting.contains(function));
    let Some(&like) = recursive.first() else {
        return;
    };
    let reserve = define(module, like);
    for function in recursive {
        function.gather_allocas();
        let entry = (function.get_first_basic_block()).expect("it makes a call");
        let mut emit = Emit::before(module, start_of(entry));
        let never = emit.is_nonzero(emit.opaque(emit.i32(0), "=s,0"));
        let call = |emit: &mut Emit<'_, 'ctx>| _ = emit.call(reserve, &[]);
        emit.rarely(never, "gpupgo.reserve", call, |_| {});
        emit.finish();
    }
}

fn define<'ctx>(module: &Module<'ctx>, like: FunctionValue) -> FunctionValue<'ctx> {
    let ty = module.get_context().void_type().fn_type(&[], false);
    let function = module.add_function(RESERVE, ty, Some(Linkage::Internal));
    for attribute in ["noinline", "nounwind", "norecurse"] {
        function.set_attribute(attribute, 0);
    }
    function.take_processor_of(like);
    let emit = Emit::body_of(module, function);
    emit.occupy_stack(RESERVED_BYTES);
    emit.finish();
    function
}
