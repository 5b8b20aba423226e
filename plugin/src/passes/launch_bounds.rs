//! Sees to it that a launch that worked without counters works with them.

use gpupgo_plan::options::Options;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use super::pressure::Pressure;
use crate::helper::{self, Helper};
use crate::llvm::{FunctionExt, read_annotations};
use crate::target::{Kernel, Target};

/// Belongs before lowering. The passes know a kernel and its bounds only in the way of later LLVMs.
pub fn find_kernels(module: &Module) {
    if (module.get_functions()).any(|function| function.name().starts_with("llvm.instrprof.")) {
        read_annotations(module);
    }
}

/// Belongs before promotion, whose budget follows from the kernels' bounds.
pub fn keep_possible<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    pressure: &mut Pressure<'ctx>,
    options: Options,
) -> bool {
    let helpers = Vec::from_iter(Helper::ALL.iter().filter_map(|it| it.pending(module)));
    let is_ours = |callee: FunctionValue| helper::is_ours(&callee.name());
    let unbounded = |&it: &FunctionValue| {
        it.has_body() && target.is_kernel(it) && target.needs_bound(it, &is_ours)
    };
    let mut kernels = Vec::from_iter(module.get_functions().filter(unbounded));
    if helpers.is_empty() || kernels.is_empty() {
        return false;
    }
    let counting = helper::reaching(module, &helpers);
    kernels.retain(|kernel| counting.contains(kernel));
    let kernels = Vec::from_iter(kernels.into_iter().map(|function| Kernel {
        function,
        live_words: pressure.of(function),
    }));
    target.keep_launchable(module, &kernels, options.max_threads);
    true
}
