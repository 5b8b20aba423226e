//! Readies the targets of indirect calls for LLVM's promotion, which tests for the usual ones and
//! calls them directly.

use std::collections::HashMap;

use gpupgo_format::names::name_ref;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::llvm::{Callee, FunctionExt, profile_name, remark};

/// The functions, by what a profile that is being read calls them.
pub type Known<'ctx> = HashMap<u64, FunctionValue<'ctx>>;

pub fn known<'ctx>(module: &Module<'ctx>) -> Known<'ctx> {
    // From LLVM 23 on, whether a function is internal by now depends on the kind of output.
    let named = |it: FunctionValue<'ctx>| {
        [it.get_name().to_bytes(), &profile_name(module, it)].map(|name| (name_ref(name), it))
    };
    module.get_functions().flat_map(named).collect()
}

/// Belongs after the module has its own names back, by which the promotion looks a target up.
pub fn rename<'ctx>(module: &Module<'ctx>, known: &Known<'ctx>) {
    let calls = module.get_functions().flat_map(FunctionExt::calls);
    for call in calls.filter(|call| matches!(call.callee(), Callee::Unknown)) {
        let Some((total, mut targets)) = call.targets() else {
            continue;
        };
        let share = |&(target, calls): &(u64, u64)| {
            let name = known
                .get(&target)
                .map_or("a function elsewhere".into(), |it| it.name());
            format!("{:.0}% to {name}", 100.0 * calls as f64 / total as f64)
        };
        let shares = Vec::from_iter(targets.iter().map(share)).join(", ");
        let message = format!("of {total} indirect calls here, the profile has {shares}");
        remark(call.0, c"CallTargets", &message);
        for (target, _) in &mut targets {
            if let Some(&function) = known.get(target) {
                *target = name_ref(&profile_name(module, function));
            }
        }
        call.set_targets(total, &targets);
    }
}
