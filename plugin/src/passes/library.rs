//! Keeps LLVM's IR counters out of the device libraries: libdevice, ocml and ockl.
//!
//! LLVM inlines before it places counters, so each call of `powf` would bring a dozen branches to
//! count. Such calls wait until the counters are placed, or the profile is read. That changes the
//! callers' hashes, so a profile says by a record of its own that it was made this way.

use std::collections::{BTreeSet, HashMap};

use gpupgo_format::names::UNCOUNTED_LIBRARY;
use inkwell::module::{Linkage, Module};
use inkwell::values::FunctionValue;

use crate::llvm::{Call, CallGraph, Callee, Emit, FunctionExt, Opcode, has_opcode, size_of_block};

const PREFIXES: [&str; 6] = [
    "__nv_",
    "__internal_",
    "__ocml_",
    "__ocmlpriv_",
    "__ockl_",
    "__ocklpriv_",
];

/// Where a lane is in its launch. These fold to a load or less once they are inlined.
const QUERY: &str = "__ockl_get_";

/// Marks what has been given an attribute for the time being.
const WAITS: &str = "gpupgo-waits";
const CHARGED: &str = "gpupgo-charged";
const SKIPPED: &str = "gpupgo-skipped";

const COST: &str = "call-inline-cost";
const INSTRUCTION_COST: usize = 5;

/// Instructions. No inliner takes more, and the sum over a deep tree of calls would overflow.
const LARGEST: usize = 1 << 16;

fn is_library(function: FunctionValue) -> bool {
    let name = function.name();
    function.has_body() && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn has_choice(function: FunctionValue) -> bool {
    let mut code = (function.get_basic_block_iter()).flat_map(|block| block.get_instructions());
    function.count_basic_blocks() > 1 || code.any(|it| has_opcode(it, Opcode::LLVMSelect))
}

/// Whether the calls waited when the profile of these `names` was made.
pub fn waited_for(names: &BTreeSet<String>) -> bool {
    names.contains(UNCOUNTED_LIBRARY)
}

/// Belongs before the inliner that precedes LLVM's profile passes.
pub fn delay_inlining(module: &Module) {
    let library = module.get_functions().filter(|&it| is_library(it));
    let choosing = library.filter(|&it| has_choice(it) && !it.name().starts_with(QUERY));
    let choosing = CallGraph::new(module).with_callers(choosing);
    let waiting = Vec::from_iter(choosing.into_iter().filter(|&it| is_library(it)));
    let calls = waiting.iter().flat_map(|function| function.call_sites());
    let calls = calls.filter(|call| !is_library(call.caller()) && !call.has_attribute("noinline"));
    let calls = Vec::from_iter(calls);
    for call in &calls {
        call.set_attribute("noinline", "");
        call.set_attribute(WAITS, "");
    }
    if !calls.is_empty() {
        charge_for_bodies(module);
    }
}

/// Has each call that stays cost its caller what the body would. Otherwise the early inliner would
/// take functions that a plain build leaves alone, once their own callees are in them.
fn charge_for_bodies(module: &Module) {
    let mut sizes = HashMap::<_, usize>::new();
    for function in CallGraph::new(module).callees_first() {
        let inlinable = |call: &Call| match call.callee() {
            Callee::Function(callee) => sizes.get(&callee).copied(),
            _ => None,
        };
        let mut size: usize = function.get_basic_block_iter().map(size_of_block).sum();
        for call in function.calls() {
            if let Some(own) = inlinable(&call) {
                call.set_attribute(COST, &(own * INSTRUCTION_COST).to_string());
                size += own;
            }
        }
        if function.has_body() && !function.has_attribute("noinline") {
            sizes.insert(function, size.min(LARGEST));
        }
        function.set_string_attribute(CHARGED, "");
    }
}

/// Belongs just before LLVM places counters.
pub fn leave_out(module: &Module) {
    for function in module.get_functions().filter(|&it| is_library(it)) {
        if !function.has_attribute("skipprofile") {
            function.set_attribute("skipprofile", 0);
            function.set_string_attribute(SKIPPED, "");
        }
    }
    if (module.get_functions()).any(|it| it.string_attribute(CHARGED).is_some()) {
        // LLVM gives it a record, and then drops it as unused.
        let ty = module.get_context().void_type().fn_type(&[], false);
        let note = module.add_function(UNCOUNTED_LIBRARY, ty, Some(Linkage::LinkOnceODR));
        Emit::body_of(module, note).finish();
    }
}

/// Belongs straight after LLVM has placed counters, or read a profile.
pub fn restore(module: &Module) {
    for function in module.get_functions() {
        if function.string_attribute(SKIPPED).is_some() {
            function.remove_attribute(SKIPPED);
            function.remove_attribute("skipprofile");
        }
        if function.string_attribute(CHARGED).is_some() {
            function.remove_attribute(CHARGED);
            for call in function.calls() {
                call.remove_attribute(COST);
                if call.has_attribute(WAITS) {
                    call.remove_attribute(WAITS);
                    call.remove_attribute("noinline");
                }
            }
        }
    }
}
