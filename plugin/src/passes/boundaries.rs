//! Boundaries: the calls that no count may wait in a register across.

use std::collections::HashMap;

use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::helper;
use crate::llvm::{Call, Callee, FunctionExt};
use crate::llvm::{CallGraph, Functions};
use crate::target::Target;

pub struct Boundaries<'m, 'ctx> {
    target: &'m dyn Target,
    /// Functions that may end the wave and not come back. Code that we cannot see is one.
    may_exit: Functions<'ctx>,
    cycles: HashMap<FunctionValue<'ctx>, usize>,
    /// Functions that have a boundary.
    holders: Functions<'ctx>,
}

/// The functions in which a lane may wait for others, and perhaps for them to end. Lanes that have
/// finished such a kernel must not wait for the rest in turn.
pub fn waiting<'ctx>(
    module: &Module<'ctx>,
    graph: &CallGraph<'ctx>,
    target: &dyn Target,
) -> Functions<'ctx> {
    let waits = |call: Call| match call.callee() {
        Callee::Function(callee) if !callee.is_intrinsic() => {
            let name = callee.name();
            callee.may_be_replaced() && !helper::is_ours(&name) && !target.is_system_call(&name)
        }
        callee => target.may_wait_for_lanes(&callee),
    };
    graph.with_callers(
        module
            .get_functions()
            .filter(|it| it.calls().into_iter().any(waits)),
    )
}

impl<'m, 'ctx> Boundaries<'m, 'ctx> {
    pub fn find(module: &Module<'ctx>, graph: &CallGraph<'ctx>, target: &'m dyn Target) -> Self {
        let mut this = Self {
            target,
            may_exit: Functions::new(),
            cycles: graph.cycles(),
            holders: Functions::new(),
        };
        let exits_itself = |&function: &FunctionValue<'ctx>| {
            let name = function.name();
            if function.is_intrinsic() {
                return target.intrinsic_may_exit(&name);
            }
            let is_helper = helper::is_ours(&name);
            function.may_be_replaced() && !is_helper && !target.is_system_call(&name)
                || function.calls().into_iter().any(|call| this.exits(call))
        };
        this.may_exit = graph.with_callers(module.get_functions().filter(exits_itself));
        let has_boundary = |function: &FunctionValue<'ctx>| {
            function.calls().into_iter().any(|call| this.contains(call))
        };
        this.holders = module.get_functions().filter(has_boundary).collect();
        this
    }

    pub fn are_in(&self, function: FunctionValue<'ctx>) -> bool {
        self.holders.contains(&function)
    }

    pub fn contains(&self, call: Call<'ctx>) -> bool {
        // A register that lives across recursion takes stack at every level, of which a GPU has
        // little. Nothing may follow a call that must be a tail call.
        let recurses = matches!(call.callee(), Callee::Function(callee)
            if self.cycles.get(&callee) == self.cycles.get(&call.caller()));
        self.exits(call) || recurses || call.must_be_tail()
    }

    fn exits(&self, call: Call<'ctx>) -> bool {
        match call.callee() {
            Callee::Function(callee) => self.may_exit.contains(&callee),
            Callee::Assembly(text) => self.target.assembly_may_exit(&text),
            Callee::Unknown => true,
        }
    }
}
