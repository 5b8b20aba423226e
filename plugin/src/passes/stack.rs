//! Keeps a recursion that fits the stack without counters within it.
//!
//! Counting makes frames larger. So a module that may count in a recursion gets a symbol that asks
//! the runtime to scale the stack limit.
//!
//! HIP gives a recursion 1 KiB, or the most that the back end can see a chain of calls take. There
//! a recursive function also gets a call that never runs, with a large frame, which needs no runtime.

use gpupgo_format::stack;
use gpupgo_plan::options::Options;
use inkwell::GlobalVisibility;
use inkwell::module::{Linkage, Module};
use inkwell::values::FunctionValue;

use super::{branches, memory};
use crate::helper;
use crate::llvm::{CallGraph, Callee, Emit, FunctionExt, Functions, GlobalExt, start_of};
use crate::target::{GLOBAL_SPACE, Target};

const RESERVE: &str = "__gpupgo_reserve_stack";

const HIP_DEFAULT_BYTES: u32 = 1 << 10;

/// How many times larger a frame may become. The smallest frames, of 16 bytes, grow the most.
const GROWTH: u8 = 4;
const GROWTH_WITH_WAVES: u8 = 12;

pub fn make_room<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    counting: &Functions<'ctx>,
    options: Options,
) {
    let graph = CallGraph::new(module);
    if may_recurse(module, &graph, target).is_disjoint(counting) {
        return;
    }
    let factor =
        match branches::are_requested(module, options) || memory::is_requested(module, options) {
            true => GROWTH_WITH_WAVES,
            false => GROWTH,
        };
    ask_runtime(module, factor);
    if target.sizes_stack_by_calls() {
        let mut recursive = graph.recursive();
        recursive.retain(|function| counting.contains(function));
        reserve(module, &recursive, HIP_DEFAULT_BYTES * u32::from(factor));
    }
}

/// The functions that call themselves, and those where a cycle may enter through a pointer or from
/// another file.
pub fn may_recurse<'ctx>(
    module: &Module<'ctx>,
    graph: &CallGraph<'ctx>,
    target: &dyn Target,
) -> Functions<'ctx> {
    let is_elsewhere = |it: &FunctionValue| {
        let is_known = |name: &str| helper::is_ours(name) || target.is_system_call(name);
        !(it.has_body() || it.is_intrinsic() || is_known(&it.name()))
    };
    let calls_pointer = |it: &FunctionValue| {
        (it.calls().iter()).any(|call| matches!(call.callee(), Callee::Unknown))
    };
    let leave_file = graph.with_callers(module.get_functions().filter(is_elsewhere));
    let call_pointers = graph.with_callers(module.get_functions().filter(calls_pointer));
    let may_be_reentered = |it: &FunctionValue<'ctx>| match it.has_address_taken() {
        true => leave_file.contains(it) || call_pointers.contains(it),
        false => {
            leave_file.contains(it)
                && !matches!(it.get_linkage(), Linkage::Internal | Linkage::Private)
        }
    };
    let callees = (module.get_functions()).filter(|&it| it.has_body() && !target.is_kernel(it));
    (callees.filter(may_be_reentered).chain(graph.recursive())).collect()
}

fn ask_runtime(module: &Module, factor: u8) {
    let name = stack::symbol(factor);
    if module.get_global(&name).is_none() {
        let ty = module.get_context().i8_type().array_type(1);
        let symbol = module.add_global(ty, Some(GLOBAL_SPACE.into()), &name);
        symbol.set_initializer(&ty.const_zero());
        symbol.set_linkage(Linkage::WeakODR);
        symbol.set_visibility(GlobalVisibility::Protected);
        symbol.keep();
    }
}

fn reserve<'ctx>(module: &Module<'ctx>, recursive: &[FunctionValue<'ctx>], bytes: u32) {
    let Some(&like) = recursive.first() else {
        return;
    };
    let reserve = define(module, like, bytes);
    for &function in recursive {
        function.gather_allocas();
        let entry = (function.get_first_basic_block()).expect("it makes a call");
        let mut emit = Emit::before(module, start_of(entry));
        let never = emit.is_nonzero(emit.opaque(emit.i32(0), "=s,0"));
        let call = |emit: &mut Emit<'_, 'ctx>| _ = emit.call(reserve, &[]);
        emit.rarely(never, "gpupgo.reserve", call, |_| {});
        emit.finish();
    }
}

fn define<'ctx>(module: &Module<'ctx>, like: FunctionValue, bytes: u32) -> FunctionValue<'ctx> {
    let ty = module.get_context().void_type().fn_type(&[], false);
    let function = module.add_function(RESERVE, ty, Some(Linkage::Internal));
    for attribute in ["noinline", "nounwind", "norecurse"] {
        function.set_attribute(attribute, 0);
    }
    function.take_processor_of(like);
    let emit = Emit::body_of(module, function);
    emit.occupy_stack(bytes);
    emit.finish();
    function
}
